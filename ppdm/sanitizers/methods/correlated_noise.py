"""Noise with the table's own correlations, so that the release keeps them.

Herranz, Matwin, Nin and Torra, "Classifying Data from Protected Statistical Datasets", 2.2.1. It
does not hide an exact relation between columns, a far outlier or a missing value.

With missing cells, each covariance comes from the rows that have both values.
"""

from collections.abc import Collection, Mapping
from typing import ClassVar

import numpy as np
from numpy.random import Generator

from ppdm.common.data.table import Floats, Numbers
from ppdm.measures.moments import deviation
from ppdm.sanitizers.channels import Channel, Shifted, exact, exact_numbers
from ppdm.sanitizers.methods.additive_noise import Noise
from ppdm.sanitizers.methods.standardized import standardized

_RIDGE = 1e-6
_FILLING_ROUNDS = 10


class CorrelatedNoise(Noise):
    independent_columns: ClassVar[bool] = False

    def noisy_numbers(
        self, numbers: Mapping[str, Numbers], strengths: Mapping[str, float], rng: Generator
    ) -> dict[str, Numbers]:
        if not numbers:
            return {}
        rows = len(next(iter(numbers.values())))
        noise = _mixing_matrix(numbers.values()) @ self.draws((len(numbers), rows), rng)
        for values, (name, column) in zip(noise, numbers.items(), strict=True):
            values *= strengths[name] * deviation(column.values)
            values += column.values
        return {name: numbers[name].with_values(noise[i]) for i, name in enumerate(numbers)}

    def number_channels(
        self, numbers: Mapping[str, Numbers], strengths: Mapping[str, float]
    ) -> dict[str, list[Channel]]:
        """Undo the mixing, and the noise is independent again.

        That takes a noisy value for every cell, so the attacker is also given the noise that a
        missing cell would have had. It can only raise the bound.
        """
        if not numbers:
            return {}
        columns = list(numbers.values())
        scales = np.array([strengths[name] for name in numbers])
        moves = (scales > 0) & np.array([deviation(column.values) > 0 for column in columns])
        scores = standardized(columns) / np.where(moves, scales, np.inf)[:, None]
        unmixing = np.linalg.inv(_mixing_matrix(columns) + _RIDGE * np.eye(len(columns)))
        _fill(scores, columns, unmixing.T @ unmixing)
        ones = np.ones(scores.shape[1])
        return {
            name: [
                exact(column.missing) if moved else exact_numbers(column.values),
                Shifted(unmixed, ones, self.distribution),
            ]
            for (name, column), moved, unmixed in zip(
                numbers.items(), moves, unmixing @ scores, strict=True
            )
        }


def _fill(scores: Floats, columns: Collection[Numbers], precision: Floats) -> None:
    """Any value in a missing cell keeps the bound true. Its expected one keeps it tight."""
    missing = [np.flatnonzero(column.missing) for column in columns]
    for _ in range(_FILLING_ROUNDS):
        for i, rows in enumerate(missing):
            scores[i, rows] -= precision[i] @ scores[:, rows] / precision[i, i]


def _mixing_matrix(columns: Collection[Numbers]) -> Floats:
    """Turns independent noise of variance 1 into noise of variance 1 with these correlations."""
    scores = standardized(columns)
    known = np.array([~column.missing for column in columns], np.float32)
    correlations = scores @ scores.T / np.maximum(known @ known.T, 1)
    # Missing values can give pairwise correlations that no table has. Take the nearest that do.
    variances, axes = np.linalg.eigh(correlations)
    root = axes * np.sqrt(np.maximum(variances, 0)) @ axes.T
    lengths = np.linalg.norm(root, axis=1, keepdims=True)
    mixing: Floats = root / np.where(lengths > 0, lengths, 1)
    return mixing
