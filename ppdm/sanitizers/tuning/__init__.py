"""The search for the weakest setting that keeps a release within its limits."""
