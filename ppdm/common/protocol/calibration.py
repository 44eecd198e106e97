"""How the parties' information densities are summed, and the plans that rest on those sums.

The parties draw their noise independently, so a merged row's score is the sum of theirs, and the
sums give the merged table's linkage bound. A sum at full precision could be decoded into a
person's levels, so each party rounds its scores. It rounds up, which can only raise the bound.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Annotated, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, NonNegativeInt, model_validator

from ppdm.common.basics.frozen import Frozen
from ppdm.common.data.table import Floats, Positions
from ppdm.common.model.metrics import Share
from ppdm.common.protocol.masked_sum import total

DRAWS = 4000
SCORE_TYPE = "<u4"
SCORES_BYTES = 4 * DRAWS
"""Of one party's part of one sum."""

MIN_STRENGTH = 0.1
MAX_SETS = MAX_STRENGTHS = 20
MAX_CHOSEN_COLUMNS = 64

_TOTAL_ROUNDING = 0.2
"""In nats. All parties' rounding together raises the bound by about a tenth of itself."""
_FINEST_GRID = 0.025
_MAX_SCORE = 10_000.0
"""Far above any that matters, and low enough that 100 parties' sum cannot wrap around."""

Grid = Annotated[float, Field(ge=_FINEST_GRID, le=1)]


class CalibrationPlan(Frozen):
    """One party's part in a sum for each strength and each of some nested sets of columns."""

    format: Literal[1] = 1
    columns: tuple[str, ...] = Field(max_length=MAX_CHOSEN_COLUMNS)
    """Its own, best first."""
    sizes: tuple[NonNegativeInt, ...] = Field(min_length=1, max_length=MAX_SETS)
    """How many of them each set holds."""
    strengths: tuple[Annotated[float, Field(ge=MIN_STRENGTH, le=100)], ...] = Field(
        min_length=1, max_length=MAX_STRENGTHS
    )
    grid: Grid

    @model_validator(mode="after")
    def _is_nested(self) -> Self:
        if list(self.sizes) != sorted(self.sizes) or self.sizes[-1] > len(self.columns):
            raise ValueError("its sets are not nested")
        if len(set(self.columns)) < len(self.columns):
            raise ValueError("it lists a column twice")
        return self


class ReleasePlan(Frozen):
    format: Literal[1] = 1
    columns: tuple[str, ...] = Field(max_length=MAX_CHOSEN_COLUMNS)
    """Those of this party's that are to leave."""
    strength: float = Field(ge=MIN_STRENGTH, le=100)
    bound: Share


def grid_for(parties: int) -> float:
    """`parties` are those that have a score to add."""
    return max(_TOTAL_ROUNDING / parties, _FINEST_GRID)


def drawn_people(people: int) -> Positions:
    """Token order is random, so the first people are a random sample that every party shares."""
    return np.arange(DRAWS) % people


def rounded_up(densities: Floats, grid: float) -> NDArray[np.uint32]:
    """In steps of the grid. A negative one wraps around."""
    steps = np.ceil(np.clip(densities, -_MAX_SCORE, _MAX_SCORE) / grid)
    return steps.astype("<i4").view(SCORE_TYPE)


def summed_scores(uploads: Iterable[NDArray[np.uint32]], grid: float) -> Floats:
    return np.asarray(total(uploads).view("<i4") * grid, np.float64)
