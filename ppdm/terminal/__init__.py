"""What the three commands share: flags, progress, errors and summaries on a terminal."""
