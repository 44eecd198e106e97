"""A table as points between which microaggregation measures distances."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ppdm.common.data.table import Categories, Column, Numbers, Positions, Table
from ppdm.measures.moments import deviation
from ppdm.sanitizers.methods.groups.centres import centres_of
from ppdm.sanitizers.methods.groups.clustering import Singles

MISMATCH = 2.0
"""The mean squared difference between two people in a standardized number."""


@dataclass(frozen=True, eq=False)
class Coordinates:
    """Standardized numbers, and categories, of which one says where each number is missing."""

    table: Table

    @classmethod
    def of(cls, table: Table) -> Coordinates:
        columns: list[Column] = list(table.categories.values())
        for column in table.numbers.values():
            missing = column.missing
            known = column.values[~missing]
            if (scale := deviation(known)) > 0:
                scaled = (column.values - np.median(known)) / scale
                # Single precision halves the memory, and is all that the kernels read.
                columns.append(Numbers(np.where(missing, 0.0, scaled).astype(np.float32)))
            if 0 < len(known) < table.rows:
                columns.append(Categories(missing.astype(np.int32), ("known", "missing")))
        return cls(Table({str(i): column for i, column in enumerate(columns)}, table.rows))

    def take(self, rows: Positions) -> Coordinates:
        return Coordinates(self.table.take(rows))

    def centres(self, groups: Positions) -> Coordinates:
        return Coordinates(centres_of(self.table, groups))

    def columns(self) -> Singles:
        """A new array for the kernels. Codes are spaced so that any two differ by the full cap."""
        columns = np.empty((len(self.table), self.table.rows), np.float32)
        for i, column in enumerate(self.table.values()):
            columns[i] = column.values if isinstance(column, Numbers) else 2 * column.codes
        return columns

    def caps(self) -> Singles:
        caps = [np.inf if isinstance(c, Numbers) else MISMATCH for c in self.table.values()]
        return np.array(caps, np.float32)
