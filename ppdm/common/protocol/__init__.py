"""What parties and the aggregator say to each other."""
