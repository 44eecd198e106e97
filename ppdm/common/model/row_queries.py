"""What the aggregator may ask in a study with rows, to screen, calibrate and audit the release.

All but the densities are about the study's first AUDIT_ROWS people, who are a random sample.
"""

from __future__ import annotations

import math
from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from ppdm.common.basics import limits
from ppdm.common.basics.frozen import Frozen
from ppdm.common.basics.names import qualified
from ppdm.common.model.linear import STEP, LinearModel
from ppdm.common.model.queries import Band
from ppdm.common.model.study_config import MiningSettings
from ppdm.common.model.tree import Tree

MAX_QUANTILES = 8
MAX_LOG_ODDS_BANDS = 64
MAX_CHOSEN_COLUMNS = 64
MAX_ALTERNATIVES = 2
"""To each model's tree, in a joint study."""
Strength = Annotated[float, Field(ge=0.1, le=100)]

_TOTAL_ROUNDING = 0.2
"""In nats. All parties' rounding together raises the bound by about a tenth of itself."""
_FINEST_GRID = 0.025
Grid = Annotated[float, Field(ge=_FINEST_GRID, le=1)]

MIN_DRAWS, MAX_DRAWS = 4000, 40_000
RAREST_CLASS = 0.001
"""A smaller share of the people would be drawn too seldom for their class to have a bound."""
_DRAWS_PER_CLASS = 100
Draws = Annotated[int, Field(ge=MIN_DRAWS, le=MAX_DRAWS)]


class ColumnRef(Frozen):
    party: str
    column: str

    @property
    def name(self) -> str:
        return qualified(self.party, self.column)


class Quantiles(ColumnRef):
    """A column's band, which its party cuts on the true values."""

    digit: Literal["quantiles"] = "quantiles"
    width: int = Field(ge=2, le=MAX_QUANTILES)


class Items(ColumnRef):
    """A released column's item, as the audit's patterns have them. The last code is no item."""

    digit: Literal["items"] = "items"
    width: int = Field(ge=1, le=64)
    used: PositiveInt
    """How many of the codes the true values have."""
    of_release: bool = False


class Class(Frozen):
    digit: Literal["class"] = "class"
    party: str
    width: int = Field(ge=1, le=limits.MAX_CLASSES)


class CrossCount(Frozen):
    query: Literal["cross count"] = "cross count"
    digits: tuple[
        Annotated[Quantiles | Items | Class | Band, Field(discriminator="digit")], ...
    ] = Field(min_length=1, max_length=2)
    trained_at: str | None = None
    """A label holder, which leaves out whoever does not train."""
    rho: PositiveFloat | None = None
    """None is exact, which a count that touches a sensitive column never is."""

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(digit.width for digit in self.digits)

    @property
    def is_of_release(self) -> bool:
        return all(isinstance(digit, Items) and digit.of_release for digit in self.digits)


class Rules(Frozen):
    """For each leaf, depth first, a count of its people by class, and by whether they test."""

    query: Literal["rules"] = "rules"
    model: str
    classes: int = Field(ge=1, le=limits.MAX_CLASSES)
    tree: Tree
    """In released units, as far as its reader may see them."""
    shown: Tree | None = None
    """At the aggregator alone: as anyone may see it."""

    def leaves(self) -> list[tuple[int, frozenset[str]]]:
        """In the order of `Tree.reach`, each with the parties whose columns its rule tests."""
        found, pending = [], [(0, frozenset[str]())]
        while pending:
            index, parties = pending.pop()
            if split := self.tree.nodes[index].split:
                parties |= {self.tree.features[split.feature].party or ""}
                pending += [(child, parties) for child in reversed(split.children)]
            else:
                found.append((index, parties))
        return found


class LogOdds(Frozen):
    """A count of people by a linear model's log odds, by class, and by whether they test."""

    query: Literal["log odds"] = "log odds"
    model: str
    linear: LinearModel
    """Of two classes. A party sees its own terms alone."""
    step: float = Field(ge=STEP)
    spans: dict[str, tuple[int, int]]
    """Each party's part is rounded to whole steps, and held between these."""

    @property
    def width(self) -> int:
        return sum(high - low for low, high in self.spans.values()) + 1

    @model_validator(mode="after")
    def _is_small(self) -> Self:
        is_ordered = all(low <= high for low, high in self.spans.values())
        if not is_ordered or self.width > MAX_LOG_ODDS_BANDS or len(self.linear.classes) != 2:
            raise ValueError(
                "it needs two classes, and spans that run upwards and are not too wide"
            )
        return self


class Correlation(Frozen):
    """Of two columns of one party or, at a label holder, of one with each class."""

    query: Literal["correlation"] = "correlation"
    party: str
    columns: tuple[str, ...] = Field(min_length=1, max_length=2)
    classes: int = Field(ge=1, le=limits.MAX_CLASSES)


class OwnPatterns(Frozen):
    """How the patterns among one party's columns fared, as `tally_table` gives it."""

    query: Literal["own patterns"] = "own patterns"
    party: str
    label_is_sensitive: bool


class Calibration(Frozen):
    """A sum of densities for each strength, and for each of some nested sets of columns."""

    query: Literal["calibration"] = "calibration"
    columns: tuple[ColumnRef, ...] = Field(max_length=MAX_CHOSEN_COLUMNS)
    """Best first."""
    sizes: tuple[NonNegativeInt, ...] = Field(min_length=1, max_length=20)
    """How many of them each set holds."""
    strengths: tuple[Strength, ...] = Field(min_length=1, max_length=20)
    grid: Grid
    draws: Draws

    @model_validator(mode="after")
    def _is_nested(self) -> Self:
        if list(self.sizes) != sorted(self.sizes) or self.sizes[-1] > len(self.columns):
            raise ValueError("its sets are not nested")
        if len(set(self.columns)) < len(self.columns):
            raise ValueError("it lists a column twice")
        return self


class MergedBound(Frozen):
    """One sum of densities, for the columns and the noise that were released."""

    query: Literal["merged bound"] = "merged bound"
    grid: Grid
    draws: Draws = MIN_DRAWS


RowQuery = CrossCount | Rules | LogOdds | Correlation | OwnPatterns | Calibration | MergedBound


def grid_for(parties: int) -> float:
    """`parties` are those that have a density to add."""
    return max(_TOTAL_ROUNDING / parties, _FINEST_GRID)


def draws_for(rarest_share: float) -> int:
    """Only label holders know whom a class holds, so a rare one needs more draws of everyone."""
    return min(math.ceil(_DRAWS_PER_CLASS / rarest_share / MIN_DRAWS) * MIN_DRAWS, MAX_DRAWS)


def max_rules(people: int, settings: MiningSettings) -> int:
    """For one model, with its alternatives: as many as the people could fill."""
    return people // settings.leaf_size(training_rows=0)
