"""Predictions in typed tables, and the roles of a table's columns."""
