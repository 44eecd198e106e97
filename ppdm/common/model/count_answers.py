"""What a study answers from counts alone, as a report shows it: cross-tables and odds ratios."""

from __future__ import annotations

from typing import Annotated, Self

from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from ppdm.common.basics.frozen import Frozen

ROUNDING = 5
Ratio = Annotated[float, Field(ge=1e-30, le=1e30)]
ShownCounts = tuple[tuple[NonNegativeInt | None, ...], ...]
"""Rounded counts. A hidden one is None."""


class CrossTable(Frozen):
    columns: tuple[str, str]
    levels: tuple[tuple[str, ...], tuple[str, ...]]
    counts: ShownCounts
    """A row for each level of the first column."""
    hidden_under: PositiveInt
    """The same for all of a study's tables."""

    @model_validator(mode="after")
    def _has_a_count_for_each_cell(self) -> Self:
        rows, columns = map(len, self.levels)
        if [len(row) for row in self.counts] != [columns] * rows:
            raise ValueError("a table's counts do not fit its levels")
        return self


class OddsRatio(Frozen):
    party: str
    column: str
    level: str
    reference: str
    odds_ratio: Ratio | None
    odds_ratio_ci: tuple[Ratio, Ratio] | None
    """95%, by Wald's method. Both are None where a warning says why."""


class OddsModel(Frozen):
    outcome: str
    """The rarer of the label's two classes."""
    people: NonNegativeInt
    order: PositiveInt
    """The columns in each of the tables that it was fitted to, the label included."""
