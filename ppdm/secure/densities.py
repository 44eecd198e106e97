"""A masked sum of the parties' information densities, which gives the merged table's bound.

The parties draw their noise independently, so a merged row's density is the sum of theirs. A sum
at full precision could be decoded into a person's levels, so each party rounds its own. It rounds
up, which can only raise the bound.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ppdm.common.data.table import Floats, Positions
from ppdm.secure.masked_sum import WORD, MaskedSum, shuffled_total

DRAWS = 4000
_MAX_DENSITY = 10_000.0
"""Far above any that matters, and low enough that 100 parties' sum cannot wrap around."""


@dataclass(frozen=True)
class DensityPlan:
    senders: tuple[str, ...]
    grid: float
    words: int = DRAWS + 1

    def part(self, masking: MaskedSum, densities: Floats) -> NDArray[np.uint32]:
        steps = np.ceil(np.clip(densities, -_MAX_DENSITY, _MAX_DENSITY) / self.grid)
        return masking.shuffled_part(steps.astype("<i4").view(WORD))

    def sums(self, parts: Sequence[NDArray[np.uint32]]) -> Floats:
        return np.asarray(shuffled_total(parts).view("<i4") * self.grid, np.float64)


def drawn_people(people: int) -> Positions:
    """Token order is random, so the first people are a random sample that every party shares."""
    return np.arange(DRAWS) % people
