"""A masked sum of the parties' information densities, which gives the merged table's bound.

The parties draw their noise independently, so a merged row's density is the sum of theirs. A sum
at full precision could be decoded into a person's levels, so each party rounds its own. It rounds
up, which can only raise the bound.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from ppdm.common.basics import limits
from ppdm.common.data.table import Floats, Positions
from ppdm.secure.masked_sum import WORD, MaskedSum, shuffled_total

Draws: TypeAlias = NDArray[np.void]
_DRAW = np.dtype([("density", np.float32), ("class", np.uint8)])
_CLASSES = limits.MAX_CLASSES + 1
_MAX_DENSITY = 1000.0
"""Far above any that matters, and low enough that 100 parties' sum cannot wrap around."""


@dataclass(frozen=True)
class DensityPlan:
    senders: tuple[str, ...]
    grid: float
    draws: int

    @property
    def words(self) -> int:
        return self.draws + 1

    def part(self, masking: MaskedSum, drawn: tuple[Floats, Positions]) -> NDArray[np.uint32]:
        """Each draw's class is the last digit. One label holder gives it, and the others 0."""
        densities, classes = drawn
        steps = np.ceil(np.clip(densities, -_MAX_DENSITY, _MAX_DENSITY) / self.grid)
        return masking.shuffled_part((steps * _CLASSES + classes).astype("<i4").view(WORD))

    def sums(self, parts: Sequence[NDArray[np.uint32]]) -> Draws:
        steps, classes = np.divmod(shuffled_total(parts).view("<i4"), _CLASSES)
        return np.rec.fromarrays([steps * self.grid, classes], _DRAW)


def drawn_people(people: int, draws: int) -> Positions:
    """Token order is random, so the first people are a random sample that every party shares."""
    return np.arange(draws) % people
