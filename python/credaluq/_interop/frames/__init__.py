"""Predictions out of data frames. These modules need the `frames` extra."""
