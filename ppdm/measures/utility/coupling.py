"""Estimate which values got which prediction, from counts by band.

A label holder learns how many people of each band got each prediction, but not who. Within a band,
higher values tend to get higher predictions. That tendency is measured between the bands, as
Goodman's uniform association on normal scores, and taken to hold inside them too.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtri

from ppdm.common.data.table import Floats, Positions

_MAX_ASSOCIATION = 20.0
_HALVINGS, _SCALINGS = 10, 100


def coupling(people: Positions, predicted: Floats, by_band: Sequence[Floats]) -> Floats:
    """For each group and each value, band after band, the chance that the value is the group's.

    `people` has a row for each group, and a column for each band.
    """
    sizes, values = people.sum(axis=1), np.concatenate(by_band)
    band_of = np.repeat(np.arange(len(by_band)), people.sum(axis=0))
    of_groups, of_values = _normal_scores(predicted, sizes), _normal_scores(values)
    of_bands = np.bincount(band_of, of_values, len(by_band)) / np.maximum(people.sum(axis=0), 1)
    observed, products = of_groups @ people @ of_bands, np.outer(of_groups, of_values)
    low, high = 0.0, _MAX_ASSOCIATION
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        fitted = of_groups @ _scaled(np.exp(middle * products), sizes) @ of_bands[band_of]
        low, high = (middle, high) if fitted < observed else (low, middle)
    return np.hstack(
        [
            _scaled(np.exp(low * products[:, band_of == band]), people[:, band])
            for band in np.unique(band_of)
        ]
    )


def _normal_scores(values: Floats, sizes: Positions | None = None) -> Floats:
    """Of mid-ranks, so that equal values have one score."""
    _, place = np.unique(values, return_inverse=True)
    counts = np.bincount(place, sizes)
    return np.asarray(ndtri((np.cumsum(counts) - counts / 2) / counts.sum())[place])


def _scaled(weights: Floats, sizes: Positions) -> Floats:
    """So that each row adds up to its size, and each column to 1."""
    by_column = np.ones(weights.shape[1])
    for _ in range(_SCALINGS):
        by_row = sizes / (weights @ by_column)
        by_column = 1 / (by_row @ weights)
    return np.asarray(by_row[:, None] * weights * by_column)
