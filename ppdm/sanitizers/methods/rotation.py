"""Chen and Liu's random rotation, which keeps every distance between rows.

Herranz, Matwin, Nin and Torra, "Classifying Data from Protected Statistical Datasets", 4.5. It is
here for comparison and protects no number: a few known rows give the matrix away.

The paper does not define p. Here it is the least change of any column, and the search keeps the
matrix whose least changed column changes most.
"""

from typing import ClassVar

import numpy as np
from numpy.random import Generator
from pydantic import Field

from ppdm.common.basics.errors import InputError
from ppdm.common.data.dataset import Dataset
from ppdm.common.data.disguise import Disguise, NumberDisguise, Rotation
from ppdm.common.data.table import Floats, Numbers, Positions, Table
from ppdm.sanitizers.base import Perturbed, Sanitizer
from ppdm.sanitizers.methods.replacement import redraw

_CATEGORY_STRENGTH = 0.1
_TRIES = 50
_WIDEST_FULL_SEARCH = 300
"""A try costs the cube of the number of columns, so wider tables get fewer."""


class RandomRotation(Sanitizer):
    unsafe_to_publish: ClassVar[str | None] = "can be undone from the values that a party knows"

    p: float | None = Field(None, ge=0)
    """The least deviation of any column's change, on the scale from 0 to 1."""

    def perturb(self, dataset: Dataset, rng: Generator) -> Perturbed:
        table = dataset.features
        redrawn = {n: redraw(c, _CATEGORY_STRENGTH, rng) for n, c in table.categories.items()}
        return Perturbed(table.updated(redrawn))

    def disguise_for(self, perturbed: Table, rng: Generator) -> Disguise:
        numbers = {n: c for n, c in perturbed.numbers.items() if not c.missing.all()}
        if not numbers:
            return Disguise()
        disguises = {name: _to_unit_range(column) for name, column in numbers.items()}
        scaled = np.stack(
            [disguises[name].apply(column.values) for name, column in numbers.items()]
        )
        fill = np.nanmean(scaled, axis=1)
        scaled -= fill[:, None]
        np.nan_to_num(scaled, copy=False)
        matrix, reached = best_rotation(scaled @ scaled.T / perturbed.rows, rng)
        if self.p is not None and reached < self.p:
            raise InputError(
                f"p={self.p:g} cannot be met: under the best rotation found, the least changed "
                f"column moves by {reached:.3g}. Lower p, or leave it out."
            )
        rotation = Rotation(
            columns=tuple(numbers), matrix=tuple(map(tuple, matrix.tolist())), fill=tuple(fill)
        )
        return Disguise(numbers=disguises, rotation=rotation)


def best_rotation(covariance: Floats, rng: Generator) -> tuple[Floats, float]:
    """The random orthonormal matrix whose least changed column changes most, and by how much."""
    width = len(covariance)
    tries = max(1, round(_TRIES * min(1, _WIDEST_FULL_SEARCH / width) ** 3))
    best, best_change = np.eye(width), -1.0
    for _ in range(tries):
        matrix, triangle = np.linalg.qr(rng.standard_normal((width, width)))
        matrix *= np.sign(np.diag(triangle))  # Without this, QR favours some rotations.
        shared = covariance @ matrix
        # The variance of the change if rotated column j takes the place of column i.
        changes = np.diag(covariance)[:, None] + (matrix * shared).sum(axis=0) - 2 * shared
        order = _best_order(changes)
        if (change := changes[np.arange(width), order].min()) > best_change:
            best, best_change = matrix[:, order], change
    return best, float(np.sqrt(max(best_change, 0)))


def _best_order(changes: Floats) -> Positions:
    """Swap the least changed column with another for as long as both end up above it."""
    places = np.arange(len(changes))
    order = places.copy()
    while True:
        current = changes[places, order]
        weakest = current.argmin()
        swapped = np.minimum(changes[weakest, order], changes[places, order[weakest]])
        other = swapped.argmax()
        if not swapped[other] > current[weakest]:
            return order
        order[[weakest, other]] = order[[other, weakest]]


def _to_unit_range(column: Numbers) -> NumberDisguise:
    low, high = np.nanmin(column.values), np.nanmax(column.values)
    return NumberDisguise(low=low, span=high - low, is_date=column.is_date)
