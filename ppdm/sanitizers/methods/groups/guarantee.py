"""What every group must satisfy, checked before the groups are formed and again on the output.

A missing protected cell never counts as a distinct value. Entropy and t are computed with missing
cells as a value and without them, and the worse figure must pass. Rare categories are pooled first,
so they count as one.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ppdm.common.basics.errors import InputError, PrivacyRefusal
from ppdm.common.data.dataset import Dataset
from ppdm.common.data.table import Codes, Flags, Positions, Rows, Table
from ppdm.measures.anonymity.protected import ProtectedColumn

_ROUNDING = 1e-12


@dataclass(frozen=True, eq=False)
class Guarantee:
    dataset: Dataset
    k: int
    distinct: int | None = None
    entropy_l: float | None = None
    t: float | None = None
    hierarchies: Mapping[str, Codes] = field(default_factory=dict)

    @property
    def protected(self) -> tuple[str, ...]:
        """The columns whose values are to be hidden: the sensitive ones, else the label."""
        if self.distinct is None and self.entropy_l is None and self.t is None:
            return ()
        if self.dataset.sensitive:
            return self.dataset.sensitive
        if self.dataset.label_name is not None and self.dataset.label is not None:
            return (self.dataset.label_name,)
        if self.dataset.withheld_sensitive:  # A joint study did not choose it.
            return ()
        raise InputError(
            "l, p and t protect the sensitive column or else the label, and this table has "
            "neither. Mark a column as sensitive, or use k alone."
        )

    def check_possible(self) -> None:
        """If any grouping can meet the guarantee, the whole table as one group does."""
        rows = self.dataset.rows
        if rows < self.k:
            raise InputError(
                f"k={self.k} cannot be met: the table has only {rows} rows. "
                "Lower k, or use more rows."
            )
        for name, column in self._columns.items():
            tally = column.tally(np.zeros(rows, np.intp), 1)
            distinct, entropy_l = column.distinct(tally)[0], column.entropy_l(tally)[0]
            if self.distinct and distinct < self.distinct:
                raise InputError(
                    f"Groups with {self.distinct} distinct values of {name!r} cannot be formed: "
                    f"the whole column has only {distinct}, counting all rare categories as one. "
                    "Ask for fewer."
                )
            if self.entropy_l and entropy_l < self.entropy_l - _ROUNDING:
                raise InputError(
                    f"Entropy l={self.entropy_l:g} cannot be met: the whole column {name!r} "
                    f"reaches only l={math.floor(entropy_l * 100) / 100:g}. Lower l, or ask for "
                    "distinct values (p in microaggregation, diversity=distinct in mondrian)."
                )

    def met_by(self, groups: Positions, rows: Rows = slice(None)) -> Flags:
        """Whether each group may be released. `groups` has an entry for each of `rows`."""
        # A group at exactly t is left out, so that no other way of rounding finds it above t.
        return self._met(self._columns, groups, rows, -_ROUNDING)

    def verify(self, released: Table, classes: Positions) -> None:
        columns = self._columns_of(released)
        if failed := int((~self._met(columns, classes, slice(None), 1e-9)).sum()):
            raise PrivacyRefusal(
                f"Counted again on the output, {failed} groups fall short of the guarantee, so "
                "nothing was released. Try a larger k or another method."
            )

    def _met(
        self, columns: Mapping[str, ProtectedColumn], groups: Positions, rows: Rows, slack: float
    ) -> Flags:
        met = np.bincount(groups) >= self.k
        for column in columns.values():
            tally = column.tally(groups, len(met), rows)
            if self.distinct is not None:
                met &= column.distinct(tally) >= self.distinct
            if self.entropy_l is not None:
                met &= column.entropy_l(tally) >= self.entropy_l - _ROUNDING
            if self.t is not None:
                met &= column.distances(tally) <= self.t + slack
        return met

    @cached_property
    def _columns(self) -> dict[str, ProtectedColumn]:
        return self._columns_of(self.dataset.features)

    def _columns_of(self, features: Table) -> dict[str, ProtectedColumn]:
        table = self.dataset.labelled(features)
        return {
            name: ProtectedColumn(table[name], self.hierarchies.get(name))
            for name in self.protected
        }
