"""A study's classifiers. Each is one module here and one line in `registry`."""
