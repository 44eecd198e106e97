"""What the aggregator may ask of the parties, as data that both sides read.

A count is a table with one axis for each digit. A digit is a small code that each party works out
from its own row and from earlier answers, so one person is in at most one cell.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from ppdm.common.basics.frozen import Frozen
from ppdm.common.data.table import Codes
from ppdm.common.model.bands import Bands

CodesOf = Callable[[Bands], Codes]
"""Gives each of a party's rows its band."""


class Band(Frozen):
    """The band of one column. The label is a column too, and its classes are its bands."""

    digit: Literal["band"] = "band"
    bands: Bands
    groups: tuple[NonNegativeInt | None, ...]
    """Each band's code. Bands that share a code are merged, and one with None is not counted."""

    @classmethod
    def of(cls, bands: Bands, groups: Sequence[int | None] | None = None) -> Self:
        return cls(bands=bands, groups=range(bands.width) if groups is None else groups)

    @classmethod
    def named(cls, bands: Bands) -> Self:
        """Leaves out whoever is in OTHER or MISSING, as a count by class does."""
        return cls.of(bands, [*range(bands.named), None, None])

    @property
    def width(self) -> int:
        return max(code or 0 for code in self.groups) + 1

    @property
    def columns(self) -> tuple[Bands, ...]:
        return (self.bands,)

    def codes(self, party: str, codes_of: CodesOf) -> Codes:
        """-1 for a row that is not counted."""
        groups = np.array([-1 if code is None else code for code in self.groups], np.int32)
        return groups[codes_of(self.bands)]

    @model_validator(mode="after")
    def _has_a_code_for_each_band(self) -> Self:
        if len(self.groups) != self.bands.width:
            raise ValueError("a digit's groups do not fit its bands")
        return self


class Term(Frozen):
    """Points for each band of a column, or for each cell of two columns of one party."""

    columns: tuple[Bands, ...] = Field(min_length=1, max_length=2)
    points: tuple[float, ...]
    """With two columns, the second one's band changes fastest."""

    @model_validator(mode="after")
    def _has_points_for_each_cell(self) -> Self:
        if len(self.points) != math.prod(bands.width for bands in self.columns):
            raise ValueError("a term's points do not fit its bands")
        if len({bands.party for bands in self.columns}) > 1:
            raise ValueError("a term's columns belong to different parties")
        return self


class Part(Frozen):
    """One party's points: the sum of its terms, rounded, and held between `low` and `high`."""

    terms: tuple[Term, ...] = Field(min_length=1)
    low: int
    high: int

    @property
    def party(self) -> str:
        return self.terms[0].columns[0].party

    def points(self, codes_of: CodesOf) -> Codes:
        total = sum(
            np.reshape(term.points, [bands.width for bands in term.columns])[
                tuple(map(codes_of, term.columns))
            ]
            for term in self.terms
        )
        return np.asarray(np.clip(np.rint(total), self.low, self.high), np.int32)

    @model_validator(mode="after")
    def _is_one_partys(self) -> Self:
        if self.low > self.high or any(t.columns[0].party != self.party for t in self.terms):
            raise ValueError("a part needs one party, and `low` no higher than `high`")
        return self


class Points(Frozen):
    """The total of several parties' points. Code 0 stands for `low`."""

    digit: Literal["points"] = "points"
    parts: tuple[Part, ...] = Field(min_length=1)

    @property
    def low(self) -> int:
        return sum(part.low for part in self.parts)

    @property
    def width(self) -> int:
        return sum(part.high - part.low for part in self.parts) + 1

    @property
    def columns(self) -> tuple[Bands, ...]:
        return tuple(bands for part in self.parts for term in part.terms for bands in term.columns)

    def codes(self, party: str, codes_of: CodesOf) -> Codes:
        own = (part for part in self.parts if part.party == party)
        return np.asarray(sum(part.points(codes_of) - part.low for part in own), np.int32)


Digit = Annotated[Band | Points, Field(discriminator="digit")]
Rows = Literal["all", "training", "test"]


class Count(Frozen):
    """A table with noise. It costs `rho`, however many cells it has."""

    query: Literal["count"] = "count"
    digits: tuple[Digit, ...] = Field(min_length=1)
    rho: PositiveFloat
    rows: Rows = "all"
    """Training and test rows are different people, so only the dearer of the two is charged."""
    sample: PositiveInt | None = None
    """Count only among so many people. The study's order is random, and they are its first."""

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(digit.width for digit in self.digits)


class Banding(Frozen):
    """Asks a party to cut one of its columns. It does so at home, with noise, on all its rows."""

    query: Literal["banding"] = "banding"
    party: str
    column: str
    bands: PositiveInt
    """About so many for a number, of about equal size."""
    categories: PositiveInt = 60
    """At most so many are named."""
    rho: PositiveFloat
    delta: PositiveFloat
    """The chance that it names a value which only one person has."""
    is_shown: bool = False
    """Everyone sees the bands' names, as in a table. Otherwise that follows `--share-units`."""


class Classes(Frozen):
    """Asks the label's holder for its classes as bands, with their noisy sizes."""

    query: Literal["classes"] = "classes"
    party: str
    rho: PositiveFloat
    cuts: tuple[float, ...] | None = None
    """Where `label_bands` gives only a number: those that a `Banding` of the label found."""


Query = Annotated[Count | Banding | Classes, Field(discriminator="query")]
