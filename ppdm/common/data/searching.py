"""A binary search of a short list for each cell of a column."""

from collections.abc import Callable
from functools import cache

import numpy as np

from ppdm.common.data.table import Floats, Positions

LONG_COLUMN = 50_000
_BLOCK = 1024


def places_among(cuts: Floats, values: Floats) -> Positions:
    """As np.searchsorted, and seven times faster on a long column."""
    if np.ndim(values) != 1 or len(values) < LONG_COLUMN:
        return np.searchsorted(cuts, values)
    return _compiled_search()(cuts, values)


@cache
def _compiled_search() -> Callable[[Floats, Floats], Positions]:
    from ppdm.common.basics.kernels import kernel  # Here, as numba is slow to import.

    return kernel(_search)


def _search(cuts: Floats, values: Floats) -> Positions:
    """A block of cells takes each halving together, so that there is no branch to mispredict."""
    places = np.zeros(len(values), np.uintp)
    for start in range(0, len(values), _BLOCK):
        block, lows = values[start : start + _BLOCK], places[start : start + _BLOCK]
        size = len(cuts)
        while size:
            half = max(size >> 1, 1)
            middles, step = cuts[half - 1 :], np.uintp(half)
            for i in range(len(block)):
                lows[i] += step * np.uintp(not block[i] <= middles[lows[i]])  # NaN sorts last.
            size -= half
    return places.view(np.intp)
