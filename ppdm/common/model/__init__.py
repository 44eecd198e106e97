"""Settings, metrics and trees: what a study takes and gives."""
