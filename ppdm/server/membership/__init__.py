"""Who belongs to the federation, and their certificates."""
