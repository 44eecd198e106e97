"""The forest plot of a study's odds or hazard ratios: where each falls on a logarithmic axis."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

from ppdm.common.model.count_answers import Ratio, RatioModel
from ppdm.common.model.metrics import Report
from ppdm.report.formatting import shortened

_MAX_TICKS = 7
_MARGIN = 0.06


@dataclass(frozen=True)
class Forest:
    kind: str
    """Odds or hazard."""
    event: str
    model: RatioModel
    low: float
    high: float
    """The logarithms of the axis's ends."""
    covariates: dict[tuple[str, str], list[Ratio]]
    """By party and column."""

    @classmethod
    def of(cls, kind: str, label: str, ratios: Sequence[Ratio], model: RatioModel) -> Forest:
        covariates: dict[tuple[str, str], list[Ratio]] = {}
        for ratio in ratios:
            covariates.setdefault((ratio.party, ratio.column), []).append(ratio)
        ends = [math.log(end) for each in ratios for end in (*(each.interval or ()), 0.5, 2)]
        low, high = min(ends, default=-1.0), max(ends, default=1.0)
        event, margin = (
            f"{shortened(label, 40)} = {shortened(model.outcome, 40)}",
            _MARGIN * (high - low),
        )
        return cls(kind, event, model, low - margin, high + margin, covariates)

    @property
    def name(self) -> str:
        return f"{self.kind.capitalize()} ratio"

    @property
    def title(self) -> str:
        return f"{self.name}s of {self.event}"

    @property
    def on_noise(self) -> str:
        if self.model.widening is None:
            return ""
        enough = self.model.negligible_at
        remedy = f" At epsilon {enough:,g} that would be negligible: 5% or less." if enough else ""
        return on_widening(self.model.widening) + remedy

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


def forests_of(report: Report) -> list[Forest]:
    return [Forest.of(kind, report.label, *own) for kind, own in report.ratios.items()]


def on_widening(widening: float) -> str:
    if widening < 1.01:
        return "The intervals include the noise, which widened them by under 1%."
    how = f"by {widening - 1:.0%}" if widening < 2 else f"{widening:.1f} times"
    return f"The intervals include the noise, which typically widened them {how}."


def ratio_text(ratio: Ratio) -> str:
    return "not shown" if ratio.ratio is None else _written(ratio.ratio, ratio)


def interval_text(ratio: Ratio) -> str:
    return " to ".join(_written(end, ratio) for end in ratio.interval or ())


def is_beyond_chance(ratio: Ratio) -> bool:
    low, high = ratio.interval or (1, 1)
    return not low <= 1 <= high


def _written(value: float, ratio: Ratio) -> str:
    """A ratio per unit may need more places for its interval to show."""
    if value < 0.1:
        return f"{value:.2g}"
    low, high = ratio.interval or (0, 1)
    places = max(2, math.ceil(0.8 - math.log10(max(high - low, 1e-12))))
    return f"{value:,.{places if value < 10 else 1 if value < 100 else 0}f}"
