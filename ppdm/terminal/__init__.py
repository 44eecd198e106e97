"""What the three commands share."""
