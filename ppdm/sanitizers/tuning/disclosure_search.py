"""Lower disclosure by more noise on what gives a value away, or by a higher main setting."""

from __future__ import annotations

from math import sqrt

import numpy as np

from ppdm.common.data.table import Floats
from ppdm.measures.disclosure.sensitive_columns import Disclosure, Tell
from ppdm.sanitizers.methods.additive_noise import Noise
from ppdm.sanitizers.tuning.calibrator import Calibrator
from ppdm.sanitizers.tuning.candidates import CandidateRelease
from ppdm.sanitizers.tuning.search import rounded_into

_CLOSE = 0.05
"""A gain in disclosure that is not worth more noise."""
_FAR = 0.25
_SHARE_OF_STRONGEST = 1 / 3
_MAX_STRENGTH, _MAX_ROUNDS = 100.0, 40


def lowered(
    calibrator: Calibrator, candidate: CandidateRelease, limit: float, *, may_raise: bool
) -> CandidateRelease:
    """A release within the ceiling, and as near the limit as the method can bring it.

    `may_raise` is for the main setting. The caller checks the outcome against the limit.
    """
    sanitizer = candidate.sanitizer
    by_label = (found.by_label.max(initial=0.0) for found in candidate.disclosures.values())
    if (
        limit >= 1 or not candidate.disclosures or max(by_label) > limit
    ):  # No noise gets below the label.
        return candidate
    if isinstance(sanitizer, Noise):
        # Strength 0 asks for the printed algorithm, value for value.
        return _by_column(calibrator, candidate, limit) if sanitizer.strength else candidate
    return _by_main_setting(calibrator, candidate, limit) if may_raise else candidate


def _goals(found: Disclosure, limit: float) -> Floats:
    """What the search aims at for each value.

    That is under the limit, or another classifier would pass it half of the time by chance. But no
    noise gets below what the label gives away.
    """
    margins = found.margins(limit)
    goals, reachable = limit - margins, found.by_label + np.maximum(margins / 2, _CLOSE)
    return np.where(found.by_label + _CLOSE > goals, reachable.clip(goals, limit), goals)


def _excesses(
    candidate: CandidateRelease, limit: float, *, quick: bool = False
) -> dict[Disclosure, Floats]:
    """By how much each value of each sensitive column misses its goal."""
    return {
        found: ((found.by_one_column if quick else found.by_value) - _goals(found, limit)).clip(0)
        for found in candidate.disclosures.values()
    }


def _by_column(calibrator: Calibrator, first: CandidateRelease, limit: float) -> CandidateRelease:
    candidate = first
    for _ in range(_MAX_ROUNDS):
        # The classifiers are dear, so they wait until single columns leave nothing to do.
        for quick in (True, False):
            excesses = _excesses(candidate, limit, quick=quick)
            if (stronger := _stronger(candidate, excesses, quick=quick)) != candidate.sanitizer:
                break
        else:
            if calibrator.allows(candidate):
                break
            # More noise nearly always lowers the risk, but only a measured table may leave.
            stronger = _raised(candidate, dict.fromkeys(_every_column(candidate), 1))
        candidate = calibrator.candidates.of(stronger)
    return candidate if calibrator.allows(candidate) else first


def _stronger(
    candidate: CandidateRelease, excesses: dict[Disclosure, Floats], *, quick: bool
) -> Noise:
    steps: dict[Tell, int] = {}
    for found, excess in excesses.items():
        for value in np.flatnonzero(excess).tolist():
            relied_on = [] if quick else _strongest(found.relied_on, value)
            for tell in relied_on or _strongest(found.tells, value):
                steps[tell] = max(steps.get(tell, 1), 2 if excess[value] > _FAR else 1)
    return _raised(candidate, steps)


def _strongest(tells: dict[Tell, Floats], value: int) -> list[Tell]:
    least = _SHARE_OF_STRONGEST * max([0.0, *(sizes[value] for sizes in tells.values())])
    return [tell for tell, sizes in tells.items() if sizes[value] > least]


def _every_column(candidate: CandidateRelease) -> list[Tell]:
    return [Tell(name, missing=False) for name in candidate.dataset.features]


def _raised(candidate: CandidateRelease, steps: dict[Tell, int]) -> Noise:
    """The same settings where nothing is left to raise."""
    sanitizer = candidate.sanitizer
    assert isinstance(sanitizer, Noise)
    if sanitizer.can_redraw_missing:
        redrawn = {*sanitizer.redrawn_missing, *(t.column for t in steps if t.missing)}
        if len(redrawn) > len(sanitizer.redrawn_missing):
            sanitizer = sanitizer.replace(redraw_missing=tuple(sorted(redrawn)))
    else:
        steps = {tell: count for tell, count in steps.items() if not tell.missing}
    before, raised = sanitizer.strengths(candidate.dataset), {}
    for (name, _), count in sorted(steps.items(), key=lambda step: step[1]):
        if (strength := before[name]) < _MAX_STRENGTH:
            for _ in range(count):
                strength = max(1.3 * strength, strength + 0.2)
            raised[name] = min(float(f"{strength:.3g}"), _MAX_STRENGTH)
    if not raised:
        return sanitizer
    return sanitizer.replace(column_strengths={**(sanitizer.column_strengths or {}), **raised})


def _by_main_setting(
    calibrator: Calibrator, first: CandidateRelease, limit: float
) -> CandidateRelease:
    sanitizer, floor = first.sanitizer, first.sanitizer.main_value
    assert floor is not None

    def passes(setting: float) -> bool:
        tried = calibrator.candidates.of(sanitizer.at(setting))
        misses = (_excesses(tried, limit, quick=quick).values() for quick in (True, False))
        return not any(excess.any() for each in misses for excess in each) and calibrator.allows(
            tried
        )

    search_range = sanitizer.search_range(first.dataset)
    low, high = floor, search_range.highest
    if low >= high or passes(low) or not passes(high):
        return first
    while high > 1.2 * low and low < (mid := rounded_into(sqrt(low * high), search_range)) < high:
        low, high = (low, mid) if passes(mid) else (mid, high)
    return calibrator.candidates.of(sanitizer.at(high))
