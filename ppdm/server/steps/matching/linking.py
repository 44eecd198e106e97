"""Link the parties' records one to one by their match keys, the strongest key first."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from itertools import combinations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ppdm.common.data.table import Positions

KeyTokens = Callable[[str, int], NDArray[np.uint64]]
"""A party's token for each of its records, under the key of this number."""


class Links:
    """Records that are taken for one person form a group, with at most one of each party.

    Two records can meet in a group by way of a third, with no key of their own in common.
    """

    def __init__(self, people: Mapping[str, int], keys: int, tokens_of: KeyTokens) -> None:
        starts = np.cumsum([0, *people.values()])
        self._size = int(starts[-1])
        self._groups = {party: np.arange(*starts[i : i + 2]) for i, party in enumerate(people)}
        self._holds = {party: np.zeros(self._size, bool) for party in people}
        for party, groups in self._groups.items():
            self._holds[party][groups] = True
        for key in range(keys):
            tokens = {party: tokens_of(party, key) for party in people}
            for first, second in combinations(people, 2):
                self._link(first, second, tokens)

    def places(self, anchor: str) -> dict[str, Positions]:
        """For each of the anchor's records, the same person's at each party, or -1."""
        found = {}
        for party, groups in self._groups.items():
            record_of = np.full(self._size, -1)
            record_of[groups] = np.arange(len(groups))
            found[party] = record_of[self._groups[anchor]]
        return found

    def _link(self, first: str, second: str, tokens: Mapping[str, NDArray[np.uint64]]) -> None:
        left = np.flatnonzero(~self._holds[second][self._groups[first]])
        right = np.flatnonzero(~self._holds[first][self._groups[second]])
        found = pc.index_in(tokens[first][left], pa.array(tokens[second][right]))
        found = found.fill_null(-1).to_numpy()
        # Parties send no token twice. If one does, the link still stays one to one.
        taken, firsts = np.unique(found[found >= 0], return_index=True)
        kept = self._groups[first][left[found >= 0][firsts]]
        joining = self._groups[second][right[taken]]
        clashes = np.zeros(len(kept), bool)
        for holds in self._holds.values():
            clashes |= holds[kept] & holds[joining]
        kept, joining = kept[~clashes], joining[~clashes]
        if len(kept):
            renamed = np.arange(self._size)
            renamed[joining] = kept
            for party, holds in self._holds.items():
                holds[kept] |= holds[joining]
                self._groups[party] = renamed[self._groups[party]]
