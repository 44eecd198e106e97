"""Fit one table of all the variables to noisy tables of a few of them at a time.

The model is log-linear, with every interaction that some table shows. Its statistics have two
covariances: the Fisher information I, from sampling, and S, from the noise. Weighting the misfit by
the inverse of I + S needs no cell to be clipped, and is maximum likelihood where S vanishes.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations, product
from typing import Any

import numpy as np
from scipy.linalg import cho_factor, cho_solve, solve_triangular

from ppdm.common.data.table import Floats, Positions
from ppdm.common.model.count_answers import NoisyTables, Variable
from ppdm.mining.from_counts.tabulation.margins import cells_of
from ppdm.mining.from_counts.tabulation.plan import LABEL, TIME

MAX_CELLS, MAX_PARAMETERS = 2**22, 3_000
_MAX_STEPS, _CONVERGED = 60, 1e-3
# Prior standard deviations, in log odds. They keep the fit from chasing noise, and fade with it.
_LOOSE, _OF_A_PAIR, _OF_MORE = 4.0, 1.2, 0.7
_BELIEF = 0.25


def parameters_of_pairs(widths: Sequence[int]) -> int:
    return (
        1 + sum(widths) - len(widths) + sum((a - 1) * (b - 1) for a, b in combinations(widths, 2))
    )


class Steps:
    """Features of a table's cells. Each is 1 from its corner upwards, on all axes.

    Two of them multiply to a third, so one cumulative sum of the table has all that a fit needs.
    """

    def __init__(self, shape: Sequence[int], corners: Iterable[tuple[int, ...]]) -> None:
        self.shape, self.corners = tuple(shape), np.array(list(corners))
        self._places = np.ravel_multi_index(tuple(self.corners.T), self.shape)
        strides = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
        self._products = sum(np.maximum.outer(own, own) for own in (self.corners * strides).T)

    def combined(self, weights: Floats) -> Floats:
        """X times `weights`, as a table."""
        table = np.zeros(self.shape)
        table.flat[self._places] = weights
        return _accumulated(table)

    def sums(self, table: Floats) -> Floats:
        """X' times the table."""
        return np.asarray(self._from_above(table)[self._places])

    def information(self, table: Floats) -> Floats:
        """X' diag(table) X. Its first row is `sums`, as the first feature is the constant."""
        return np.asarray(self._from_above(table)[self._products])

    def _from_above(self, table: Floats) -> Floats:
        return _accumulated(table.ravel()[::-1].reshape(self.shape).copy()).ravel()[::-1]


@dataclass(frozen=True, eq=False)
class Fit:
    table: Floats
    steps: Steps
    precision: Floats
    """Of the parameters. Without noise, it would be the sum of the two below."""
    information: Floats
    prior: Floats

    def noise_in(self, gradients: Iterable[Floats]) -> Floats:
        """The variance that noise adds to figures which have these gradients in the cells."""
        slopes = np.array([self.steps.sums(self.table * each) for each in gradients]).T
        pulls = cho_solve(cho_factor(self.precision), slopes)
        # The prior is wider than effects usually are, so as to bias little. Only part of it counts.
        total = ((slopes - (1 - _BELIEF) * self.prior @ pulls) * pulls).sum(axis=0)
        exact = cho_solve(cho_factor(self.information + self.prior), slopes)
        sampling = ((slopes - (1 - _BELIEF) * self.prior @ exact) * exact).sum(axis=0)
        return np.asarray(np.maximum(total - sampling, 0))


def fitted(tables: NoisyTables, keys: Sequence[str]) -> Fit | None:
    """With an axis for each key. None if there are too many cells or parameters."""
    shape = [len(tables.variables[key].levels) for key in keys]
    starts = [
        [_starts(table.groups.get(key, (0,))).tolist() for key in keys] for table in tables.tables
    ]
    corners = sorted({corner for own in starts for corner in product(*own)})
    if math.prod(shape) > MAX_CELLS or len(corners) > MAX_PARAMETERS:
        return None
    steps = Steps(shape, corners)
    seen, noise = _statistics(tables, keys, starts, corners)
    variance = float(np.median([table.variance for table in tables.tables]))
    prior = _prior(steps.corners, keys, tables) * max(variance / (1 + variance), 1e-3)
    prior += np.eye(len(corners)) * 1e-10 * max(seen[0], 1e3)
    weights = _independent(steps.corners, seen, noise)
    table = np.exp(steps.combined(weights))
    for _ in range(_MAX_STEPS):
        information = steps.information(table)
        root = np.linalg.cholesky(information + noise)
        slopes = solve_triangular(root, information, lower=True, check_finite=False)
        misfit = solve_triangular(root, seen - information[0], lower=True, check_finite=False)
        precision, gradient = slopes.T @ slopes + prior, slopes.T @ misfit - prior @ weights
        step = cho_solve(cho_factor(precision, check_finite=False), gradient)
        before, gain = misfit @ misfit + weights @ prior @ weights, step @ gradient
        for length in 0.5 ** np.arange(40):
            tried = weights + length * step
            table = np.exp(np.minimum(steps.combined(tried), 50))
            misfit = solve_triangular(
                root, seen - steps.sums(table), lower=True, check_finite=False
            )
            if misfit @ misfit + tried @ prior @ tried <= before - length * gain / 2:
                break
        weights = tried
        if gain < _CONVERGED:
            break
    return Fit(table, steps, precision, information, prior)


def _starts(groups: Sequence[int]) -> Positions:
    return np.unique(groups, return_index=True)[1]


def _statistics(
    tables: NoisyTables,
    keys: Sequence[str],
    starts: Sequence[Sequence[Sequence[int]]],
    corners: Sequence[tuple[int, ...]],
) -> tuple[Floats, Floats]:
    """The features' sums, by least squares over all tables, and the covariance of their noise."""
    place_of = {corner: place for place, corner in enumerate(corners)}
    normal, right = np.zeros((len(corners), len(corners))), np.zeros(len(corners))
    # Less noise than this changes no figure, and would leave the algebra too few digits.
    floor = max(0.01, 1e-6 * sum(tables.tables[0].cells))
    for table, own in zip(tables.tables, starts, strict=True):
        cells, variance = cells_of(table, [key for key in keys if key in table.groups])
        places = [place_of[corner] for corner in product(*own)]
        to_cells: Any = np.ones((1, 1))
        for width in cells.shape:
            to_cells = np.kron(to_cells, np.eye(width) - np.eye(width, k=1))
        normal[np.ix_(places, places)] += to_cells.T @ to_cells / (variance + floor)
        right[places] += to_cells.T @ cells.ravel() / (variance + floor)
    if tables.people is not None:
        normal[0, 0] += 1 / floor
        right[0] += tables.people / floor
    covariance = cho_solve(cho_factor(normal), np.eye(len(corners)))
    return covariance @ right, covariance


def _independent(corners: Positions, seen: Floats, noise: Floats) -> Floats:
    """The weights to start from."""
    weights, people = np.zeros(len(corners)), max(seen[0], 1)
    weights[0] = math.log(people)
    for own in corners.T:
        places = np.flatnonzero((own > 0) & (own == corners.sum(axis=1)))
        least = math.sqrt(noise[places, places].mean()) if len(places) else 1
        sizes = np.maximum(-np.diff([people, *seen[places], 0]), least)
        weights[places] = np.diff(np.log(sizes))
        weights[0] += math.log(sizes[0] / sizes.sum())
    return weights


def _prior(corners: Positions, keys: Sequence[str], tables: NoisyTables) -> Floats:
    """Its precision. Each set of interacting variables is independent of the others."""
    precision = np.zeros((len(corners), len(corners)))
    terms, term_of = np.unique(corners > 0, axis=0, return_inverse=True)
    for term, axes in list(enumerate(map(np.flatnonzero, terms)))[1:]:
        places, names = np.flatnonzero(term_of == term), [keys[int(axis)] for axis in axes]
        is_loose = len(axes) == 1 or (len(axes) == 2 and not {LABEL, TIME}.isdisjoint(names))
        spread = _LOOSE if is_loose else _OF_A_PAIR if len(axes) == 2 else _OF_MORE
        covariance = np.full((len(places), len(places)), spread**2)
        for axis, name in zip(axes, names, strict=True):
            levels, at = np.unique(corners[places, axis], return_inverse=True)
            own = _between(tables.variables[name], np.append(0, levels), len(axes) > 1)
            covariance *= np.diff(np.diff(own, axis=0), axis=1)[np.ix_(at, at)]
        precision[np.ix_(places, places)] = np.linalg.inv(covariance)
    return precision


def _between(variable: Variable, levels: Positions, may_trend: bool) -> Floats:
    """The prior covariance of levels' effects. Ordered bands keep near a trend."""
    is_ranked = (levels < variable.named) & variable.bands.is_ordered & may_trend
    rank = is_ranked * (levels / max(variable.named - 1, 1) - 0.5)
    return np.asarray(0.7 * np.outer(rank, rank) + np.diag(np.where(is_ranked, 0.15, 0.5)))


def _accumulated(table: Floats) -> Floats:
    """In place along each axis, a slice at a time, which is several times quicker than cumsum."""
    for axis, width in enumerate(table.shape):
        view = table.reshape(math.prod(table.shape[:axis]), width, -1)
        for level in range(1, width):
            view[:, level] += view[:, level - 1]
    return table
