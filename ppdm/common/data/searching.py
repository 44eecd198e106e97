"""A binary search of a short list for each cell of a column."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ppdm.common.data.table import Floats

LONG_COLUMN = 50_000
_BLOCK = 1024


def places_among(cuts: Floats, values: Floats) -> NDArray[Any]:
    """As np.searchsorted, and seven times faster on a long column, whose places are narrow."""
    if np.ndim(values) != 1 or len(values) < LONG_COLUMN or len(cuts) > np.iinfo(np.int16).max:
        return np.searchsorted(cuts, values)
    places = np.empty(len(values), np.int16)
    _compiled_search()(cuts, values, np.empty(_BLOCK, np.uintp), places)
    return places


@cache
def _compiled_search() -> Callable[..., None]:
    from ppdm.common.basics.kernels import kernel  # Here, as numba is slow to import.

    return kernel(_search)


def _search(cuts: Floats, values: Floats, lows: NDArray[np.uintp], places: NDArray[Any]) -> None:
    """A block of cells takes each halving together, so that there is no branch to mispredict."""
    for start in range(0, len(values), _BLOCK):
        block, found = values[start : start + _BLOCK], places[start : start + _BLOCK]
        for i in range(len(block)):
            lows[i] = 0
        size = len(cuts)
        while size:
            half = max(size >> 1, 1)
            middles, step = cuts[half - 1 :], np.uintp(half)
            for i in range(len(block)):
                lows[i] += step * np.uintp(not block[i] <= middles[lows[i]])  # NaN sorts last.
            size -= half
        for i in range(len(block)):
            found[i] = lows[i]
