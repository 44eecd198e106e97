"""comparison.html: the recommendation, the frontier, the curves and the tests."""

from collections.abc import Sequence
from dataclasses import dataclass

from ppdm.common.basics.versions import library_versions
from ppdm.compare import charts, verdict
from ppdm.compare.comparison import Comparison
from ppdm.compare.recommendation import SIGNIFICANCE
from ppdm.compare.significance import Contest, Difference
from ppdm.report.pages import render

_MAX_IN_A_MAP = 12
_SHADES = (0.2, SIGNIFICANCE, 0.01, 0.001)


@dataclass(frozen=True)
class Square:
    text: str
    shade: int
    holds: bool
    """Whether it is still significant after Holm's adjustment."""


@dataclass(frozen=True)
class HeatMap:
    contest: Contest
    rows: dict[str, list[Square | None]]


def page_of(comparison: Comparison) -> str:
    risky = _risky(comparison)
    return render(
        "comparison.html",
        package="ppdm.compare",
        comparison=comparison,
        grid=comparison.grid,
        score_name=verdict.metric_name(comparison.metric),
        charts=charts,
        heat_map_of=_heat_map,
        across=[_heat_map(own, _contenders(own, risky)) for own in comparison.contests],
        risky=risky,
        colours=charts.CURVE_COLOURS,
        words=verdict,
        versions=library_versions(),
    )


def _risky(comparison: Comparison) -> set[str]:
    """The sanitizers that break the ceiling on some dataset."""
    return {
        own.variant.name
        for results in comparison.by_dataset
        for own in results.rankings[1:]
        if (own.risk or 0) > comparison.grid.max_risk
    }


def _contenders(contest: Contest, risky: set[str]) -> list[str]:
    """By rank, but the risky ones last: their scores came cheaply."""
    ranks = contest.mean_ranks
    return sorted(ranks, key=lambda name: (name in risky, ranks[name]))


def _heat_map(contest: Contest, names: Sequence[str]) -> HeatMap:
    shown = names[:_MAX_IN_A_MAP]
    return HeatMap(contest, {a: [_square(contest.between(a, b)) for b in shown] for a in shown})


def _square(difference: Difference | None) -> Square | None:
    if difference is None:
        return None
    text = "<.001" if difference.p < 0.001 else f"{difference.p:.3f}".removeprefix("0")
    shade = sum(difference.p <= bound for bound in _SHADES)
    return Square(text, shade, difference.p_holm <= SIGNIFICANCE)
