"""Link the parties' records one to one by their match keys, the strongest key first."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import combinations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ppdm.common.data.table import Positions
from ppdm.common.model.match_keys import KeyGroup

Tokens = NDArray[np.uint64]
_NAMED = ""
"""Counts as one more party, so that no record without a given name joins two that have one."""


def numbered(groups: Sequence[KeyGroup]) -> Iterator[tuple[KeyGroup, range]]:
    """Each group with the numbers of its keys."""
    start = 0
    for group in groups:
        yield group, range(start, start := start + len(group.keys))


class Links:
    """Records that are taken for one person form a cluster, with at most one of each party.

    Two records can meet in a cluster by way of a third, with no key of their own in common.
    """

    def __init__(
        self,
        people: Mapping[str, int],
        groups: Sequence[KeyGroup],
        tokens_of: Callable[[str, int], Tokens],
    ) -> None:
        """`tokens_of` gives a party's token for each of its records, by the key's number."""
        starts = np.cumsum([0, *people.values()])
        self._size = int(starts[-1])
        self._clusters = {party: np.arange(*starts[i : i + 2]) for i, party in enumerate(people)}
        self._holds = {party: np.zeros(self._size, bool) for party in (*people, _NAMED)}
        for party, clusters in self._clusters.items():
            self._holds[party][clusters] = True
        self._unlike: list[tuple[str, Positions, str, Positions]] = []
        for group, numbers in numbered(groups):
            tokens = {party: np.stack([tokens_of(party, n) for n in numbers]) for party in people}
            for first, second in combinations(people, 2):
                self._compare(group, first, second, tokens)

    def places(self, *anchors: str) -> dict[str, Positions]:
        """For each person whom an anchor holds, their record at each party, or -1."""
        people = np.concatenate([self._clusters[anchor] for anchor in anchors])
        people = people[np.sort(np.unique(people, return_index=True)[1])]
        found = {}
        for party, clusters in self._clusters.items():
            record_of = np.full(self._size, -1)
            record_of[clusters] = np.arange(len(clusters))
            found[party] = record_of[people]
        return found

    def left_apart(self) -> int:
        """How many pairs would have been linked, but for their given names."""
        pairs = [np.empty(0, np.intp)]
        for first, left, second, right in self._unlike:
            one, other = self._clusters[first][left], self._clusters[second][right]
            are_free = ~self._holds[second][one] & ~self._holds[first][other]
            pairs.append((np.minimum(one, other) * self._size + np.maximum(one, other))[are_free])
        return len(np.unique(np.concatenate(pairs)))

    def _compare(
        self, group: KeyGroup, first: str, second: str, tokens: Mapping[str, Tokens]
    ) -> None:
        left = np.flatnonzero(~self._holds[second][self._clusters[first]])
        right = np.flatnonzero(~self._holds[first][self._clusters[second]])
        found = pc.index_in(
            tokens[first][:, left].ravel(), pa.array(tokens[second][:, right].ravel())
        )
        found = found.fill_null(-1).to_numpy()
        left_key, row = np.divmod(np.flatnonzero(found >= 0), max(len(left), 1))
        right_key, other_row = np.divmod(found[found >= 0], max(len(right), 1))
        left, right = left[row], right[other_row]
        if group.is_nameless:
            present = group.name_cuts.index("present")
            self._holds[_NAMED][self._clusters[first][left[left_key == present]]] = True
            self._holds[_NAMED][self._clusters[second][right[right_key == present]]] = True
            are_alike = (left_key != present) | (right_key != present)
            self._unlike.append((first, left[~are_alike], second, right[~are_alike]))
        else:  # One slip adds a letter, changes one, or swaps two neighbours. Eric is not Rick.
            are_alike = (left_key == 0) | (right_key == 0) | (np.abs(left_key - right_key) <= 1)
        self._join(self._clusters[first][left[are_alike]], self._clusters[second][right[are_alike]])

    def _join(self, kept: Positions, joining: Positions) -> None:
        # A record may be like two others, and the link still stays one to one.
        once = np.unique(kept, return_index=True)[1]
        once = once[np.unique(joining[once], return_index=True)[1]]
        for holds in self._holds.values():
            once = once[~(holds[kept[once]] & holds[joining[once]])]
        if len(once):
            kept, joining, renamed = kept[once], joining[once], np.arange(self._size)
            renamed[joining] = kept
            for holds in self._holds.values():
                holds[kept] |= holds[joining]
            self._clusters = {party: renamed[own] for party, own in self._clusters.items()}
