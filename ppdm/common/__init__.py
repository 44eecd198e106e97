"""What every other package shares: errors and files, tables, settings and the wire."""
