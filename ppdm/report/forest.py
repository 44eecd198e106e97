"""The forest plot of a study's odds ratios: where each falls on a logarithmic axis."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

from ppdm.common.model.count_answers import OddsRatio

_MAX_TICKS = 7
_MARGIN = 0.06


@dataclass(frozen=True)
class Forest:
    low: float
    high: float
    """The logarithms of the axis's ends."""
    covariates: dict[tuple[str, str], list[OddsRatio]]
    """By party and column."""

    @classmethod
    def of(cls, ratios: Sequence[OddsRatio]) -> Forest:
        covariates: dict[tuple[str, str], list[OddsRatio]] = {}
        for ratio in ratios:
            covariates.setdefault((ratio.party, ratio.column), []).append(ratio)
        ends = [math.log(end) for each in ratios for end in (*(each.odds_ratio_ci or ()), 0.5, 2)]
        low, high = min(ends, default=-1.0), max(ends, default=1.0)
        return cls(low - _MARGIN * (high - low), high + _MARGIN * (high - low), covariates)

    def place(self, ratio: float) -> float:
        """From 0 to 1 along the axis."""
        return (math.log(ratio) - self.low) / (self.high - self.low)

    @property
    def ticks(self) -> list[float]:
        for steps, stride in (((1, 2, 5), 1), ((1, 3), 1), ((1,), 1), ((1,), 3), ((1,), 10)):
            ticks = [step * 10.0**power for power in range(-30, 31, stride) for step in steps]
            ticks = [tick for tick in ticks if 0 <= self.place(tick) <= 1]
            if len(ticks) <= _MAX_TICKS:
                break
        return ticks


def ratio_text(ratio: float | None) -> str:
    if ratio is None:
        return "not shown"
    if ratio < 0.1:
        return f"{ratio:.2g}"
    return f"{ratio:,.{2 if ratio < 10 else 1 if ratio < 100 else 0}f}"


def interval_text(ratio: OddsRatio) -> str:
    return " to ".join(map(ratio_text, ratio.odds_ratio_ci or ()))


def is_beyond_chance(ratio: OddsRatio) -> bool:
    low, high = ratio.odds_ratio_ci or (1, 1)
    return not low <= 1 <= high
