"""What every other package shares: tables, settings, the wire and the report."""
