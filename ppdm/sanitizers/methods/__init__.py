"""One module for each method. registry.py, a level up, names them."""
