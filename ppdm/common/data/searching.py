"""A search of a short list for each cell of a column."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ppdm.common.data.table import Floats

LONG_COLUMN = 50_000
_BUCKETS = 2**14


def places_among(cuts: Floats, values: Floats) -> NDArray[Any]:
    """As np.searchsorted, and many times faster on a long column, whose places are narrow."""
    is_long = np.ndim(values) == 1 and len(values) >= LONG_COLUMN
    if not is_long or not 0 < len(cuts) <= np.iinfo(np.int16).max:
        return np.searchsorted(cuts, values)
    with np.errstate(all="ignore"):
        scale = _BUCKETS / (np.float64(cuts[-1]) - cuts[0])
        scale = scale if 0 < scale < np.inf else np.float64(1)
        buckets = np.fmin((cuts - cuts[0]) * scale, _BUCKETS).astype(np.intp)
    guide = np.bincount(buckets + 1, minlength=_BUCKETS + 2).cumsum().astype(np.uint16)
    places = np.empty(len(values), np.int16)
    _compiled_search()(cuts, scale, guide, values, places)
    return places


@cache
def _compiled_search() -> Callable[..., None]:
    from ppdm.common.basics.kernels import kernel  # Here, as numba is slow to import.

    return kernel(_search)


def _search(
    cuts: Floats, scale: float, guide: NDArray[Any], values: Floats, places: NDArray[Any]
) -> None:
    """`guide` has the first cut of each bucket of equal width. Most hold none, and need no search.

    Cuts and values find their bucket by the same arithmetic, so rounding cannot part them.
    """
    for i in range(len(values)):
        at = (values[i] - cuts[0]) * scale
        at = at if at < _BUCKETS else _BUCKETS  # NaN sorts last.
        bucket = int(at if at > 0 else 0)
        low, high = np.intp(guide[bucket]), np.intp(guide[bucket + 1])
        while low < high:
            middle = (low + high) >> 1
            if values[i] <= cuts[middle]:
                high = middle
            else:
                low = middle + 1
        places[i] = low
