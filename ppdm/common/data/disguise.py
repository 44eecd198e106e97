"""The disguise: a fixed map from real units to the released ones, with no noise in it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from typing import Self

import numpy as np
from pydantic import Field, model_validator

from ppdm.common.basics.frozen import Frozen
from ppdm.common.data.table import Categories, Column, Floats, Numbers, Positions, Table

RARE = "(rare)"
_CRAMPED = 1e-6


class Levels(Frozen):
    """A number's ordered levels, in real units."""

    values: tuple[float, ...]
    """The one value that each level leaves as."""
    cuts: tuple[float, ...]
    """The highest value of each level but the last."""
    single_valued: tuple[int, ...] = ()
    """The levels whose people all have the one value, such as the zeros of a count."""

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        values, cuts = np.array(self.values), np.array(self.cuts)
        if len(values) != len(cuts) + 1 or not ((values[:-1] <= cuts) & (cuts < values[1:])).all():
            raise ValueError("Each level's value must lie between its cuts")
        return self

    def single_values(self) -> tuple[tuple[float | None, float | None, float], ...]:
        """Of each such level: the cut below it, its own cut, and its value."""
        cuts, single = (None, *self.cuts, None), set(self.single_valued)
        return tuple((cuts[i], cuts[i + 1], x) for i, x in enumerate(self.values) if i in single)

    def holding(self, values: Floats) -> Positions:
        return np.searchsorted(np.array(self.cuts), values)

    def snapped(self, values: Floats) -> Floats:
        """Each value as its level leaves."""
        return np.where(np.isnan(values), np.nan, np.array(self.values)[self.holding(values)])


class NumberDisguise(Frozen):
    """x becomes factor · (x − low) / span, or 0 where the span is 0.

    With levels, x is first replaced by the value of its level. So a tree that was grown on the
    release sorts disguised true values exactly as the levels do.
    """

    low: float = 0.0
    span: float = Field(1.0, ge=0)
    factor: float = Field(1.0, gt=0)
    is_date: bool = False
    levels: Levels | None = None

    def apply(self, values: Floats) -> Floats:
        return self._scaled(self.levels.snapped(values) if self.levels else values)

    def invert(self, values: Floats) -> Floats:
        real = self._unscaled(values)
        if self.levels is None:
            return real
        # The nearest level's own value, as arithmetic would leave a whole number slightly off.
        own = np.array(self.levels.values)
        nearest = np.searchsorted(own[:-1] / 2 + own[1:] / 2, real)
        return np.where(np.isnan(values), np.nan, own[nearest])

    def real_threshold(self, threshold: float) -> float:
        """The t for which x ≤ t holds just where the disguised x is at most `threshold`."""
        if self.levels:
            admitted = np.count_nonzero(self._scaled(np.array(self.levels.values)) <= threshold)
            if 0 < admitted < len(self.levels.values):
                return self.levels.cuts[admitted - 1]
        return float(self._unscaled(np.array(threshold)))

    def _scaled(self, values: Floats) -> Floats:
        if self.span == 0:
            return np.where(np.isnan(values), np.nan, 0.0)
        return (values - self.low) / self.span * self.factor

    def _unscaled(self, values: Floats) -> Floats:
        return values / self.factor * self.span + self.low


class CategoryDisguise(Frozen):
    """Real names to released ones. Any other name becomes `pooled`, or missing without it.

    Pooled names are not listed, so sharing the disguise does not give them away.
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
    """An orthonormal mix of columns, after each is rescaled. Missing values count as `fill`."""

    columns: tuple[str, ...]
    matrix: tuple[tuple[float, ...], ...]
    fill: tuple[float, ...]

    def apply(self, table: Table, *, inverse: bool = False) -> Table:
        matrix, fill = np.array(self.matrix), np.array(self.fill)
        if inverse:
            matrix, fill = matrix.T, fill @ matrix
        numbers = table.numbers
        values = np.stack([numbers[name].values for name in self.columns])
        missing = np.isnan(values)
        mixed = matrix.T @ np.where(missing, fill[:, None], values)
        mixed[missing] = np.nan
        return table.updated({name: Numbers(mixed[i]) for i, name in enumerate(self.columns)})


class Disguise(Frozen):
    """A column that is not listed is released in its real units."""

    numbers: dict[str, NumberDisguise] = Field(default_factory=dict)
    categories: dict[str, CategoryDisguise] = Field(default_factory=dict)
    rotation: Rotation | None = None

    def has_units(self, column: str) -> bool:
        """Whether a released value of this column stands for a real one."""
        return self.rotation is None or column not in self.rotation.columns

    def with_levels(self, levels: Mapping[str, Levels]) -> Disguise:
        """These columns get levels, and their range is that of the levels' values."""
        numbers = dict(self.numbers)
        for name, own in levels.items():
            low, span = own.values[0], own.values[-1] - own.values[0]
            if (np.diff(own.values) < _CRAMPED * span).any():
                # Measured from a far code for "not known", the real levels would round to one.
                low = min(own.values, key=abs)
            numbers[name] = numbers[name].replace(low=low, span=span, levels=own)
        return self.replace(numbers=numbers)

    def apply(self, table: Table) -> Table:
        disguised: dict[str, Column] = {}
        for name, column in table.items():
            if isinstance(column, Numbers) and name in self.numbers:
                disguised[name] = column.mapped(self.numbers[name].apply)
            elif isinstance(column, Categories) and name in self.categories:
                disguised[name] = self.categories[name].apply(column)
        table = table.updated(disguised)
        return self.rotation.apply(table) if self.rotation else table

    def invert(self, table: Table) -> Table:
        if self.rotation:
            table = self.rotation.apply(table, inverse=True)
        real: dict[str, Column] = {}
        for name, column in table.items():
            if isinstance(column, Numbers) and name in self.numbers:
                disguise = self.numbers[name]
                real[name] = column.mapped(disguise.invert, is_date=disguise.is_date)
            elif isinstance(column, Categories) and name in self.categories:
                real[name] = self.categories[name].invert(column)
        return table.updated(real)
