"""What a study answers from counts alone, as a report shows it: tables, ratios and curves."""

from __future__ import annotations

import math
from typing import Annotated, Self

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveInt,
    field_validator,
    model_validator,
)

from ppdm.common.basics.frozen import Frozen
from ppdm.common.model.bands import Bands

PER_UNIT = "per unit"
Positive = Annotated[float, Field(ge=1e-30, le=1e30)]
Share = Annotated[float, Field(ge=0, le=1)]
ShownCounts = tuple[tuple[NonNegativeInt | None, ...], ...]
"""A hidden count is None."""


class CrossTable(Frozen):
    columns: tuple[str, str]
    levels: tuple[tuple[str, ...], tuple[str, ...]]
    counts: ShownCounts
    """A row for each level of the first column."""
    hidden_under: PositiveInt
    """The same for all of a study's tables."""
    totals: ShownCounts | None = None
    """Of each column's levels, hidden cells included. These three came with the noise."""
    people: NonNegativeInt | None = None
    noise: NonNegativeFloat | None = None
    """Its standard deviation in one cell, in people."""

    @model_validator(mode="after")
    def _has_a_count_for_each_cell(self) -> Self:
        rows, columns = map(len, self.levels)
        _check(self.counts, [columns] * rows)
        if self.totals is not None:
            _check(self.totals, [rows, columns])
        return self


class Described(Frozen):
    """One column's rows of Table 1."""

    party: str
    column: str
    levels: tuple[str, ...]
    classes: tuple[str, ...]
    counts: ShownCounts
    """Level by class."""
    totals: ShownCounts
    """Of the levels, and of the classes."""
    people: NonNegativeInt
    hidden_under: PositiveInt
    noise: NonNegativeFloat
    quartiles: tuple[tuple[float | str, float | str, float | str] | None, ...] | None = None
    """Of a number or a date: for each class, and then for everyone."""
    standardised_difference: NonNegativeFloat | None = None

    @model_validator(mode="after")
    def _has_a_count_for_each_cell(self) -> Self:
        _check(self.counts, [len(self.classes)] * len(self.levels))
        _check(self.totals, [len(self.levels), len(self.classes)])
        return self


class _Ratio(Frozen):
    party: str
    column: str
    level: str
    reference: str


class OddsRatio(_Ratio):
    odds_ratio: Positive | None
    odds_ratio_ci: tuple[Positive, Positive] | None
    """95%, by Wald's method. Both are None where a warning says why."""

    @property
    def ratio(self) -> float | None:
        return self.odds_ratio

    @property
    def interval(self) -> tuple[float, float] | None:
        return self.odds_ratio_ci


class HazardRatio(_Ratio):
    hazard_ratio: Positive | None
    hazard_ratio_ci: tuple[Positive, Positive] | None

    @property
    def ratio(self) -> float | None:
        return self.hazard_ratio

    @property
    def interval(self) -> tuple[float, float] | None:
        return self.hazard_ratio_ci


Ratio = OddsRatio | HazardRatio


class RatioModel(Frozen):
    outcome: str
    """The event: the class that the ratios are about."""
    people: NonNegativeInt
    order: PositiveInt
    """The most columns in one of the tables that it was fitted to."""
    widening: float | None = None
    """The median interval's width, over what it would be without noise."""
    negligible_at: float | None = None
    """The epsilon at which that would be 1.05, where it is more."""


class SurvivalCurve(Frozen):
    party: str
    column: str
    level: str
    event: str
    time: str
    """The column of follow-up time."""
    people: NonNegativeInt
    times: tuple[float, ...] = Field(min_length=1)
    survival: tuple[Share, ...]
    survival_ci: tuple[tuple[Share, Share], ...]
    at_risk: tuple[NonNegativeInt | None, ...]
    """Those still followed after each time."""
    log_rank_p: Share | None
    """Of all the column's curves."""
    widening: float | None = None

    @model_validator(mode="after")
    def _has_figures_for_each_time(self) -> Self:
        _check((self.survival, self.survival_ci, self.at_risk), [len(self.times)] * 3)
        return self


class Variable(Frozen):
    """An axis of the noisy tables."""

    bands: Bands
    levels: tuple[NonNegativeInt, ...]
    """The bands that may hold anyone, in order."""
    centres: tuple[float, ...] = ()
    """Of a finely cut number: what each named band stands for."""

    @property
    def names(self) -> list[str]:
        names = self.bands.names
        return [names[level] for level in self.levels]

    @property
    def named(self) -> int:
        return sum(level < self.bands.named for level in self.levels)


class NoisyTable(Frozen):
    groups: dict[str, tuple[NonNegativeInt, ...]]
    """For each variable, the row that each of its levels is counted in."""
    cells: tuple[float, ...]
    """Unclipped. The last variable changes fastest."""
    variance: NonNegativeFloat

    @field_validator("groups")
    @classmethod
    def _by_name(cls, groups: dict[str, tuple[int, ...]]) -> dict[str, tuple[int, ...]]:
        """That is the order of the axes, since a tool that saves JSON may reorder its keys."""
        return dict(sorted(groups.items()))

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(groups[-1] + 1 for groups in self.groups.values())

    @model_validator(mode="after")
    def _has_each_cell(self) -> Self:
        if not all(self.groups.values()) or len(self.cells) != math.prod(self.shape):
            raise ValueError("a table's cells do not fit its groups")
        return self


class NoisyTables(Frozen):
    """All that ratios are fitted to, so that fitting them again costs nothing."""

    variables: dict[str, Variable]
    tables: tuple[NoisyTable, ...]
    people: NonNegativeInt | None
    """None in a cohort, whose size is not public."""
    event: NonNegativeInt
    min_people: PositiveInt
    rho: NonNegativeFloat
    """The whole study's budget."""


def _check(rows: tuple[tuple[object, ...], ...], lengths: list[int]) -> None:
    if [len(row) for row in rows] != lengths:
        raise ValueError("a table's counts do not fit its levels")
