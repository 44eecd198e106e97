"""Whether a released row can be tied to its owner: the bound, and the attacks."""
