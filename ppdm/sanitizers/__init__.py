"""Internal. One module per method, and the search that tunes them to a ceiling."""
