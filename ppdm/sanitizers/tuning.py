"""The one search that every method shares: the lowest setting at which a figure meets its limit."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

from ppdm.sanitizers.base import Dial

_LONGEST_STEP = 3.0
_SHORTEST_STEP = 1.03
_USUAL_SLOPE = -2.0
"""Of a risk's log odds against the log of the setting."""


@dataclass(frozen=True)
class Trial:
    setting: float
    figure: float


def lowest_passing(
    figure_at: Callable[[float], float],
    dial: Dial,
    limit: float,
    *,
    start: float | None = None,
    slack: float = 0.03,
) -> Trial:
    """The lowest setting found within the limit, or else the one that came closest.

    A figure that passes by less than `slack` of the limit ends the search.
    """
    aim = limit * (1 - max(slack / 4, 0.015))
    trials: list[Trial] = []
    setting: float | None = on_dial(0 if start is None else start, dial)
    while setting is not None:
        trials.append(Trial(setting, figure_at(setting)))
        if limit * (1 - slack) < trials[-1].figure <= limit:
            break
        setting = _next_setting(trials, dial, limit, aim)
    passing = [trial for trial in trials if trial.figure <= limit]
    if passing:
        return min(passing, key=lambda trial: trial.setting)
    return min(trials, key=lambda trial: trial.figure)


def on_dial(value: float, dial: Dial) -> float:
    """The nearest setting that a person would type."""
    rounded = round(value) if dial.whole else float(f"{value:.3g}")
    inside = min(max(rounded, dial.lowest), dial.highest)
    return int(inside) if dial.whole else inside


def _next_setting(trials: list[Trial], dial: Dial, limit: float, aim: float) -> float | None:
    high = min((t for t in trials if t.figure <= limit), key=lambda t: t.setting, default=None)
    failing = (t for t in trials if t.figure > limit and (not high or t.setting < high.setting))
    low = max(failing, key=lambda t: t.setting, default=None)
    if low and high:
        return _between(low, high, dial, aim)
    last = trials[-1]
    if last.setting == (dial.lowest if high else dial.highest):
        return None
    slope = _slope(trials[-2], last) if len(trials) > 1 else _USUAL_SLOPE
    reach = abs(_log_odds(aim) - _log_odds(last.figure)) / max(-slope, 1e-9)
    step = max(math.exp(min(reach, math.log(_LONGEST_STEP))), _SHORTEST_STEP)
    move = last.setting / step - last.setting if high else last.setting * (step - 1)
    least = 1 if dial.whole else 0 if last.setting else dial.highest / 1000
    return on_dial(last.setting + math.copysign(max(abs(move), least), -1 if high else 1), dial)


def _between(low: Trial, high: Trial, dial: Dial, aim: float) -> float | None:
    if high.setting <= low.setting * _SHORTEST_STEP or not low.setting:
        return None
    fall = _log_odds(low.figure) - _log_odds(high.figure)
    way = (_log_odds(low.figure) - _log_odds(aim)) / fall if fall > 0 and aim > 0 else 0.5
    setting = on_dial(low.setting * (high.setting / low.setting) ** min(max(way, 0.2), 0.8), dial)
    if dial.whole:
        setting = min(max(setting, low.setting + 1), high.setting - 1)
    return setting if low.setting < setting < high.setting else None


def _slope(first: Trial, second: Trial) -> float:
    if not first.setting:
        return _USUAL_SLOPE
    rise = _log_odds(second.figure) - _log_odds(first.figure)
    return rise / math.log(second.setting / first.setting)


def _log_odds(share: float) -> float:
    share = min(max(share, 1e-3), 1 - 1e-3)
    return math.log(share / (1 - share))
