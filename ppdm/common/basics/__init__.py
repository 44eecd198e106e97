"""Errors, limits, files and names: what knows nothing of tables."""
