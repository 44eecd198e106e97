"""Between rho, in which costs add up (zCDP), and the epsilon that people are told.

The conversion is that of Canonne, Kamath and Steinke (2020), which OpenDP uses too.
"""

import math
from collections.abc import Callable
from functools import lru_cache

DELTA = 1e-6
FURTHER_DELTA = 1e-9
"""For a whole study: the chance that noise is clamped, or that one person's category is named."""


def epsilon_of(rho: float) -> float:
    """An epsilon such that whatever is rho-zCDP is (epsilon, DELTA)-differentially private."""
    if rho == 0:
        return 0.0

    def slack(excess: float) -> float:
        return -math.log(DELTA) - math.log1p(excess)

    # Every Rényi order, 1 + excess, gives a valid epsilon. This is where its derivative is zero.
    excess = _largest(lambda excess: rho * excess * excess <= slack(excess))
    return max(0.0, rho * (1 + excess) + slack(excess) / excess - math.log1p(1 / excess))


@lru_cache
def rho_of(epsilon: float) -> float:
    """The most that can be spent within `epsilon`."""
    return _largest(lambda rho: epsilon_of(rho) <= epsilon) if epsilon else 0.0


def _largest(holds: Callable[[float], bool]) -> float:
    """The positive number at which `holds` stops being true, from below."""
    low, high = 1e-300, 1e300
    while low < (middle := math.sqrt(low) * math.sqrt(high)) < high:
        low, high = (middle, high) if holds(middle) else (low, middle)
    return low
