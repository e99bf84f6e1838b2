"""Helpers that know nothing of credal sets: checks, errors, extras, progress, stored formats."""
