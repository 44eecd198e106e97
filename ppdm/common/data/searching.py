"""A binary search of a short list for each cell of a long column."""

import numpy as np

from ppdm.common.basics.kernels import kernel
from ppdm.common.data.table import Floats, Positions


@kernel
def places_among(cuts: Floats, values: Floats) -> Positions:
    """np.searchsorted without a branch to mispredict, which makes it several times faster."""
    places = np.zeros(len(values), np.intp)
    for i in range(len(values) if len(cuts) else 0):
        value, low, size = values[i], 0, len(cuts)
        while size > 1:
            half = size >> 1
            low += half * (not value <= cuts[low + half - 1])  # NaN sorts last.
            size -= half
        places[i] = low + (not value <= cuts[low])
    return places
