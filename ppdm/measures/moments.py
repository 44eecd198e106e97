"""A numeric column's basic figures, and the fixed samples that measures work on."""

from typing import NamedTuple

import numpy as np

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
    known = values[~np.isnan(values)]
    if not len(known):
        return Summary(0, 0.0, 0.0, 0.0, 0.0)
    lowest, highest, origin = float(known.min()), float(known.max()), float(known[0])
    with np.errstate(over="ignore", invalid="ignore"):
        known = known - origin  # So that a constant's variance is exactly 0.
        return Summary(
            len(known), origin + float(known.mean()), float(known.var()), lowest, highest
        )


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
