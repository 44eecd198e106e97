"""How often each value occurs in each group, without a groups × values matrix."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ppdm.common.data.table import Codes, Flags, Floats, Positions


@dataclass(frozen=True, eq=False)
class Tally:
    """One entry for each pair that occurs, sorted by group and then by value."""

    group: Positions
    value: Positions
    count: Floats
    groups: int

    @classmethod
    def of(cls, groups: Positions, values: Codes, group_count: int) -> Tally:
        width = int(values.max(initial=0)) + 1
        keys = groups * width + values
        if group_count * width <= 2 * len(keys):
            counts = np.bincount(keys)
            pairs = np.flatnonzero(counts)
            counts = counts[pairs]
        else:
            pairs, counts = np.unique(keys, return_counts=True)
        return cls(pairs // width, pairs % width, counts.astype(np.float64), group_count)

    @cached_property
    def sizes(self) -> Floats:
        return self.summed(self.count)

    @property
    def shares(self) -> Floats:
        """Each entry's share of its group."""
        return self.count / self.sizes[self.group]

    @property
    def opens_group(self) -> Flags:
        return np.diff(self.group, prepend=-1) > 0

    def summed(self, per_entry: Floats) -> Floats:
        return np.bincount(self.group, per_entry, self.groups).astype(np.float64, copy=False)

    def without(self, value: int) -> Tally:
        kept = self.value != value
        return Tally(self.group[kept], self.value[kept], self.count[kept], self.groups)

    def merged(self, new_value: Codes) -> Tally:
        """The tally after each value is replaced by its entry in `new_value`."""
        width = int(new_value.max()) + 1
        pairs, entry = np.unique(self.group * width + new_value[self.value], return_inverse=True)
        counts = np.bincount(entry, self.count).astype(np.float64, copy=False)
        return Tally(pairs // width, pairs % width, counts, self.groups)
