"""The one search that every method shares: the lowest setting at which a figure meets its limit."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

from ppdm.sanitizers.base import SearchRange

_LONGEST_STEP = 3.0
_SHORTEST_STEP = 1.03
_USUAL_SLOPE = -2.0
"""Of a risk's log odds against the log of the setting."""


@dataclass(frozen=True)
class Evaluation:
    setting: float
    value: float


def lowest_passing(
    value_at: Callable[[float], float],
    search_range: SearchRange,
    limit: float,
    *,
    start: float | None = None,
    slack: float = 0.03,
) -> Evaluation:
    """The lowest setting found within the limit, or else the one that came closest.

    A figure that passes by less than `slack` of the limit ends the search.
    """
    aim = limit * (1 - max(slack / 4, 0.015))
    trials: list[Evaluation] = []
    setting: float | None = rounded_into(0 if start is None else start, search_range)
    while setting is not None:
        trials.append(Evaluation(setting, value_at(setting)))
        if limit * (1 - slack) < trials[-1].value <= limit:
            break
        setting = _next_setting(trials, search_range, limit, aim)
    passing = [trial for trial in trials if trial.value <= limit]
    if passing:
        return min(passing, key=lambda trial: trial.setting)
    return min(trials, key=lambda trial: trial.value)


def rounded_into(value: float, search_range: SearchRange) -> float:
    """The nearest setting that a person would type."""
    rounded = round(value) if search_range.whole else float(f"{value:.3g}")
    inside = min(max(rounded, search_range.lowest), search_range.highest)
    return int(inside) if search_range.whole else inside


def _next_setting(
    trials: list[Evaluation], search_range: SearchRange, limit: float, aim: float
) -> float | None:
    high = min((t for t in trials if t.value <= limit), key=lambda t: t.setting, default=None)
    failing = (t for t in trials if t.value > limit and (not high or t.setting < high.setting))
    low = max(failing, key=lambda t: t.setting, default=None)
    if low and high:
        return _between(low, high, search_range, aim)
    last = trials[-1]
    if last.setting == (search_range.lowest if high else search_range.highest):
        return None
    slope = _slope(trials[-2], last) if len(trials) > 1 else _USUAL_SLOPE
    reach = abs(_log_odds(aim) - _log_odds(last.value)) / max(-slope, 1e-9)
    step = max(math.exp(min(reach, math.log(_LONGEST_STEP))), _SHORTEST_STEP)
    move = last.setting / step - last.setting if high else last.setting * (step - 1)
    least = 1 if search_range.whole else 0 if last.setting else search_range.highest / 1000
    return rounded_into(
        last.setting + math.copysign(max(abs(move), least), -1 if high else 1), search_range
    )


def _between(
    low: Evaluation, high: Evaluation, search_range: SearchRange, aim: float
) -> float | None:
    if high.setting <= low.setting * _SHORTEST_STEP or not low.setting:
        return None
    fall = _log_odds(low.value) - _log_odds(high.value)
    way = (_log_odds(low.value) - _log_odds(aim)) / fall if fall > 0 and aim > 0 else 0.5
    setting = rounded_into(
        low.setting * (high.setting / low.setting) ** min(max(way, 0.2), 0.8), search_range
    )
    if search_range.whole:
        setting = min(max(setting, low.setting + 1), high.setting - 1)
    return setting if low.setting < setting < high.setting else None


def _slope(first: Evaluation, second: Evaluation) -> float:
    if not first.setting:
        return _USUAL_SLOPE
    rise = _log_odds(second.value) - _log_odds(first.value)
    return rise / math.log(second.setting / first.setting)


def _log_odds(share: float) -> float:
    share = min(max(share, 1e-3), 1 - 1e-3)
    return math.log(share / (1 - share))
