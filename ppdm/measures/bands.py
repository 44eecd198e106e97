"""Columns cut into a few bands, and how strongly a table of such bands ties two columns."""

import numpy as np

from ppdm.common.data.table import Categories, Codes, Column, Floats, Positions

MIN_BAND = 5
"""A count about a smaller band would be a count about particular people."""


def bands_of(column: Column, most: int) -> Codes:
    """Each cell's band, from 0 to under `most`. Missing values get one where there is room."""
    if isinstance(column, Categories):
        counts = np.bincount(column.codes + 1)
        rank = np.argsort(np.argsort(-counts, kind="stable"))
        bands = np.where(counts < MIN_BAND, most - 1, np.minimum(rank, most - 1))[column.codes + 1]
    else:
        known = np.sort(column.values[~column.missing])
        missing = len(column) - len(known)
        # With two bands only, the values keep both unless they are the smaller part.
        is_apart = missing >= MIN_BAND and (most > 2 or missing > len(known))
        bands = np.searchsorted(_upper_ends(known, most - is_apart), column.values)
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


def _upper_ends(ordered: Floats, bands: int) -> list[float]:
    """Of all bands but the last. What a common value leaves over is shared out evenly again."""
    ends: list[float] = []
    start = 0
    for left in range(bands, 1, -1):
        if start == len(ordered) or ordered[start] == ordered[-1]:
            break
        goal = start + -(-(len(ordered) - start) // left)
        below, through = (np.searchsorted(ordered, ordered[goal - 1], s) for s in ("left", "right"))
        is_nearer_below = through == len(ordered) or goal - below < through - goal
        start = int(below if below > start and is_nearer_below else through)
        ends.append(float(ordered[start - 1]))
    return ends
