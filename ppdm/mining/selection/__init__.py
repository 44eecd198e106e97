"""Feature selection. A method is one module here and one line in `registry`."""
