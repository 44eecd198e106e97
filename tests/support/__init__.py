"""Real parts for tests to build on: a federation, its tables, and proxies, all on loopback."""
