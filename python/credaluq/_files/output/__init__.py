"""Writing tables of scores, whole or not at all."""
