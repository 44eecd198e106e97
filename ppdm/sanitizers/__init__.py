"""The methods that make a table safe to release, and the search that tunes them."""
