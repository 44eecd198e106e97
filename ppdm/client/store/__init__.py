"""What a party keeps on disk: its home, and a folder for each study."""
