"""Columns cut into a few bands, and how strongly a table of such bands ties two columns."""

import math
from collections.abc import Sequence
from decimal import ROUND_CEILING, Decimal
from itertools import pairwise

import numpy as np

from ppdm.common.data.table import Categories, Codes, Column, Floats, Positions

MIN_BAND = 5
"""A count about a smaller band would be a count about particular people."""


def band_ends(ordered: Floats, least: int, *, bands: int = 0, size: float = 0) -> list[int]:
    """How many people there are up to the end of each band: at most `bands`, or of `size` each.

    Equal values stay together, and no band has under `least` people. What a common value leaves
    over is shared out evenly again.
    """
    known, placed, ends = len(ordered), 0, list[int]()
    while placed < known:
        left = bands - len(ends) if bands else max(round((known - placed) / size), 1)
        share = (known - placed) / left if bands or size > least else least
        goal = placed + max(share, least)
        holders = holders_of(ordered, min(math.ceil(goal), known))
        before, end = holders.start, holders.stop
        # A value that fills a band by itself, such as the zeros of a mostly-zero column, gets one.
        stands_alone = len(holders) >= (size or share) or (bands and known - end < least)
        if before - placed >= least and (stands_alone or goal - before < end - goal):
            end = before
        placed = known if known - end < least or len(ends) + 1 == bands else end
        ends.append(placed)
    return ends


def quantile_cuts(values: Floats, bands: int, min_people: int) -> list[float]:
    """Round numbers between the bands. A value on a cut is in the band below it."""
    ordered = np.sort(values)
    ends = band_ends(ordered, min_people, bands=bands)[:-1]
    return [roundest(ordered.item(end - 1), ordered.item(end)) for end in ends]


def interval_names(cuts: Sequence[str]) -> list[str]:
    """The outer bands are open, so neither the least nor the greatest value shows."""
    if not cuts:
        return ["any value"]
    inner = [f"over {low} to {high}" for low, high in pairwise(cuts)]
    return [f"up to {cuts[0]}", *inner, f"over {cuts[-1]}"]


def holders_of(ordered: Floats, rank: int) -> range:
    """The places of all who have the value of this rank, counted from 1."""
    value = ordered[rank - 1]
    return range(ordered.searchsorted(value), ordered.searchsorted(value, side="right"))


def roundest(low: float, above: float) -> float:
    """The number of fewest digits from `low` up to, but not including, `above`."""
    exact = Decimal(repr(low))
    for power in range(max(exact.adjusted(), Decimal(repr(above)).adjusted()) + 1, -400, -1):
        rounded = float(exact.scaleb(-power).to_integral_value(ROUND_CEILING).scaleb(power))
        if rounded < above:
            return rounded + 0.0
    return low


def bands_of(column: Column, most: int) -> Codes:
    """Each cell's band, from 0 to under `most`. Missing values get one where there is room."""
    if isinstance(column, Categories):
        counts = np.bincount(column.codes + 1)
        rank = np.argsort(np.argsort(-counts, kind="stable"))
        bands = np.where(counts < MIN_BAND, most - 1, np.minimum(rank, most - 1))[column.codes + 1]
    else:
        known = column.ordered()
        missing = len(column) - len(known)
        # With two bands only, the values keep both unless they are the smaller part.
        is_apart = missing >= MIN_BAND and (most > 2 or missing > len(known))
        bands = np.searchsorted(quantile_cuts(known, most - is_apart, MIN_BAND), column.values)
        bands[column.missing] = most - 1 if is_apart else 0
    sizes = np.bincount(bands, minlength=most)
    return np.where(sizes[bands] < MIN_BAND, sizes.argmax(), bands).astype(np.int32)


def cross_table(first: Codes, second: Codes, shape: tuple[int, int]) -> Positions:
    cells = first.astype(np.intp) * shape[1] + second
    return np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)


def class_correlations(table: Positions) -> Floats:
    """From a table of bands by class: each class's correlation with the bands, less chance's."""
    table = table[table.any(axis=1)]
    people, sizes = table.sum(), table.sum(axis=1, keepdims=True)
    if len(table) < 2:
        return np.zeros(table.shape[1])
    shares = table.sum(axis=0) / people
    between = (sizes * (table / sizes - shares) ** 2).sum(axis=0) / people
    is_common = np.minimum(table.sum(axis=0), people - table.sum(axis=0)) >= MIN_BAND
    squared = np.divide(between, shares * (1 - shares), out=np.zeros(len(shares)), where=is_common)
    freedom = len(table) - 1
    return _beyond(squared, (freedom + np.sqrt(2 * freedom)) / people)


def maximal_correlation(table: Positions) -> float:
    """The highest correlation that any scores for the two columns' bands reach, less chance's."""
    table = table[np.ix_(table.any(axis=1), table.any(axis=0))]
    if min(table.shape) < 2:
        return 0.0
    expected = np.outer(table.sum(axis=1), table.sum(axis=0))
    second_largest = np.linalg.svd(table / np.sqrt(expected), compute_uv=False)[1]
    chance = (sum(table.shape) - 3) / table.sum()
    return float(_beyond(second_largest**2, chance))


def _beyond(squared: Floats, chance: float) -> Floats:
    """Rounded, as a figure in full could be worked back into its table."""
    excess = np.clip((squared - chance) / max(1 - chance, 1e-9), 0, 1)
    return np.asarray(np.round(np.sqrt(excess), 3), np.float64)
