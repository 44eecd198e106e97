"""What the methods that form groups of rows have in common."""
