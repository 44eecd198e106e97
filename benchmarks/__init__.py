"""Speed, memory and utility, each beside its peer in one run. `make bench` runs them."""
