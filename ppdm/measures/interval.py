"""Interval risk: the share of numbers that the attacker recovers closely, and a median does not."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ppdm.common.data.table import Floats, Positions
from ppdm.measures.moments import deviation

WIDTHS = 10
"""Intervals of 1% to 10% of the standard deviation."""
MIN_VALUES = 11


@dataclass(frozen=True)
class Recovered:
    """Counts by column and width."""

    close: Positions
    at_stake: Positions

    @property
    def share(self) -> float | None:
        return _mean_share(self.close.sum(axis=0), self.at_stake.sum(axis=0))

    @property
    def values(self) -> float:
        """How many values the share rests on."""
        return float(self.at_stake.sum() / WIDTHS)

    def column_share(self, column: int) -> float | None:
        return _mean_share(self.close[column], self.at_stake[column])


def recovered(columns: Sequence[Floats], sample: Positions, guesses: Sequence[Floats]) -> Recovered:
    """The best of several guesses at the sample, each by row and column."""
    close = np.zeros((len(guesses), len(columns), WIDTHS), np.intp)
    at_stake = np.zeros(close.shape[1:], np.intp)
    for i, column in enumerate(columns):
        values = column[sample]
        known = ~np.isnan(values)
        values, step = values[known], deviation(column) / 100
        if not (len(values) and step and _has_many_values(values, column)):
            continue
        median_needs = _narrowest(values - np.median(values), step)
        at_stake[i] = len(values) - _reached(median_needs)
        for which, guess in enumerate(guesses):
            needs = _narrowest(values - guess[known, i], step)
            close[which, i] = _reached(needs) - _reached(np.maximum(needs, median_needs))
    return max((Recovered(counts, at_stake) for counts in close), key=lambda r: r.share or 0.0)


def guessed_exactly(column: Floats, sample: Positions, guesses: Sequence[Floats]) -> float | None:
    """The share of cells that are the column's nearest value to the guess, for the best guess."""
    values = column[sample]
    known = ~np.isnan(values)
    if not known.any():
        return None
    ordered = np.sort(column)
    ordered = np.concatenate([[-np.inf], ordered[: np.searchsorted(ordered, np.nan)], [np.inf]])
    order = np.flatnonzero(known)[np.argsort(values[known])]
    values = values[order]
    above = (values + ordered[np.searchsorted(ordered, values, side="right")]) / 2
    below = (values + ordered[np.searchsorted(ordered, values) - 1]) / 2
    return max(float(((below <= g[order]) & (g[order] <= above)).mean()) for g in guesses)


def _has_many_values(sampled: Floats, column: Floats) -> bool:
    return any(
        np.count_nonzero(~np.isnan(np.unique(values))) >= MIN_VALUES
        for values in (sampled[:200], sampled, column)
    )


def _narrowest(errors: Floats, step: float) -> Positions:
    """The first width that covers each error, or one past the last. No guess covers nothing."""
    return np.fmin(np.ceil(np.abs(errors) / step), WIDTHS + 1).astype(np.intp)


def _reached(needs: Positions) -> Positions:
    return np.cumsum(np.bincount(needs, minlength=WIDTHS + 2))[1 : WIDTHS + 1]


def _mean_share(close: Positions, at_stake: Positions) -> float | None:
    counted = at_stake > 0
    return float((close[counted] / at_stake[counted]).mean()) if counted.any() else None
