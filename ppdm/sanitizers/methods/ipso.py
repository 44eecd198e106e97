"""IPSO: synthetic numbers with exactly the original's means and covariances.

Herranz, Matwin, Nin and Torra, "Classifying Data from Protected Statistical Datasets", 2.2.4. It
does not protect a column that its neighbours predict well, and keeps nothing that is not linear.

The paper leaves the first g columns as they are; here they are drawn too, from the last block. If g
covers all columns, they depend on the label alone. Each draw has a little independent noise, or a
column that others determine would come back unchanged. With missing cells, means and variances are
exact and covariances shrink.
"""

import numpy as np
from numpy.random import Generator
from pydantic import Field

from ppdm.common.basics.errors import InputError
from ppdm.common.data.dataset import Dataset
from ppdm.common.data.table import Column, Floats, Numbers, Positions
from ppdm.measures.moments import deviation
from ppdm.sanitizers.base import Perturbed, Sanitizer
from ppdm.sanitizers.methods.replacement import redraw
from ppdm.sanitizers.methods.standardized import standardized

_CATEGORY_STRENGTH = 1.0
_SMALLEST_CLASS = 5
_MIN_NOISE = 0.1
"""In deviations. Without it, a column that the others determine would come back as it was."""


class Ipso(Sanitizer):
    g: int = Field(2, ge=1)
    """Each g columns are drawn from a regression on the g before them; the first on the last."""

    def perturb(self, dataset: Dataset, rng: Generator) -> Perturbed:
        if dataset.rows < _SMALLEST_CLASS:
            raise InputError(
                f"ipso needs at least {_SMALLEST_CLASS} rows to fit its model, and the table has "
                f"{dataset.rows}. Use more rows or another method."
            )
        table = dataset.features
        changed: dict[str, Column] = {
            name: redraw(column, _CATEGORY_STRENGTH, rng)
            for name, column in table.categories.items()
        }
        if varying := {n: c for n, c in table.numbers.items() if deviation(c.values) > 0}:
            scores = self._synthetic(standardized(varying.values()), _classes(dataset), rng)
            for values, (name, column) in zip(scores, varying.items(), strict=True):
                changed[name] = _in_units_of(column, values)
        return Perturbed(table.updated(changed))

    def _synthetic(self, scores: Floats, classes: Positions, rng: Generator) -> Floats:
        """Rows are columns of the table. The class means are taken out, and put back at the end."""
        class_means = _centre(scores, classes)
        candidate = self._draft(scores, rng)
        _centre(candidate, classes)
        synthetic = _matching(candidate, scores) @ candidate
        for values, means in zip(synthetic, class_means, strict=True):
            values += means[classes]
        return synthetic

    def _draft(self, scores: Floats, rng: Generator) -> Floats:
        blocks = [slice(start, start + self.g) for start in range(0, len(scores), self.g)]
        candidate = np.empty_like(scores)
        for block, before in zip(blocks, [blocks[-1], *blocks], strict=False):
            own, fitted = scores[block], np.zeros_like(scores[block])
            if before != block:
                given = scores[before]
                fitted = own @ given.T @ np.linalg.pinv(given @ given.T, hermitian=True) @ given
            residuals = own - fitted
            covariance = residuals @ residuals.T / scores.shape[1]
            root = np.linalg.cholesky(covariance + _MIN_NOISE**2 * np.eye(len(own)))
            candidate[block] = fitted + root @ rng.standard_normal(own.shape)
        return candidate


def _classes(dataset: Dataset) -> Positions:
    """The label's classes. A small one would give its members away by its mean, so those merge."""
    if dataset.label is None:
        return np.zeros(dataset.rows, np.intp)
    classes = dataset.label.codes.astype(np.intp) + 1
    sizes = np.bincount(classes)
    small = sizes[classes] < _SMALLEST_CLASS
    classes[small] = len(sizes) if small.sum() >= _SMALLEST_CLASS else sizes.argmax()
    return classes


def _centre(matrix: Floats, classes: Positions) -> Floats:
    """Subtract each class's means in place, and return them."""
    sizes = np.maximum(np.bincount(classes), 1)
    means = np.array([np.bincount(classes, values) / sizes for values in matrix])
    for values, own_means in zip(matrix, means, strict=True):
        values -= own_means[classes]
    return means


def _matching(candidate: Floats, target: Floats) -> Floats:
    """The linear map that gives `draft` the covariances of `target` and moves it least.

    This is the orthogonal Procrustes problem, solved on matrices of columns × columns.
    """
    draft_axes, draft_lengths = _principal_axes(candidate)
    axes, lengths = _principal_axes(target)
    overlap = (axes * lengths).T @ (draft_axes * draft_lengths)
    left, _, right = np.linalg.svd(overlap, full_matrices=False)
    matching: Floats = (axes * lengths) @ left @ right @ (draft_axes / draft_lengths).T
    return matching


def _principal_axes(matrix: Floats) -> tuple[Floats, Floats]:
    squares, axes = np.linalg.eigh(matrix @ matrix.T)
    real = squares > 1e-13 * len(squares) * squares[-1]
    return axes[:, real], np.sqrt(squares[real])


def _in_units_of(column: Numbers, scores: Floats) -> Numbers:
    """Put the missing values back, and give the other cells the column's mean and deviation."""
    scores[column.missing] = np.nan
    scores -= np.nanmean(scores)
    scores *= deviation(column.values) / (deviation(scores) or 1.0)
    scores += np.nanmean(column.values)
    return column.with_values(scores)
