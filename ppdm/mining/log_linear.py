"""A logistic regression on bands, from small tables of them and no rows.

Iterative proportional fitting gives the whole table that has those margins and no higher
interaction. The regression is then fitted to that table as if it were the data.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations, pairwise

import numpy as np
from scipy.special import expit

from ppdm.common.data.table import Floats, Positions

Margins = Mapping[tuple[int, ...], Positions]
"""Tables by the axes that they keep, in ascending order."""

_PEOPLE_OFF = 0.01
_MIN_SWEEPS, _MAX_SWEEPS, _MAX_CELL_UPDATES = 20, 300, 2_000_000_000
_NEWTON_STEPS, _MAX_STEP = 60, 3.0
_RIDGE = 1e-7
"""Keeps a coefficient that has no estimate finite. Its standard error then gives it away."""


@dataclass(frozen=True, eq=False)
class Logistic:
    """For each covariate, an entry for each band. The reference's are 0."""

    coefficients: list[Floats]
    standard_errors: list[Floats]


def fitted_table(shape: Sequence[int], margins: Margins) -> Floats:
    table = np.ones(shape)
    affordable = _MAX_CELL_UPDATES // (table.size * len(margins))
    for _ in range(min(max(affordable, _MIN_SWEEPS), _MAX_SWEEPS)):
        furthest = 0.0
        for axes, counts in margins.items():
            now = _margin(table, axes)
            furthest = max(furthest, np.abs(now - counts).max())
            ratios = np.divide(counts, now, out=np.zeros(now.shape), where=now > 0)
            table *= _along(ratios, axes, table.ndim)
        if furthest < _PEOPLE_OFF:
            break
    return table


def logistic_fit(table: Floats, references: Sequence[int]) -> Logistic:
    """The table's first axis is the outcome, 0 or 1, and each other one a covariate."""
    cases, people = table[1], table.sum(axis=0)
    starts = np.cumsum([1, *people.shape])  # The intercept comes first.
    is_free = np.ones(starts[-1], bool)
    is_free[starts[:-1] + references] = False
    ridge = _RIDGE * np.eye(is_free.sum())
    estimates = np.zeros(starts[-1])
    for _ in range(_NEWTON_STEPS):
        by_axis = enumerate(np.split(estimates, starts[:-1])[1:])
        risk = expit(estimates[0] + sum(_along(own, (a,), people.ndim) for a, own in by_axis))
        residuals = cases - people * risk
        by_band = (_margin(residuals, (axis,)) for axis in range(people.ndim))
        score = np.concatenate([[residuals.sum()], *by_band]) - _RIDGE * estimates
        information = _information(people * risk * (1 - risk), starts)
        covariance = np.linalg.inv(information[np.ix_(is_free, is_free)] + ridge)
        step = covariance @ score[is_free]
        longest = np.abs(step).max()
        estimates[is_free] += step * min(1.0, _MAX_STEP / max(longest, 1e-12))
        if longest < 1e-5:
            break
    errors = np.zeros(starts[-1])
    errors[is_free] = np.sqrt(np.abs(np.diag(covariance)))
    return Logistic(np.split(estimates, starts[:-1])[1:], np.split(errors, starts[:-1])[1:])


def _information(weights: Floats, starts: Positions) -> Floats:
    """X'WX, where X has a 0/1 column for each band."""
    spans = [slice(start, end) for start, end in pairwise(starts)]
    matrix = np.zeros((starts[-1], starts[-1]))
    matrix[0, 0] = weights.sum()
    for axis, span in enumerate(spans):
        matrix[0, span] = matrix[span, 0] = own = _margin(weights, (axis,))
        matrix[span, span] = np.diag(own)
    for first, second in combinations(range(weights.ndim), 2):
        both = _margin(weights, (first, second))
        matrix[spans[first], spans[second]], matrix[spans[second], spans[first]] = both, both.T
    return matrix


def _margin(table: Floats, axes: tuple[int, ...]) -> Floats:
    """One axis at a time from the outermost, which is several times quicker than all at once."""
    others = [axis for axis in range(table.ndim) if axis not in axes]
    for gone, axis in enumerate(others):
        table = table.sum(axis=axis - gone)
    return table


def _along(values: Floats, axes: tuple[int, ...], dimensions: int) -> Floats:
    return np.expand_dims(values, tuple(axis for axis in range(dimensions) if axis not in axes))
