"""To the aggregator, a release for earlier trees is like any other."""

from ppdm.server.steps.release import HANDLER

__all__ = ["HANDLER"]
