"""Analyses that see no row, only noisy counts. Each is one module and one line in `registry`."""
