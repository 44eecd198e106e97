"""Slicing: keep related columns together, and shuffle each such group within buckets of rows.

Chelvan and Perumal, "The Effects of Privacy Preserving Data Publishing based on Overlapped Slicing
on Feature Selection Stability and Accuracy". Every value leaves exactly, beside the others of its
column group, so whoever knows one of them can read the rest.

The paper copies the sensitive column into two groups. A release has one copy, so each bucket draws
which group holds it. The paper gives no number of column groups and no cutoff for information gain:
we take √d, and the mean gain. The label cannot move, so its group is shuffled among the rows that
share it.
"""

from typing import ClassVar

import numpy as np
from numpy.random import Generator
from pydantic import Field

from ppdm.common.basics.errors import InputError
from ppdm.common.data.dataset import Dataset
from ppdm.common.data.table import Column, Flags, Positions, Table
from ppdm.measures.utility.association import association
from ppdm.sanitizers.base import Perturbed
from ppdm.sanitizers.methods.groups.guarantee import Guarantee
from ppdm.sanitizers.methods.groups.method import (
    ColumnNames,
    GroupMethod,
    quasi_identifiers_of,
    steering,
)
from ppdm.sanitizers.methods.groups.partition import partition
from ppdm.sanitizers.methods.groups.related import column_groups, informative_columns
from ppdm.sanitizers.methods.groups.shuffling import shuffled_within, split_by_label

BY_INFORMATION_GAIN = ("information-gain",)

_SAMPLE_ROWS = 5_000


class Slicing(GroupMethod):
    l: int | None = Field(None, ge=1)  # noqa: E741
    quasi_identifiers: ColumnNames | None = None
    """The columns that buckets are formed on. All columns are shuffled, whatever this says."""

    overlap: ClassVar[int] = 1
    """The number of column groups that the label and each sensitive column belong to."""
    unsafe_to_publish: ClassVar[str | None] = "leaves several parties' exact cells side by side"

    def perturb(self, dataset: Dataset, rng: Generator) -> Perturbed:
        guarantee = Guarantee(dataset, self.least_size, distinct=self.l)
        guarantee.check_possible()
        buckets = partition(steering(self._quasi_identifiers(guarantee), dataset), guarantee)
        table = self._sliced(guarantee, buckets, rng)
        guarantee.verify(table, buckets)
        return Perturbed(table, groups=buckets)

    def _quasi_identifiers(self, guarantee: Guarantee) -> Table:
        if self.quasi_identifiers != BY_INFORMATION_GAIN:
            return quasi_identifiers_of(guarantee, self.quasi_identifiers)
        label = guarantee.dataset.label
        if label is None:
            raise InputError(
                "quasi_identifiers=information-gain ranks columns by the label, and this table "
                "has none. Name the label, or list the columns."
            )
        candidates = quasi_identifiers_of(guarantee)
        return candidates.select(informative_columns(candidates, label) if candidates else [])

    def _sliced(self, guarantee: Guarantee, buckets: Positions, rng: Generator) -> Table:
        dataset = guarantee.dataset
        table = dataset.features
        sample = dataset.labelled().take(slice(None, None, -(-table.rows // _SAMPLE_ROWS)))
        shared = [name for name in sample if name in dataset.sensitive or name not in table]
        groups = column_groups(sample.select(name for name in table if name not in shared))
        # For each shared column and row, the column group that it travels with.
        homes = {
            name: self._homes(name, sample, groups, guarantee, rng)[buckets] for name in shared
        }
        label_home = homes.pop(dataset.label_name or "", np.full(table.rows, -1))

        sliced: dict[str, Column] = {}
        shared_donors = {name: shuffled_within(buckets, rng) for name in homes}
        for index, names in enumerate(groups):
            donors = _donors(buckets, label_home == index, dataset, rng)
            sliced |= table.select(names).take(donors)
            for name, home in homes.items():
                shared_donors[name] = np.where(home == index, donors, shared_donors[name])
        sliced |= {name: table[name].take(donors) for name, donors in shared_donors.items()}
        return table.updated(sliced)

    def _homes(
        self, name: str, sample: Table, groups: list[list[str]], wanted: Guarantee, rng: Generator
    ) -> Positions:
        """For each bucket, one of the column groups closest to this column, or -1 for none."""
        most_buckets = wanted.dataset.rows // wanted.k
        # Beside true quasi-identifiers, a diverse bucket would hide nothing.
        if not groups or (name in wanted.protected and self.overlap == 1):
            return np.full(most_buckets, -1)
        closeness = [
            max(association(sample[name], sample[other]) for other in group) for group in groups
        ]
        closest = np.argsort(-np.array(closeness), kind="stable")[: self.overlap]
        return rng.choice(closest, most_buckets)


class OverlappedSlicing(Slicing):
    """A release has no room for a second copy, so each bucket draws which group gets the column."""

    overlap: ClassVar[int] = 2


def _donors(buckets: Positions, with_label: Flags, dataset: Dataset, rng: Generator) -> Positions:
    """The label cannot move, so its column group moves only among the rows that share it."""
    by_label = split_by_label(buckets, dataset.label)
    return shuffled_within(np.where(with_label, 2 * by_label + 1, 2 * buckets), rng)
