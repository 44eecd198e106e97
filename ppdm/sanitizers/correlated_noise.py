"""Noise with the table's own correlations, so that the release keeps them.

Herranz, Matwin, Nin and Torra, "Classifying Data from Protected Statistical Datasets", 2.2.1. It
does not hide an exact relation between columns, a far outlier or a gap.
"""

from collections.abc import Collection, Mapping

import numpy as np
from numpy.random import Generator

from ppdm.common.data.table import Floats, Numbers
from ppdm.measures.moments import deviation
from ppdm.sanitizers.additive_noise import Noise
from ppdm.sanitizers.standardized import standardized


class CorrelatedNoise(Noise):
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


def _mixing_matrix(columns: Collection[Numbers]) -> Floats:
    """Turns independent noise of variance 1 into noise of variance 1 with these correlations."""
    scores = standardized(columns)
    known = np.array([~column.missing for column in columns], np.float32)
    correlations = scores @ scores.T / np.maximum(known @ known.T, 1)
    # Pairs with different gaps can give correlations that no table has. Take the nearest that do.
    variances, axes = np.linalg.eigh(correlations)
    root = axes * np.sqrt(np.maximum(variances, 0)) @ axes.T
    lengths = np.linalg.norm(root, axis=1, keepdims=True)
    mixing: Floats = root / np.where(lengths > 0, lengths, 1)
    return mixing
