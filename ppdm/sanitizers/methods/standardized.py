"""Numeric columns as one matrix, for the methods that work on their covariances."""

from collections.abc import Collection

import numpy as np

from ppdm.common.data.table import Floats, Numbers
from ppdm.measures.moments import deviation


def standardized(columns: Collection[Numbers]) -> Floats:
    """A row for each column, with mean 0 and deviation 1. NaNs and constant columns are 0."""
    matrix = np.zeros((len(columns), max(map(len, columns), default=0)))
    for row, column in zip(matrix, columns, strict=True):
        if (scale := deviation(column.values)) > 0:
            np.divide(
                column.values - np.nanmean(column.values), scale, out=row, where=~column.missing
            )
    return matrix
