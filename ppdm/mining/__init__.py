"""Feature selection, trees, the other classifiers, and the analyses from counts."""
