"""Keep a set of columns that go with the label and not with each other.

From Hall, "Correlation-based Feature Selection for Machine Learning", with Weka's defaults: a
forward best-first search, after which the locally predictive columns are added.
"""

from bisect import insort
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ppdm.common.data.table import Floats
from ppdm.mining.examples import Examples
from ppdm.mining.selection.base import Selection, Selector
from ppdm.mining.selection.discretization import ROWS, Levels, discretized, entropies

_RETRY_TIMEOUT = 5
_MIN_IMPROVEMENT = 1e-5
_NEGLIGIBLE = 1e-6
# Two columns' table of counts has the square of this many cells.
_MAX_LEVELS = 256


@dataclass(frozen=True)
class _Subset:
    members: frozenset[int] = frozenset()
    relevance: float = 0.0
    redundancy: float = 0.0
    """The sum over ordered pairs of members, with 1 for a member and itself."""

    @property
    def merit(self) -> float:
        return float(self.relevance / self.redundancy**0.5) if self.members else 0.0


class _Correlations:
    """Symmetrical uncertainties. Those between columns are worked out only when needed."""

    def __init__(self, columns: Sequence[Levels], label: Levels) -> None:
        self._columns = [column.at_most(_MAX_LEVELS) for column in columns]
        self._pairs: dict[tuple[int, int], float] = {}
        self.with_label = np.array([_uncertainty(column, label) for column in self._columns])
        # A column that says nothing about the label can only lower a subset's merit.
        self.useful: list[int] = np.flatnonzero(self.with_label).tolist()
        self._rows: dict[int, Floats] = {}

    def between(self, a: int, b: int) -> float:
        pair = (min(a, b), max(a, b))
        if pair not in self._pairs:
            # Weka counts two exactly independent columns as wholly redundant.
            self._pairs[pair] = _uncertainty(self._columns[a], self._columns[b]) or 1.0
        return self._pairs[pair]

    def with_useful(self, column: int) -> Floats:
        if column not in self._rows:
            self._rows[column] = np.array([self.between(column, other) for other in self.useful])
        return self._rows[column]


def choose(examples: Examples, *, locally_predictive: bool = True) -> Selection:
    columns, label, note = discretized(examples)
    correlations = _Correlations(columns, label)
    chosen = _best_first(correlations)
    if locally_predictive:
        chosen = _with_locally_predictive(chosen, correlations)
    names = list(examples.features)
    scores = dict(zip(names, correlations.with_label.tolist(), strict=True))
    if names and not chosen:
        warning = "CFS found no column that goes with the label, so every column is kept."
        return Selection(scores, tuple(names), note=note, warning=warning)
    return Selection(scores, tuple(names[index] for index in sorted(chosen)), note=note)


def _best_first(correlations: _Correlations) -> frozenset[int]:
    best = _Subset()
    queue, stale = [best], 0
    while queue and stale < _RETRY_TIMEOUT:
        stale += 1
        for larger in _extensions(queue.pop(0), correlations):
            insort(queue, larger, key=lambda subset: -subset.merit)
            del queue[_RETRY_TIMEOUT:]
            if larger.merit > best.merit + _MIN_IMPROVEMENT:
                best, stale = larger, 0
    return best.members


def _extensions(subset: _Subset, correlations: _Correlations) -> list[_Subset]:
    overlaps = np.zeros(len(correlations.useful))
    for member in sorted(subset.members):
        overlaps += correlations.with_useful(member)
    return [
        _Subset(
            subset.members | {column},
            subset.relevance + correlations.with_label[column],
            subset.redundancy + 1 + 2 * overlap,
        )
        for column, overlap in zip(correlations.useful, overlaps.tolist(), strict=True)
        if column not in subset.members
    ]


def _with_locally_predictive(chosen: frozenset[int], correlations: _Correlations) -> frozenset[int]:
    """Add, best first, each column that goes with the label more than with any chosen column."""
    relevance = correlations.with_label
    for column in sorted(set(correlations.useful) - chosen, key=lambda at: (-relevance[at], at)):
        if all(correlations.between(column, member) <= relevance[column] for member in chosen):
            chosen |= {column}
    return chosen


def _uncertainty(a: Levels, b: Levels) -> float:
    of_a, of_b, shared = entropies(a, b)
    uncertainty = 2 * shared / (of_a + of_b) if shared else 0.0
    return round(uncertainty, 12) if uncertainty > _NEGLIGIBLE else 0.0


SELECTOR = Selector(lambda examples, threshold: choose(examples), ROWS.forecast)
