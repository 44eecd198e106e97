"""The one search that every method shares: the lowest setting at which a figure meets its limit."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

from ppdm.sanitizers.base import SearchRange

_LONGEST_STEP = 3.0
_SHORTEST_STEP = 1.03
_STEP_FROM_ZERO = 1e-3
"""As a share of the range's highest setting."""
_USUAL_SLOPE = -2.0
"""Of a risk's log odds against the log of the setting."""


@dataclass(frozen=True)
class Evaluation:
    setting: float
    value: float | None
    """None where the release may not leave, whatever its figure."""

    def passes(self, limit: float) -> bool:
        return self.value is not None and self.value <= limit

    @property
    def share(self) -> float:
        """For steering and for messages, a release that may not leave counts as the worst."""
        return 1.0 if self.value is None else self.value


def lowest_passing(
    value_at: Callable[[float], float | None],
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
        trial = Evaluation(setting, value_at(setting))
        trials.append(trial)
        if trial.passes(limit) and trial.share > limit * (1 - slack):
            break
        setting = _next_setting(trials, search_range, limit, aim)
    if passing := _lowest_pass(trials, limit):
        return passing
    return min(trials, key=lambda trial: (trial.value is None, trial.share))


def rounded_into(value: float, search_range: SearchRange) -> float:
    """The nearest setting that a person would type."""
    rounded = round(value) if search_range.whole else float(f"{value:.3g}")
    inside = min(max(rounded, search_range.lowest), search_range.highest)
    return int(inside) if search_range.whole else inside


def _lowest_pass(trials: list[Evaluation], limit: float) -> Evaluation | None:
    passing = [trial for trial in trials if trial.passes(limit)]
    return min(passing, key=lambda trial: trial.setting, default=None)


def _next_setting(
    trials: list[Evaluation], search_range: SearchRange, limit: float, aim: float
) -> float | None:
    """Step up until a trial passes, or down until one fails, and then close in between the two."""
    passing = _lowest_pass(trials, limit)
    if passing is None:
        return _step_up(trials, search_range, aim)
    below = [trial for trial in trials if trial.setting < passing.setting]
    if not below:
        return _step_down(trials, search_range, aim)
    failing = max(below, key=lambda trial: trial.setting)
    return _between(failing, passing, search_range, aim)


def _step_up(trials: list[Evaluation], search_range: SearchRange, aim: float) -> float | None:
    last = trials[-1].setting
    if last == search_range.highest:
        return None
    setting = last * _step(trials, aim)
    if search_range.whole:
        setting = max(setting, last + 1)
    elif last == 0:
        setting = search_range.highest * _STEP_FROM_ZERO
    return rounded_into(setting, search_range)


def _step_down(trials: list[Evaluation], search_range: SearchRange, aim: float) -> float | None:
    last = trials[-1].setting
    if last == search_range.lowest:
        return None
    setting = last / _step(trials, aim)
    if search_range.whole:
        setting = min(setting, last - 1)
    return rounded_into(setting, search_range)


def _step(trials: list[Evaluation], aim: float) -> float:
    """The factor on the last setting that would reach the aim, if the figure kept its slope."""
    slope = _slope(trials[-2], trials[-1]) if len(trials) > 1 else _USUAL_SLOPE
    distance = abs(_log_odds(aim) - _log_odds(trials[-1].share))
    log_step = distance / max(-slope, 1e-9)
    return max(math.exp(min(log_step, math.log(_LONGEST_STEP))), _SHORTEST_STEP)


def _between(
    failing: Evaluation, passing: Evaluation, search_range: SearchRange, aim: float
) -> float | None:
    low, high = failing.setting, passing.setting
    if not low or high <= low * _SHORTEST_STEP:
        return None
    fall = _log_odds(failing.share) - _log_odds(passing.share)
    way = (_log_odds(failing.share) - _log_odds(aim)) / fall if fall > 0 and aim > 0 else 0.5
    way = min(max(way, 0.2), 0.8)  # So that the bracket shrinks from both sides.
    setting = rounded_into(low * (high / low) ** way, search_range)
    if search_range.whole:
        setting = min(max(setting, low + 1), high - 1)
    return setting if low < setting < high else None


def _slope(first: Evaluation, second: Evaluation) -> float:
    if not first.setting:
        return _USUAL_SLOPE
    rise = _log_odds(second.share) - _log_odds(first.share)
    return rise / math.log(second.setting / first.setting)


def _log_odds(share: float) -> float:
    share = min(max(share, 1e-3), 1 - 1e-3)
    return math.log(share / (1 - share))
