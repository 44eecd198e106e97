"""Multiply each number by a random factor around 1, so that large values move the most.

Herranz, Matwin, Nin and Torra, "Classifying Data from Protected Statistical Datasets", 2.2.1. It
does not protect a zero or a missing value, and values near zero hardly move.

The paper states no distribution. This one is scaled so that `strength` means the same for all
noise.
"""

from collections.abc import Mapping

import numpy as np
from numpy.random import Generator

from ppdm.common.data.table import Numbers
from ppdm.measures.moments import deviation
from ppdm.sanitizers.channels import Channel
from ppdm.sanitizers.methods.additive_noise import Noise


class MultiplicativeNoise(Noise):
    def noisy_numbers(
        self, numbers: Mapping[str, Numbers], strengths: Mapping[str, float], rng: Generator
    ) -> dict[str, Numbers]:
        noisy = {}
        for name, column in numbers.items():
            factors = 1 + strengths[name] * _relative_deviation(column) * self.draws(
                len(column), rng
            )
            noisy[name] = column.with_values(column.values * factors)
        return noisy

    def number_channels(
        self, numbers: Mapping[str, Numbers], strengths: Mapping[str, float]
    ) -> dict[str, list[Channel]]:
        return {
            name: self.shifted(
                column, strengths[name] * _relative_deviation(column) * np.abs(column.values)
            )
            for name, column in numbers.items()
        }


def _relative_deviation(column: Numbers) -> float:
    """The factor's deviation at which the column as a whole moves by one of its own."""
    sigma = deviation(column.values)
    return float(sigma / np.hypot(sigma, np.nanmean(column.values))) if sigma else 0.0
