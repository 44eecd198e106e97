"""What a party gets from a study: its output folder, and the figures that only it can add."""
