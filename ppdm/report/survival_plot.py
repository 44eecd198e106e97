"""A column's survival curves, laid out for an SVG, with the numbers at risk beneath."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby

from ppdm.common.model.count_answers import SurvivalCurve
from ppdm.common.model.metrics import Report
from ppdm.report.forest import on_widening

_MARKS = 6


@dataclass(frozen=True)
class SurvivalPlot:
    """Places run from 0 to 100, across and downwards."""

    label: str
    curves: tuple[SurvivalCurve, ...]

    @property
    def column(self) -> str:
        return self.curves[0].column

    @property
    def time(self) -> str:
        return self.curves[0].time

    @property
    def title(self) -> str:
        return f"Survival without {self.label} = {self.curves[0].event}, by {self.column}"

    @property
    def test(self) -> str:
        p = self.curves[0].log_rank_p
        return "" if p is None else f"Log-rank p {'< 0.001' if p < 0.001 else f'= {p:.2g}'}."

    @property
    def note(self) -> str:
        widenings = sorted(curve.widening or 1 for curve in self.curves)
        return f"{self.test} {on_widening(widenings[len(widenings) // 2])}".strip()

    @property
    def marks(self) -> list[float]:
        """Times at which a band ends, about evenly spaced."""
        times = max((curve.times for curve in self.curves), key=len)
        even = (self._end * step / _MARKS for step in range(1, _MARKS + 1))
        marks = [0.0]
        for aim in even:
            nearest = min((abs(time - aim), time) for time in times)[1]
            marks += [nearest] * (nearest - marks[-1] > self._end / _MARKS / 2)
        return marks

    @property
    def shares(self) -> list[float]:
        return [self._floor + (1 - self._floor) * step / 5 for step in range(6)]

    def x(self, time: float) -> float:
        return round(100 * time / self._end, 2)

    def y(self, share: float) -> float:
        return round(100 * (1 - share) / (1 - self._floor), 2)

    def line(self, curve: SurvivalCurve) -> str:
        return self._points(zip((0, *curve.times), (1, *curve.survival), strict=True))

    def band(self, curve: SurvivalCurve) -> str:
        ends = list(zip(curve.times, curve.survival_ci, strict=True))
        lower, upper = ([(time, own[side]) for time, own in ends] for side in (0, 1))
        return self._points([(0, 1), *lower, *reversed(upper)])

    def at_risk(self, curve: SurvivalCurve, time: float) -> int | None:
        return (
            dict(zip(curve.times, curve.at_risk, strict=True)).get(time) if time else curve.people
        )

    @property
    def _end(self) -> float:
        return max(time for curve in self.curves for time in curve.times) or 1

    @property
    def _floor(self) -> float:
        """The axis starts at 0, unless all the curves stay high."""
        lowest = min(low for curve in self.curves for low, _ in curve.survival_ci)
        return next((floor for floor in (0.95, 0.9, 0.75, 0.5) if floor <= lowest), 0)

    def _points(self, points: Iterable[tuple[float, float]]) -> str:
        end, span = self._end, 1 - self._floor
        return " ".join(f"{100 * t / end:.2f},{100 * (1 - s) / span:.2f}" for t, s in points)


def plots_of(report: Report) -> list[SurvivalPlot]:
    columns = groupby(report.survival_curves or (), lambda curve: (curve.party, curve.column))
    return [SurvivalPlot(report.label, tuple(curves)) for _, curves in columns]
