"""How well groups of rows hide one column: its diversity in each, and its closeness.

Missing can be read as a value or as nothing, and either reading can flatter a group. Every figure
here is the worse of the two.
"""

import numpy as np

from ppdm.common.data.table import Codes, Column, Floats, Numbers, Positions, Rows
from ppdm.measures.anonymity.classes import value_codes
from ppdm.measures.anonymity.distances import (
    equal_distances,
    hierarchical_distances,
    ordered_distances,
)
from ppdm.measures.anonymity.tally import Tally


class ProtectedColumn:
    def __init__(self, column: Column, ancestors: Codes | None = None) -> None:
        """`ancestors` is a hierarchy: by level, the node above each category and then missing."""
        self._codes, self._missing = value_codes(column)
        self._counts = np.bincount(self._codes, minlength=self._missing + 1).astype(np.float64)
        self._ordered = isinstance(column, Numbers)
        self._ancestors = ancestors

    def tally(self, groups: Positions, group_count: int, rows: Rows = slice(None)) -> Tally:
        """`groups` has an entry for each of `rows`."""
        return Tally.of(groups, self._codes[rows], group_count)

    def distinct(self, tally: Tally) -> Positions:
        return np.bincount(tally.without(self._missing).group, minlength=tally.groups)

    def entropy_l(self, tally: Tally) -> Floats:
        """The largest l for which each group has entropy l-diversity: e to its entropy."""
        return np.minimum(_perplexity(tally), _perplexity(tally.without(self._missing)))

    def distances(self, tally: Tally) -> Floats:
        distances = self._distances(tally.without(self._missing), self._counts[:-1])
        if self._counts[-1]:
            return np.maximum(distances, self._distances(tally, self._counts))
        return distances

    def _distances(self, tally: Tally, counts: Floats) -> Floats:
        if not len(tally.count):
            return np.zeros(tally.groups)
        overall = counts / counts.sum()
        if self._ordered:
            return ordered_distances(tally, overall)
        if self._ancestors is None:
            return equal_distances(tally, overall)
        return hierarchical_distances(tally, overall, self._ancestors)


def _perplexity(tally: Tally) -> Floats:
    shares = tally.shares
    return np.where(tally.sizes > 0, np.exp(-tally.summed(shares * np.log(shares))), 0.0)
