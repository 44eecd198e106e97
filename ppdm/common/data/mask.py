"""The mask: the fixed map from a party's real units to the released ones, with no noise in it."""

from __future__ import annotations

from collections import defaultdict

import numpy as np
from pydantic import Field

from ppdm.common.basics.frozen import Frozen
from ppdm.common.data.table import Categories, Column, Floats, Numbers, Table

RARE = "(rare)"


class NumberMask(Frozen):
    """x becomes factor · (x − low) / span, or 0 where the span is 0."""

    low: float = 0.0
    span: float = Field(1.0, ge=0)
    factor: float = Field(1.0, gt=0)
    is_date: bool = False

    def apply(self, values: Floats) -> Floats:
        if self.span == 0:
            return np.where(np.isnan(values), np.nan, 0.0)
        return (values - self.low) / self.span * self.factor

    def invert(self, values: Floats) -> Floats:
        return values / self.factor * self.span + self.low


class CategoryMask(Frozen):
    """Real names to released ones. Any other name becomes `pooled`, or a gap without it.

    Pooled names are not listed, so sharing the mask does not give them away.
    """

    codes: dict[str, str]
    pooled: str | None = None

    def members(self) -> dict[str, tuple[str, ...]]:
        """The real names behind each released one. Strength 0 can put several behind one."""
        grouped = defaultdict(list)
        for name, code in sorted(self.codes.items()):
            grouped[code].append(name)
        return {code: tuple(names) for code, names in grouped.items()}

    def apply(self, column: Categories) -> Categories:
        return column.renamed([self.codes.get(name, self.pooled) for name in column.names])

    def invert(self, column: Categories) -> Categories:
        members = self.members()
        return column.renamed([" | ".join(members.get(code, (RARE,))) for code in column.names])


class Rotation(Frozen):
    """An orthonormal mix of columns, after their number masks. Gaps count as `fill`."""

    columns: tuple[str, ...]
    matrix: tuple[tuple[float, ...], ...]
    fill: tuple[float, ...]

    def apply(self, table: Table, *, inverse: bool = False) -> Table:
        matrix, fill = np.array(self.matrix), np.array(self.fill)
        if inverse:
            matrix, fill = matrix.T, fill @ matrix
        numbers = table.numbers
        values = np.stack([numbers[name].values for name in self.columns])
        gaps = np.isnan(values)
        mixed = matrix.T @ np.where(gaps, fill[:, None], values)
        mixed[gaps] = np.nan
        return table.updated({name: Numbers(mixed[i]) for i, name in enumerate(self.columns)})


class Mask(Frozen):
    """A column that is not listed is released in its real units."""

    numbers: dict[str, NumberMask] = Field(default_factory=dict)
    categories: dict[str, CategoryMask] = Field(default_factory=dict)
    rotation: Rotation | None = None

    def has_units(self, column: str) -> bool:
        """Whether a released value of this column stands for a real one."""
        return self.rotation is None or column not in self.rotation.columns

    def apply(self, table: Table) -> Table:
        masked: dict[str, Column] = {}
        for name, column in table.items():
            if isinstance(column, Numbers) and name in self.numbers:
                masked[name] = Numbers(self.numbers[name].apply(column.values))
            elif isinstance(column, Categories) and name in self.categories:
                masked[name] = self.categories[name].apply(column)
        table = table.updated(masked)
        return self.rotation.apply(table) if self.rotation else table

    def invert(self, table: Table) -> Table:
        if self.rotation:
            table = self.rotation.apply(table, inverse=True)
        real: dict[str, Column] = {}
        for name, column in table.items():
            if isinstance(column, Numbers) and name in self.numbers:
                mask = self.numbers[name]
                real[name] = Numbers(mask.invert(column.values), mask.is_date)
            elif isinstance(column, Categories) and name in self.categories:
                real[name] = self.categories[name].invert(column)
        return table.updated(real)
