"""One-to-one matching: each person has exactly one released row, which sharpens every guess.

The chances of all pairs are scaled until each row's and each person's add up to 1 (Sinkhorn and
Knopp, "Concerning Nonnegative Matrices and Doubly Stochastic Matrices").
"""

import numpy as np

from ppdm.common.data.table import Floats
from ppdm.measures.linkage.matching import Singles

_ROUNDS = 30
_MAX_COST = 80.0
"""Beyond it a chance is as good as 0, and single precision would turn slow."""
_TIE = 1e-5


def named_rightly(costs: Singles) -> tuple[Floats, Floats]:
    """Each row's share of a right link: by Bayes' rule alone, and when all are matched at once.

    `costs` is −2 log likelihood, by row and person, with the true pairs on its diagonal. It is
    overwritten.
    """
    costs -= costs.min(axis=1, keepdims=True)
    alone = _shares(costs <= _TIE)
    costs -= costs.min(axis=0)
    np.minimum(costs, _MAX_COST, out=costs)
    costs *= -0.5
    chances = np.exp(costs, out=costs)
    people: np.ndarray = np.ones(len(chances), np.float32)
    for _ in range(_ROUNDS):
        people = 1 / ((1 / (chances @ people)) @ chances)
        people = np.maximum(people / people.max(), np.float32(1e-15))
    chances *= people
    return alone, _shares(chances >= chances.max(axis=1, keepdims=True) * (1 - _TIE))


def _shares(is_best: np.ndarray) -> Floats:
    shares = np.zeros(len(is_best))
    right = np.flatnonzero(is_best.diagonal())
    shares[right] = 1 / np.count_nonzero(is_best[right], axis=1)
    return shares
