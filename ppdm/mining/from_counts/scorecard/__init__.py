"""The scorecard: an additive model of every column from noisy counts, and the holder's own."""

from ppdm.mining.from_counts.scorecard.analysis import analyse, is_asked

__all__ = ["analyse", "is_asked"]
