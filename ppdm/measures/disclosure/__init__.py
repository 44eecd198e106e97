"""What a release gives away about a person's values, and columns that name them."""
