"""How one column is cut into bands for a noisy count."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import date, datetime
from itertools import pairwise
from typing import Annotated, Self

import numpy as np
from pydantic import Field, NonNegativeFloat, model_validator

from ppdm.common.basics import limits
from ppdm.common.basics.errors import InputError
from ppdm.common.basics.frozen import Frozen
from ppdm.common.basics.names import qualified
from ppdm.common.data.cells import days_of, moments_of, text_of
from ppdm.common.data.table import Categories, Codes, Column, Kind, Positions

OTHER, MISSING = "(other)", "(missing)"
MAX_NAMED = 1_000

_Name = Annotated[str, Field(max_length=limits.MAX_NAME_LENGTH)]
_Cell = Annotated[str, Field(max_length=limits.MAX_CELL_LENGTH)]


class Bands(Frozen):
    """The `named` bands come first. OTHER and MISSING follow, even if nobody is in them.

    At most one of `cuts`, `values` and `categories` is given. With none, the units are hidden: the
    column's party alone has them, under `source`.
    """

    party: _Name
    column: _Name
    kind: Kind
    named: int = Field(ge=0, le=MAX_NAMED)
    cuts: tuple[float, ...] | None = None
    """Each starts a band. One that is `just_above` a value reads as "over" that value."""
    values: tuple[float, ...] | None = None
    """For a number with few values: each is a band, from the lowest."""
    categories: tuple[_Cell, ...] | None = None
    sizes: tuple[float, ...] = ()
    """Each band's noisy count, unclipped. Empty where nothing was counted."""
    variance: NonNegativeFloat = 0
    """Of the noise in each of `sizes`. But a category's OTHER is what the rest leave of the head
    count, so it has the noise of them all."""
    source: _Name = ""

    @classmethod
    def listed(
        cls, party: str, column: str, kind: Kind, entry: Sequence[float | str | date]
    ) -> Self:
        """From the study file's `[bands]`: a number's or a date's cuts, or categories in order.

        Numbers in quotes are a number's values, each a band.
        """
        where = f"The bands of {qualified(party, column)!r}"
        units: dict[str, object] = {"named": len(entry)}
        try:
            if kind == "category":
                units["categories"] = [text_of(name) for name in entry]
            elif kind == "date":
                days = days_of(np.array([_moment(cut) for cut in entry], "datetime64[us]"))
                units = {"named": len(entry) + 1, "cuts": days.tolist()}
            elif entry and all(isinstance(value, str) for value in entry):
                units["values"] = sorted(float(str(value)) for value in entry)
            else:
                units = {"named": len(entry) + 1, "cuts": [float(str(cut)) for cut in entry]}
        except ValueError:
            example = '["2020-01-01", "2022-07-01"]' if kind == "date" else "[50, 65, 80]"
            raise InputError(
                f"{where} do not fit the column, which holds {kind}s. Give cuts such as {example}."
            ) from None
        return cls.checked({"party": party, "column": column, "kind": kind, **units}, where)

    @property
    def name(self) -> str:
        return qualified(self.party, self.column)

    @property
    def width(self) -> int:
        return self.named + 2

    @property
    def other(self) -> int:
        return self.named

    @property
    def missing(self) -> int:
        return self.named + 1

    @property
    def is_hidden(self) -> bool:
        return self.cuts is None and self.values is None and self.categories is None

    @property
    def is_ordered(self) -> bool:
        """Whether the named bands run from low to high. OTHER and MISSING are in no order."""
        return self.kind != "category"

    @property
    def names(self) -> tuple[str, ...]:
        """One for each band. The outer bands of a number are open, so no extreme value shows."""
        if self.cuts is not None:
            named = [self._range(*ends) for ends in pairwise([None, *self.cuts, None])]
        elif self.values is not None:
            named = [self._text(value) for value in self.values]
        else:
            named = list(self.categories or (f"band {n + 1}" for n in range(self.named)))
        return (*named, OTHER, MISSING)

    def hidden(self) -> Self:
        return self.replace(cuts=None, values=None, categories=None)

    def codes(self, column: Column) -> Codes:
        """Each cell's band, which depends on that cell alone."""
        codes: Codes | Positions
        if isinstance(column, Categories):
            assert self.categories is not None
            codes = column.codes_in(self.categories, absent=self.other)
        elif self.values is not None:
            is_named = np.isin(column.values, self.values)
            codes = np.where(is_named, np.searchsorted(self.values, column.values), self.other)
        else:
            assert self.cuts is not None
            codes = np.searchsorted(self.cuts, column.values, "right")
        return np.where(column.missing, self.missing, codes).astype(np.int32)

    def _range(self, low: float | None, high: float | None) -> str:
        if low is None:
            return "any value" if high is None else self._end(high, "< ", "<= ")
        if high is None:
            return self._end(low, ">= ", "> ")
        if high == just_above(low):
            return self._text(low)
        return f"{self._end(low, '', '> ')} to {self._end(high, '< ', '')}"

    def _end(self, cut: float, at: str, above: str) -> str:
        value = round(float(f"{cut:.11g}"), 299)
        return above + self._text(value) if cut == just_above(value) else at + self._text(cut)

    def _text(self, value: float) -> str:
        return text_of(moments_of(np.array([value])).tolist()[0] if self.kind == "date" else value)

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        given = [units for units in (self.cuts, self.values, self.categories) if units is not None]
        if len(given) > 1 or (given and self.is_ordered != (self.categories is None)):
            raise ValueError("give cuts or values for a number or a date, and otherwise categories")
        if given and len(given[0]) + (self.cuts is not None) != self.named:
            raise ValueError("`named` is not the number of bands that are given")
        if len(self.sizes) not in (0, self.width):
            raise ValueError("give a size for each band, or none")
        if any(low >= high for low, high in pairwise(self.cuts or self.values or ())):
            raise ValueError("list the numbers from low to high, each once")
        if self.categories and len({*self.categories, OTHER, MISSING}) < self.width:
            raise ValueError(f"list each category once, and leave out {OTHER} and {MISSING}")
        return self


def just_above(value: float) -> float:
    """A cut that parts `value` from all that is higher, in the 15 digits that SQL engines keep."""
    return float(f"{value + abs(value) * 1e-14:.15g}") if value else 1e-300


def _moment(cut: float | str | date) -> datetime:
    return datetime.fromisoformat(str(cut)).replace(tzinfo=None)
