"""A bound on the linkage of every attacker who compares one released row with all n people.

It is the meta-converse of Polyanskiy, Poor and Verdú, "Channel Coding Rate in the Finite
Blocklength Regime". An information density is i = log P(y | person) − log Q(y), for a random
person, a fresh release y of that person, and any fixed distribution Q. For every threshold t,

    linkage ≤ e^t / n + E[max(0, 1 − e^(t − i))].

The best t is the density at which the sum of e^(−i) / N, from the highest down, reaches 1/n.
The right side then equals the share of the draws passed. Written this way it is the mean of terms
between 0 and 1, so it has a confidence interval however skewed the weights e^(−i) are.

With the draws of some people alone, and the same n, it bounds the linkage among them for every
attacker who names them no more often than their share. For a class that is every attacker, as the
label shows. For a category it is whoever matches rows to people one to one.
"""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betaincinv

from ppdm.common.data.table import Floats, Positions

_ERROR = 0.025
"""How often a bound may be too low: the top of a 95% interval."""
_EVENNESS = (0.0, 0.5, 0.75, 1.0)


def linkage_bound(densities: ArrayLike, people: int, tried: int = 1) -> float:
    """The bound for a table of so many people, at the top of its confidence interval.

    Where one of several releases that were `tried` is then chosen, the interval covers them all.
    """
    falling = np.sort(np.asarray(densities, np.float64).ravel())[::-1]
    if not len(falling) or np.isnan(falling).any() or people < 1:
        raise ValueError("A linkage bound needs people, and densities that are numbers.")
    # At log n the first term is 1 already, and far below it one draw alone reaches 1/n.
    log_people = math.log(people)
    weights = np.exp(np.minimum(log_people - falling, math.log(len(falling)) + 1))
    passed = int(np.searchsorted(np.cumsum(weights), len(falling)))
    if passed == len(falling) or falling[passed] >= log_people:
        return 1.0
    threshold = falling[passed]
    above = falling[falling > threshold]
    excess = _upper_mean(-np.expm1(threshold - above), len(falling), _ERROR / tried)
    return min(math.exp(threshold - log_people) + excess, 1.0)


def class_bound(densities: Floats, classes: Positions, people: int, tried: int = 1) -> float:
    """That of the most exposed class. `classes` has each draw's."""
    return max(linkage_bound(densities[classes == c], people, tried) for c in np.unique(classes))


def stratified_bound(densities: Floats, drawn: Positions, sizes: Positions, people: int) -> float:
    """The bound among some of the people, where a release shows each person's stratum.

    `drawn` is the size of each draw's stratum, and `sizes` that of each of those people's. Q gave
    each stratum its share of the people. That is loose where many strata are small, as missing
    cells make them. Any Q is allowed, so this also tries those that weigh the strata more evenly.
    An even one is exact for a release that shows nothing else.
    """
    distinct, counts = np.unique(sizes, return_counts=True)
    bounds = []
    for evenness in _EVENNESS if len(distinct) > 1 else _EVENNESS[:1]:
        mean = np.average(distinct**-evenness, weights=counts)
        bounds.append(linkage_bound(densities + np.log(drawn**evenness * mean), people))
    return min(bounds)


def _upper_mean(terms: Floats, draws: int, error: float) -> float:
    """The upper confidence limit of the mean of terms in [0, 1]. Those not listed are 0.

    One more term of 1 stands for what the draws may have missed. For terms of 0 and 1 alone
    this is Clopper and Pearson's limit; otherwise a beta of the same two moments stands in.
    """
    mean = (terms.sum() + 1) / (draws + 1)
    variance = ((terms @ terms + 1) / (draws + 1) - mean**2) / (draws + 2)
    if variance <= 0:
        return 1.0
    size = mean * (1 - mean) / variance - 1
    return float(betaincinv(mean * size, (1 - mean) * size, 1 - error))
