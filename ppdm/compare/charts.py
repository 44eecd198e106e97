"""The page's charts, as inline SVG. No text of a user's goes into one."""

import io
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle

import matplotlib
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator, PercentFormatter

from ppdm.compare.comparison import DatasetResults
from ppdm.compare.rankings import Ranking
from ppdm.sanitizers.registry import METHODS

_INK, _MUTED, _LINE, _WASH = "#1b2430", "#525d6b", "#d5dae1", "#fbeee6"
# Okabe and Ito's colours stay apart for colour-blind readers, and the shapes do in print.
_COLOURS = ("#0072b2", "#56b4e9", "#009e73", "#cc79a7", "#e69f00", "#d55e00", "#7a5195")
_SHAPES = {"o": "●", "s": "■", "D": "◆", "^": "▲", "v": "▼"}
_LOOKS = dict(zip(METHODS, zip(cycle(_COLOURS), cycle(_SHAPES)), strict=False))
CURVE_COLOURS = {"score": "#0072b2", "risk": "#d55e00", "loss": "#8793a1"}


@dataclass(frozen=True)
class Curve:
    title: str
    svg: Markup


def key_of(results: DatasetResults) -> list[tuple[str, str, str]]:
    """The name, colour and symbol of each method on the frontier chart."""
    methods = {own.variant.method for own in _placed(results)}
    return [
        (name, tint, _SHAPES[shape]) for name, (tint, shape) in _LOOKS.items() if name in methods
    ]


def frontier(points: Sequence[tuple[float, float]]) -> list[tuple[float, float]]:
    """Of (risk, score) points, those that no other beats on both."""
    best: list[tuple[float, float]] = []
    for risk, score in sorted(points, key=lambda point: (point[0], -point[1])):
        if not best or score > best[-1][1]:
            best.append((risk, score))
    return best


def frontier_chart(
    results: DatasetResults, ceiling: float, score_name: str, *, merged: bool = False
) -> Markup | None:
    """Against the worst party's risk, or against the `merged` table's linkage."""
    risk_name = "merged risk (linkage)" if merged else "risk"
    placed = [own for own in _placed(results) if not merged or "joint_linkage" in own.means]
    if not placed:
        return None
    figure, axes = _axes(7.2, 4.0)
    risks = [own.means["joint_linkage"] if merged else own.risk or 0.0 for own in placed]
    points = [(risk, own.score or 0.0) for risk, own in zip(risks, placed, strict=True)]
    right = min(1.0, max(2 * ceiling, *(risk for risk, _ in points))) * 1.03
    axes.axvspan(ceiling, right, color=_WASH, linewidth=0)
    axes.axvline(ceiling, color=CURVE_COLOURS["risk"], linewidth=1)
    _label(axes, "over the ceiling", (ceiling, 0), ("data", "axes fraction"))
    if (unsanitized := results.baseline.score) is not None:
        axes.axhline(unsanitized, color=_MUTED, linewidth=1, linestyle="--")
        _label(axes, "unsanitized", (0, unsanitized), ("axes fraction", "data"))
    axes.step(*zip(*frontier(points), strict=True), where="post", color=_INK, linewidth=1)
    for own, point in zip(placed, points, strict=True):
        colour, shape = _LOOKS[own.variant.method]
        fill = colour if own.variant.is_tuned else "white"
        axes.plot(
            *point, shape, color=colour, markerfacecolor=fill, markeredgewidth=1.5, markersize=7
        )
        if results.recommendation and own is results.recommendation.ranking:
            axes.plot(*point, "o", color=_INK, markerfacecolor="none", markersize=17)
    axes.margins(y=0.1)
    axes.set(xlim=(-0.01 * right, right), xlabel=risk_name, ylabel=score_name)
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    return _svg(figure, f"Score against {risk_name} for each method and setting")


def curves(results: DatasetResults, ceiling: float) -> list[Curve]:
    """One for each method whose main setting took several values."""
    families: dict[str, list[Ranking]] = {}
    for own in results.rankings:
        if own.score is not None and "setting" in own.means:
            families.setdefault(own.variant.family.written, []).append(own)
    return [
        Curve(
            title, _curve(results, sorted(members, key=lambda own: own.means["setting"]), ceiling)
        )
        for title, members in sorted(families.items())
        if len(members) > 1
    ]


def _curve(results: DatasetResults, members: Sequence[Ranking], ceiling: float) -> Markup:
    figure, axes = _axes(3.4, 2.4)
    settings = [own.means["setting"] for own in members]
    lines = {
        "score": [results.kept(own) for own in members],
        "risk": [own.risk for own in members],
        "loss": [own.means.get("information_loss") for own in members],
    }
    for name, values in lines.items():
        colour, heights = CURVE_COLOURS[name], [float("nan") if v is None else v for v in values]
        axes.plot(settings, heights, "o-", color=colour, markerfacecolor="white", markersize=4)
        for own, setting, height in zip(members, settings, heights, strict=True):
            if own.variant.is_tuned:
                axes.plot(setting, height, "o", color=colour, markersize=6)
    axes.axhline(ceiling, color=CURVE_COLOURS["risk"], linewidth=0.8, linestyle=":")
    if 0 < 30 * settings[0] < settings[-1]:
        axes.set_xscale("log")
        axes.xaxis.set_minor_locator(NullLocator())
        axes.xaxis.set_major_formatter("{x:g}")
    axes.set(ylim=(-0.03, max(1.05, axes.get_ylim()[1])), xlabel=members[0].variant.main_setting)
    return _svg(figure, "Score, risk and information loss against the main setting")


def _placed(results: DatasetResults) -> list[Ranking]:
    return [own for own in results.rankings[1:] if None not in (own.risk, own.score)]


def _axes(width: float, height: float) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(width, height))
    left, bottom = 0.75 / width if width > 4 else 0.5 / width, 0.5 / height
    axes = figure.add_axes((left, bottom, 0.97 - left, 0.97 - bottom))
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set_color(_LINE)
    axes.tick_params(color=_LINE, labelcolor=_MUTED, labelsize=9)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    return figure, axes


def _label(axes: Axes, text: str, at: tuple[float, float], units: tuple[str, str]) -> None:
    axes.annotate(text, at, (4, 4), units, "offset points", color=_MUTED, fontsize=9)


def _svg(figure: Figure, description: str) -> Markup:
    text = io.StringIO()
    no_metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "ppdm"}):
        figure.savefig(text, format="svg", metadata=no_metadata, transparent=True)
    svg = text.getvalue()
    svg = svg[svg.index("<svg") :]
    # Group ids would repeat from chart to chart, and the page has its own font.
    svg = re.sub(r'(?<=<g) id="[^"]*"| xmlns(:xlink)?="[^"]*"|font-family: [^;"]*;?', "", svg)
    return Markup(svg.replace("<svg", f'<svg role="img" aria-label="{description}"', 1))
