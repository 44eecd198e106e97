"""Interval risk: the share of numbers that the attacker recovers closely, and a median does not."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ppdm.common.data.table import Flags, Floats, Numbers, Positions
from ppdm.measures.moments import deviation

WIDTHS = 10
"""Intervals of 1% to 10% of the deviation (Herranz, Matwin, Nin and Torra, section 2.1)."""
MIN_VALUES = 11
"""A column with fewer is in effect a category. What it gives away is measured as disclosure."""
FENCE = 15
"""In median absolute deviations. It is ten standard deviations of normal data, which it spares."""
_CHANCE_POINTS = 1000


@dataclass(frozen=True)
class Recovered:
    """Counts by column and width."""

    close: Floats
    at_stake: Floats

    @property
    def share(self) -> float | None:
        return _mean_share(self.close.sum(axis=0), self.at_stake.sum(axis=0))

    @property
    def values(self) -> float:
        """How many values the share rests on."""
        return float(self.at_stake.sum() / WIDTHS)

    def column_share(self, column: int) -> float | None:
        return _mean_share(self.close[column], self.at_stake[column])


def is_extreme(values: Floats) -> Flags:
    """Which values lie far beyond the rest, as a code for "unknown" does: Hampel's rule.

    Each distinct value counts once, so neither a code that many hold nor a mass of zeros sets the
    fence.
    """
    known = values[~np.isnan(values)]
    distinct = np.unique(known)
    if len(distinct) < 3:
        return np.zeros(len(values), bool)
    median = np.quantile(known, 0.5, method="lower")
    usual = np.quantile(np.abs(distinct[distinct != median] - median), 0.5, method="lower")
    return np.asarray(np.abs(values - median) > FENCE * usual)


def robust_deviation(values: Floats) -> float:
    """The standard deviation of the values that are not extreme."""
    return deviation(values[~is_extreme(values)])


def recovered(columns: Sequence[Floats], sample: Positions, guesses: Sequence[Floats]) -> Recovered:
    """The best of several guesses at the sample, each by row and column."""
    close, at_stake = np.zeros((2, len(guesses), len(columns), WIDTHS))
    for i, column in enumerate(columns):
        values = column[sample]
        known = ~np.isnan(values)
        values = values[known]
        # A sample can miss the few values of a column that is nearly all zeros.
        whole = values if len(np.unique(values)) >= MIN_VALUES else column[~np.isnan(column)]
        if not len(values) or len(np.unique(whole)) < MIN_VALUES:
            continue
        median, step = np.median(values), robust_deviation(whole) / 100
        if not step:
            continue
        median_needs = _narrowest(values - median, step)
        missed = len(values) - _reached(median_needs)
        for which, guess in enumerate(each[known, i] for each in guesses):
            needs = _narrowest(values - guess, step)
            # Hits that an unrelated table would score count on neither side.
            lucky = missed * _chances(values[median_needs > 1], median, guess, step)
            close[which, i] = _reached(needs) - _reached(np.maximum(needs, median_needs)) - lucky
            at_stake[which, i] = missed - lucky
    return max(map(Recovered, close, at_stake), key=lambda found: found.share or 0.0)


def guessed_exactly(column: Numbers, sample: Positions, guesses: Sequence[Floats]) -> float | None:
    """The share of cells that are the column's nearest value to the guess, for the best guess."""
    values = column.at(sample)
    known = ~np.isnan(values)
    if not known.any():
        return None
    ordered = column.ordered()
    order = np.flatnonzero(known)[np.argsort(values[known])]
    values = values[order]
    higher, lower = ordered.searchsorted(values, side="right"), ordered.searchsorted(values) - 1
    above = np.where(
        higher < len(ordered), (values + ordered.take(higher, mode="clip")) / 2, np.inf
    )
    below = np.where(lower >= 0, (values + ordered[lower]) / 2, -np.inf)
    return max(float(((below <= g[order]) & (g[order] <= above)).mean()) for g in guesses)


def _chances(values: Floats, median: float, guesses: Floats, step: float) -> Floats:
    """By width, how often anybody's guess recovers a value that the median misses."""
    points = np.sort(values)[:: len(values) // _CHANCE_POINTS + 1]
    ordered, widths = np.sort(guesses), np.arange(1, WIDTHS + 1)[:, None]
    low, high = points - widths * step, points + widths * step
    hits = ordered.searchsorted(high, side="right") - ordered.searchsorted(low)
    missed = _narrowest(points - median, step) > widths
    return np.asarray((hits * missed).sum(axis=1) / missed.sum(axis=1).clip(1) / len(guesses))


def _narrowest(errors: Floats, step: float) -> Positions:
    """The first width that covers each error, or one past the last. No guess covers nothing."""
    return np.fmin(np.ceil(np.abs(errors) / step), WIDTHS + 1).astype(np.intp)


def _reached(needs: Positions) -> Positions:
    return np.cumsum(np.bincount(needs, minlength=WIDTHS + 2))[1 : WIDTHS + 1]


def _mean_share(close: Floats, at_stake: Floats) -> float | None:
    counted = at_stake > 1e-9
    return float((close[counted] / at_stake[counted]).mean().clip(0, 1)) if counted.any() else None
