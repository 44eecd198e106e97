"""A numeric column's basic figures in one pass, and the fixed samples that measures work on."""

from typing import NamedTuple

import numpy as np

from ppdm.common.basics.kernels import kernel
from ppdm.common.data.packing import PackedNumbers
from ppdm.common.data.table import Floats, Numbers, Positions


class Summary(NamedTuple):
    """Of the cells that are not missing. All 0 where there are none."""

    known: int
    mean: float
    variance: float
    lowest: float
    highest: float


def summarise(values: Floats) -> Summary:
    # Read-only for every caller, so that the kernel is compiled for one signature.
    view = np.ascontiguousarray(values, np.float64).view()
    view.flags.writeable = False
    return Summary(*_summarise(view))


def summarise_column(column: Numbers) -> Summary:
    """Levels need not be unpacked for it."""
    if not isinstance(column, PackedNumbers) or not column.counts.any():
        return summarise(column.values)
    levels, counts = column.levels[column.counts > 0], column.counts[column.counts > 0]
    mean = levels[0] + np.average(levels - levels[0], weights=counts)
    variance = np.average((levels - mean) ** 2, weights=counts)
    return Summary(int(counts.sum()), *map(float, (mean, variance, levels.min(), levels.max())))


def deviation(values: Floats) -> float:
    """The population's standard deviation: exactly 0 for a constant or empty column."""
    return float(np.sqrt(summarise(values).variance))


def sample_rows(rows: int, most: int, stream: int = 0) -> Positions:
    """At most `most` rows, in order. The same arguments always give the same rows."""
    if rows <= most:
        return np.arange(rows)
    drawn = np.random.default_rng(stream).choice(rows, most, replace=False, shuffle=False)
    return np.sort(drawn)


@kernel
def _summarise(values: Floats) -> tuple[int, float, float, float, float]:
    known, origin, total, squares, lowest, highest = 0, 0.0, 0.0, 0.0, 0.0, 0.0
    for value in values:
        if np.isnan(value):
            continue
        if known == 0:
            # Sums about one of the values keep their precision where all are far from 0.
            origin = lowest = highest = value
        known += 1
        total += value - origin
        squares += (value - origin) ** 2
        lowest = value if value < lowest else lowest
        highest = value if value > highest else highest
    shift = total / max(known, 1)
    return known, origin + shift, max(squares / max(known, 1) - shift**2, 0.0), lowest, highest
