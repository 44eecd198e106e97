"""Internal. What the three commands share."""
