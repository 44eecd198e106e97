"""Choose a joint study's columns from correlations alone, before any row is released.

Each class is regressed on the columns, one column at a time, as in forward selection. The
correlations have no sign, so a column counts only for what the better ones leave unexplained.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ppdm.common.data.table import Floats, Positions

# Chosen on twelve public tables and two generated ones, none of those in benchmarks/utility.py.
_RIDGE = 0.1
"""Keeps the regression steady where two columns nearly repeat each other."""
_NOISE_WEIGHT = 0.1
"""Far under 1, as denoising and correction take back most of what the noise costs."""
_USUAL_STRENGTH = 0.4
"""Planning for less gains nothing, as parties' own limits on interval risk ask for about this."""
_COST_PER_COLUMN = 0.2
"""Over the root of the people. Each column is one more chance for a tree to follow the noise."""


def overall_scores(relevance: Floats, class_weights: Floats) -> Floats:
    """Each column's correlation with the label: the root of Goodman and Kruskal's tau."""
    return np.asarray(np.sqrt(relevance**2 @ class_weights))


def weights_of_classes(counts: Sequence[int], *, balanced: bool) -> Floats:
    """Each class's part of the label's variance."""
    shares = np.array(counts) / max(sum(counts), 1)
    variances = (shares > 0) * 1.0 if balanced else shares * (1 - shares)
    return np.asarray(variances / (variances.sum() or 1))


def shortlist(relevance: Floats, class_weights: Floats, size: int) -> Positions:
    """The best columns, where a class that is well served already gives way to the others."""
    unserved = class_weights.copy()
    chosen: list[int] = []
    is_open = overall_scores(relevance, class_weights) > 0
    while len(chosen) < size and is_open.any():
        best = int(np.argmax(np.where(is_open, relevance**2 @ unserved, -1)))
        chosen.append(best)
        is_open[best] = False
        unserved *= 1 - relevance[best] ** 2 / 2
    return np.array(chosen or [0], np.intp)


@dataclass(frozen=True)
class Correlations:
    relevance: Floats
    """By column and class."""
    redundancy: Floats
    """Between each two columns."""
    class_weights: Floats

    def ranking(self) -> list[int]:
        """Each next column is the one that adds most to those before it."""
        regression = _Regression(self, strength=0.0)
        order: list[int] = []
        for _ in self.relevance:
            gains = regression.gains()
            gains[order] = -1
            order.append(int(np.argmax(gains)))
            regression.add(order[-1])
        return order

    def worth(self, size: int, strength: float, people: int) -> float:
        """The share of the label's variance that a tree should explain from the first columns."""
        regression, total = _Regression(self, max(strength, _USUAL_STRENGTH)), 0.0
        for column in range(size):
            total += regression.gains()[column]
            regression.add(column)
        return float(total * (1 - _COST_PER_COLUMN * size / np.sqrt(people)))


class _Regression:
    """One for each class. It holds what the columns so far leave of all covariances."""

    def __init__(self, correlations: Correlations, strength: float) -> None:
        self._weights = correlations.class_weights
        self._with_class = correlations.relevance.T.copy()
        self._noise = _RIDGE + _NOISE_WEIGHT * strength**2
        between = correlations.redundancy.copy()
        np.fill_diagonal(between, 1 + self._noise)
        self._between = np.tile(between, (len(self._weights), 1, 1))

    def gains(self) -> Floats:
        return np.asarray(self._weights @ (np.maximum(self._with_class, 0) ** 2 / self._variances))

    def add(self, column: int) -> None:
        is_used = self._with_class[:, [column]] > 0
        shared = self._between[:, column] * is_used
        slopes = shared / self._variances[:, [column]]
        self._with_class -= slopes * self._with_class[:, [column]]
        self._between -= slopes[:, :, None] * shared[:, None, :]

    @property
    def _variances(self) -> Floats:
        # Correlations from separate tables may contradict each other, but the noise always stays.
        return np.asarray(np.maximum(np.diagonal(self._between, axis1=1, axis2=2), self._noise))
