"""A study's logistic model, as a sum with one term for each column, which its party can add up."""

from __future__ import annotations

from typing import Self

import numpy as np
from pydantic import Field, PositiveFloat, model_validator

from ppdm.common.basics import limits
from ppdm.common.basics.frozen import Frozen
from ppdm.common.basics.names import qualified
from ppdm.common.data.disguise import Disguise
from ppdm.common.data.table import Categories, Column, Floats, Table

LogOdds = tuple[float, ...]
"""Of each class but the first, against the first."""
STEP = 0.1
"""A party's part of the log odds is rounded to this, so that a total shows no fine value."""
_MAX_STEPS = 10_000
MANY_CLASSES = "With more than two classes it cannot be tested on true values, so it scores nobody."
"""A model's `reason`, as it is stored."""


class Slope(Frozen):
    """A number x adds `per_unit` · (x − centre), after it is clipped to [low, high]."""

    low: float
    high: float
    centre: float
    per_unit: LogOdds


class Term(Frozen):
    """What one column adds to the log odds."""

    party: str | None = None
    column: str
    slope: Slope | None = None
    """None for a column of categories."""
    categories: dict[str, LogOdds] = Field(default_factory=dict)
    other: LogOdds
    """For a category that is not listed."""
    missing: LogOdds

    @property
    def name(self) -> str:
        return self.column if self.party is None else qualified(self.party, self.column)

    def log_odds(self, column: Column) -> Floats:
        if isinstance(column, Categories):
            # A missing value's code is -1, which picks the last row.
            rows = np.array([*self.categories.values(), self.other, self.missing])
            return np.asarray(rows[column.codes_in(list(self.categories), len(self.categories))])
        slope = self.slope
        assert slope is not None
        known = np.outer(column.values.clip(slope.low, slope.high) - slope.centre, slope.per_unit)
        return np.where(column.missing[:, None], self.missing, known)

    def scaled(self, factor: float) -> Term:
        def times(log_odds: LogOdds) -> LogOdds:
            return tuple(factor * each for each in log_odds)

        return self.replace(
            slope=self.slope and self.slope.replace(per_unit=times(self.slope.per_unit)),
            categories={name: times(each) for name, each in self.categories.items()},
            other=times(self.other),
            missing=times(self.missing),
        )

    def in_real_units(self, disguise: Disguise) -> Term:
        """For people to read. A rotated column has no real units, and says so."""
        if not disguise.has_units(self.column):
            return self.replace(column=f"{self.column} (rotated)")
        if (codes := disguise.categories.get(self.column)) and not self.slope:
            members = codes.members()
            named = {n: each for c, each in self.categories.items() for n in members.get(c, ())}
            other = self.categories.get(codes.pooled or "", self.other)
            return self.replace(categories=dict(sorted(named.items())), other=other)
        if (own := disguise.numbers.get(self.column)) and (slope := self.slope):
            unit = own.span / own.factor
            real = {key: own.low + unit * getattr(slope, key) for key in ("low", "high", "centre")}
            per_unit = [each / unit if unit else 0 for each in slope.per_unit]
            return self.replace(slope=Slope(per_unit=per_unit, **real))
        return self


class LinearModel(Frozen):
    classes: tuple[str, ...] = Field(min_length=2, max_length=limits.MAX_CLASSES)
    """Those of the study's classes that the training rows had."""
    class_weights: tuple[PositiveFloat, ...] | None = None
    """What one training row of each class weighed, unless all weighed the same."""
    intercept: LogOdds
    terms: tuple[Term, ...]

    def log_odds(self, table: Table) -> Floats:
        """The table has qualified names."""
        total = np.tile(self.intercept, (table.rows, 1))
        for term in self.terms:
            total += term.log_odds(table[term.name])
        return total

    def scaled(self, slope: float, shift: float) -> LinearModel:
        """The model whose log odds are `shift` + `slope` · these."""
        terms = [term.scaled(slope) for term in self.terms]
        return self.replace(
            intercept=[shift + slope * each for each in self.intercept], terms=terms
        )

    def in_real_units(self, party: str, disguise: Disguise) -> LinearModel:
        terms = (t.in_real_units(disguise) if t.party == party else t for t in self.terms)
        return self.replace(terms=tuple(terms))

    def steps(self, table: Table, step: float = STEP) -> Floats:
        """The log odds in whole steps."""
        with np.errstate(over="ignore", invalid="ignore"):
            steps = np.rint(self.log_odds(table) / step)
        return np.asarray(np.nan_to_num(steps.clip(-_MAX_STEPS, _MAX_STEPS)))

    def part_of(self, party: str, *, with_intercept: bool) -> LinearModel:
        """One party's terms. With the others' too, a prediction could be decoded into cells."""
        return self.replace(
            intercept=self.intercept if with_intercept else (0.0,) * len(self.intercept),
            terms=tuple(term for term in self.terms if term.party == party),
        )

    @model_validator(mode="after")
    def _fits_its_classes(self) -> Self:
        widths = {len(self.intercept), len(self.class_weights or self.classes) - 1}
        for term in self.terms:
            widths |= {len(term.other), len(term.missing), *map(len, term.categories.values())}
            widths |= {len(term.slope.per_unit)} if term.slope else set()
        if widths != {len(self.classes) - 1}:
            raise ValueError("a term does not fit the classes")
        return self


def softmax(log_odds: Floats) -> Floats:
    scores = np.column_stack([np.zeros(len(log_odds)), log_odds])
    odds = np.exp(scores - scores.max(axis=1, keepdims=True))
    return np.asarray(odds / odds.sum(axis=1, keepdims=True))
