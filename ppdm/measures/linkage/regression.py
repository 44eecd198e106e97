"""How the attacker undoes a disguise on numbers, and weighs what is left: by least squares."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ppdm.common.data.table import Floats, Numbers, Rows
from ppdm.measures.moments import summarise

ROWS_PER_COLUMN = 10
"""With fewer, columns are fitted one by one: the usual rule of ten rows for each coefficient."""
_MIN_VARIANCE = 1e-10
"""What an exact fit leaves, in place of 0."""
_FARTHEST = 1e9
_RANK_KNOTS = 512
_ALL = slice(None)

Reshape = Callable[[Floats], Floats]


def as_values(sample: Floats) -> Reshape:
    return np.asarray


def as_ranks(sample: Floats) -> Reshape:
    ordered = np.sort(sample[~np.isnan(sample)])
    if not len(ordered):
        return np.asarray
    knots = np.unique(ordered[np.linspace(0, len(ordered) - 1, _RANK_KNOTS).astype(np.intp)])
    ranks = np.searchsorted(ordered, knots) + np.searchsorted(ordered, knots, side="right")
    return lambda values: np.interp(values, knots, ranks)


class Standardised:
    """Columns with mean 0 and deviation 1 on a sample of their rows. A missing value reads as 0."""

    def __init__(
        self,
        columns: Sequence[Numbers],
        sample: Rows,
        scale: Callable[[Floats], Reshape] = as_values,
    ) -> None:
        self._columns = columns
        self._reshapes = [scale(column.at(sample)) for column in columns]
        cells = self._cells(sample)
        summaries = [summarise(column) for column in cells]
        self.means = np.array([summary.mean for summary in summaries])
        self.deviations = np.sqrt([summary.variance or 1.0 for summary in summaries])
        self.known = np.array([max(summary.known, 1) for summary in summaries]) / cells.shape[1]
        self.sample = self._standard(cells)

    def at(self, rows: Rows) -> Floats:
        """By row and column."""
        return self._standard(self._cells(rows))

    def _cells(self, rows: Rows) -> Floats:
        pairs = zip(self._reshapes, self._columns, strict=True)
        return np.stack([reshape(column.at(rows)) for reshape, column in pairs])

    def _standard(self, cells: Floats) -> Floats:
        cells -= self.means[:, None]
        cells /= self.deviations[:, None]
        cells[np.isnan(cells)] = 0
        return cells.clip(-_FARTHEST, _FARTHEST, out=cells).T


@dataclass(frozen=True)
class Whitening:
    """Where the squared distance from a person to a released row is −2 log likelihood."""

    original: Standardised
    released: Standardised
    from_original: Floats
    from_released: Floats

    def people(self, rows: Rows) -> Floats:
        return np.ascontiguousarray(times(self.original.at(rows), self.from_original))

    def released_rows(self, rows: Rows) -> Floats:
        return np.ascontiguousarray(times(self.released.at(rows), self.from_released))


class Regression:
    """Least squares between an original and its release, on some rows of their sample.

    A matrix is kept as its diagonal where the columns are fitted one by one.
    """

    def __init__(self, original: Standardised, released: Standardised, rows: Rows = _ALL) -> None:
        self.original, self.released = original, released
        self._x, self._y = original.sample[rows], released.sample[rows]
        self._rows, self._width = len(self._x), int(self._x.shape[1])

    def estimates(self) -> Floats:
        """The sample's original values as the attacker recovers them, by row and column."""
        standard = times(self._y, self._backward)
        return np.asarray(standard * self.original.deviations + self.original.means)

    def whitening(self) -> Whitening:
        """Compare each released row with what a person should become, given normal errors."""
        forward, errors = self._forward()
        # A missing value leaves no error, and must not make its column look more exact than it is.
        variances = np.square(errors).mean(axis=0) / self.original.known
        weights = np.maximum(variances, _MIN_VARIANCE) ** -0.5
        if (decorrelating := _decorrelating(errors)) is not None:
            weights = weights[:, None] * decorrelating
            forward = np.diag(forward) if forward.ndim == 1 else forward
        return Whitening(self.original, self.released, times(forward, weights), weights)

    def unexplained(self, forward: Floats) -> float:
        """The share of the release's variance that these coefficients leave."""
        return float(np.square(self._y - times(self._x, forward)).mean())

    @cached_property
    def mixing(self) -> Floats | None:
        """The full fit, if the release clearly mixes its columns, as a rotation does."""
        spare = self._rows - self._width - 1
        if spare < 2 or self._width < 2:
            return None
        left = self.unexplained(self._full_forward) * self._rows / spare
        # With few rows for each column, only a nearly exact fit is more than chance.
        clearly = 0.01 if self._rows < ROWS_PER_COLUMN * self._width else 0.8
        by_column = self.unexplained(self.correlations)
        return self._full_forward if left + _MIN_VARIANCE < clearly * by_column else None

    @cached_property
    def correlations(self) -> Floats:
        """Each column's with its own release."""
        squares = np.einsum("ij,ij->j", self._x, self._x) * np.einsum("ij,ij->j", self._y, self._y)
        return np.asarray(np.einsum("ij,ij->j", self._x, self._y) / np.sqrt(squares + 1e-300))

    @cached_property
    def _by_column(self) -> bool:
        return self._rows < ROWS_PER_COLUMN * self._width and self.mixing is None

    @cached_property
    def _full_forward(self) -> Floats:
        return _solve(self._x.T @ self._x, self._x.T @ self._y)

    def _forward(self) -> tuple[Floats, Floats]:
        """The coefficients that should predict new rows best, and errors of the size to expect.

        A released column is fitted on all columns where that lowers Akaike's final prediction
        error, and otherwise on its own original.
        """
        own = _shrunk(self.correlations, self._rows)
        errors, spare = self._y - self._x * own, self._rows - self._width
        if self._width < 2 or spare < 2:
            return own, errors
        full_errors = self._y - self._x @ self._full_forward
        full_errors *= np.sqrt((self._rows + self._width) / spare)
        mixed = np.square(full_errors).sum(axis=0) < np.square(errors).sum(axis=0)
        if not mixed.any() or (self._by_column and spare < self._width):
            return own, errors
        forward = np.where(mixed, self._full_forward, np.diag(own))
        return forward, np.where(mixed, full_errors, errors)

    @cached_property
    def _backward(self) -> Floats:
        if self._by_column:
            return _shrunk(self.correlations, self._rows)
        if self._width**2 <= 4 * self._rows or self.mixing is not None:
            return _solve(self._y.T @ self._y, self._y.T @ self._x)
        # A free fit has too many coefficients, so each column's noise is taken to be its own.
        signal = self._x * self.correlations
        noise = self._y - signal
        return _solve(signal.T @ signal + noise.T @ noise, signal.T @ self._x)


def _decorrelating(errors: Floats) -> Floats | None:
    """What makes errors of variance 1 independent, or None if chance explains their correlations.

    These are shrunk by the share that chance explains (Schäfer and Strimmer, "A Shrinkage Approach
    to Large-Scale Covariance Matrix Estimation").
    """
    rows, width = errors.shape
    if not 1 < width < rows:
        return None
    unit = errors / np.sqrt(np.maximum(np.square(errors).sum(axis=0), rows * _MIN_VARIANCE))
    correlations = unit.T @ unit
    np.fill_diagonal(correlations, 0)
    chance, seen = width * (width - 1) / rows, np.square(correlations).sum()
    if seen <= chance:
        return None
    variances, axes = np.linalg.eigh((1 - chance / seen) * correlations + np.eye(width))
    return np.asarray(axes / np.sqrt(variances))


def times(left: Floats, right: Floats) -> Floats:
    """A matrix product, where `right` may be just a diagonal."""
    return left * right if right.ndim == 1 else left @ right


def _solve(gram: Floats, products: Floats) -> Floats:
    return np.asarray(np.linalg.pinv(gram, rtol=1e-13, hermitian=True) @ products)


def _shrunk(correlations: Floats, rows: int) -> Floats:
    """Pull the weak correlations together, by the share of their scatter that chance explains.

    It is James and Stein's estimator, on Fisher's z. A nearly exact column is left alone.
    """
    weak = (np.abs(correlations) < 0.9) & (correlations != 0)
    if rows < 4 or not weak.any():
        return correlations
    scores = np.arctanh(correlations[weak])
    kept = max(0.0, 1 - 1 / ((rows - 3) * scores.var() + 1e-300))
    pulled = correlations.copy()
    pulled[weak] = np.tanh(scores.mean() + kept * (scores - scores.mean()))
    return pulled
