"""What queries cost: rho and delta for noisy counts, and free counts for exact ones."""

from __future__ import annotations

import math
from collections.abc import Sequence

from pydantic import NonNegativeFloat, NonNegativeInt

from ppdm.common.basics import limits
from ppdm.common.basics.frozen import Frozen
from ppdm.secure.accounting import rho_of

_ROUNDING = 1e-9
"""A budget that was cut into shares may add up to a hair more than it was."""


class Spending(Frozen):
    everyone: NonNegativeFloat = 0
    training: NonNegativeFloat = 0
    test: NonNegativeFloat = 0
    """The rho of the counts among these people."""
    delta: NonNegativeFloat = 0
    """Of clamping and of naming, besides the delta at which epsilon is reported."""
    exact_counts: NonNegativeInt = 0

    @property
    def rho(self) -> float:
        """Nobody both trains and tests."""
        return self.everyone + max(self.training, self.test)

    def __add__(self, other: Spending) -> Spending:
        return Spending(**{name: value + getattr(other, name) for name, value in self})


def is_within(rho: float, epsilon: float) -> bool:
    return rho <= rho_of(epsilon) * (1 + _ROUNDING)


def count_budget(matched_people: int) -> int:
    """From exact tables of all pairs of columns, a simple search rebuilds a small study's rows.

    In a large study they are all about its first people, who alone count here.
    """
    return min(matched_people, limits.AUDIT_ROWS)


def free_counts(widths: Sequence[int]) -> int:
    """The cells of a table that its columns' own totals leave open: (r − 1)(c − 1) for two."""
    return math.prod(widths) - 1 - sum(width - 1 for width in widths)
