"""Predictions in files: reading them a block at a time, and writing their scores.

Data goes one way: file → `Reader` → `Rows` (one format's quirks end here) → `Block` (members
matched) → a table of scores → a writer → a file that appears whole.
"""
