"""Predictions in text tables, as people and spreadsheets write them."""
