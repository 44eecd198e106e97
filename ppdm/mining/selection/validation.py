"""How well a set of columns predicts the label, judged on training rows alone.

One tree's score on a few hundred rows is too noisy to choose by. A small forest, scored on the rows
that each tree did not see, uses every row for both jobs and averages most of that noise away.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ppdm.common.basics.kernels import kernel
from ppdm.common.data.table import Categories, Codes, Column, Flags, Floats, Positions
from ppdm.measures.scores import macro_auc
from ppdm.mining.encoding import by_frequency
from ppdm.mining.examples import Examples

Bins = NDArray[np.uint8]

_BINS = 64
_MAX_ROWS = 6_000
_ROWS_TIMES_TREES = 100_000
_MIN_TREES, _MAX_TREES = 20, 150
_MAX_COLUMNS_TRIED = 48
_MAX_DEPTH = 24


@dataclass(frozen=True, eq=False)
class Trial:
    auc: float
    losses: Floats
    """Each row's Brier loss, from 0 to 1: a smooth stand-in for being wrong."""


class Validator:
    def __init__(self, examples: Examples) -> None:
        # AUC weighs the classes alike, so the rows of a rare one are too precious to thin out.
        sample = examples.sample(_MAX_ROWS, evenly=True)
        columns = sample.features.values()
        self.rows = sample.rows
        self._bins = np.array([_binned(column) for column in columns])
        self._is_category = np.array([isinstance(column, Categories) for column in columns])
        self._classes = by_frequency(sample.label)[1]
        # Near the size of a study's leaves. Smaller ones would learn repeated rows by heart.
        self._leaf = int(np.clip(self.rows // 30, 2, 6))
        trees = int(np.clip(_ROWS_TIMES_TREES // self.rows, _MIN_TREES, _MAX_TREES))
        # Every trial gets the same bags, so that trials differ by their columns alone.
        self._bags = np.random.default_rng(0).random((trees, self.rows)) < 0.6

    def trial(self, kept: Flags) -> Trial:
        bins, is_category = self._bins[kept], self._is_category[kept]
        tried = min(-(-len(bins) // 2), _MAX_COLUMNS_TRIED)
        # A faint prior settles any row that happens to be in every bag.
        votes = np.tile(np.bincount(self._classes) * 1e-9, (self.rows, 1))
        for seed, bag in enumerate(self._bags):
            draws = np.random.default_rng(seed).integers(len(bins), size=self.rows)
            _vote(bins, is_category, self._classes, bag, draws, tried, self._leaf, votes)
        votes /= votes.sum(axis=1, keepdims=True)
        auc = macro_auc(self._classes, votes) or 0.0
        votes[np.arange(self.rows), self._classes] -= 1
        return Trial(auc, np.square(votes).sum(axis=1) / 2)


def _binned(column: Column) -> Bins:
    """Bin 0 is the gap. Rare categories share the last bin."""
    if isinstance(column, Categories):
        return np.minimum(by_frequency(column)[1] + 1, _BINS - 1).astype(np.uint8)
    known = np.sort(column.values[~column.missing])
    edges = np.unique(known)
    if len(edges) >= _BINS:
        # Steps through the distinct values too, or a column of mostly zeros gets almost no bins.
        steps = np.linspace(0, 1, _BINS // 2 - 1, endpoint=False)
        edges = np.union1d(
            *(values[(steps * len(values)).astype(int)] for values in (known, edges))
        )
    return np.where(column.missing, 0, np.searchsorted(edges, column.values) + 1).astype(np.uint8)


@kernel
def _vote(
    bins: Bins,
    is_category: Flags,
    classes: Codes,
    bag: Flags,
    draws: Positions,
    tried: int,
    leaf: int,
    votes: Floats,
) -> None:
    """Grow a Gini tree on the bag, and add its leaves' class shares to the other rows' votes."""
    rows = np.empty(len(bag), np.intp)
    for row in range(len(bag)):
        rows[row] = row
    inside = np.empty(len(bag), np.intp)
    totals = np.empty(votes.shape[1], np.intp)
    counts = np.empty((len(totals) + 3, _BINS), np.intp)
    pending, drawn = [(0, len(bag), 0)], 0
    while pending:
        start, end, depth = pending.pop()
        size = 0
        for code in range(len(totals)):
            totals[code] = 0
        for row in rows[start:end]:
            if bag[row]:
                inside[size] = row
                totals[classes[row]] += 1
                size += 1
        best, best_column, best_bin = 1e-9, -1, 0
        if size >= 2 * leaf and totals[classes[inside[0]]] < size and depth < _MAX_DEPTH:
            for _ in range(tried):
                column = draws[drawn % len(draws)]
                drawn += 1
                gain, at = _best_split(
                    bins[column], is_category[column], classes, inside[:size], totals, leaf, counts
                )
                if gain > best:
                    best, best_column, best_bin = gain, column, at
        if best_column < 0:
            for row in rows[start:end]:
                if not bag[row]:
                    for code in range(len(totals)):
                        votes[row, code] += totals[code] / max(size, 1)
            continue
        middle, lowest = start, best_bin if is_category[best_column] else 0
        for position in range(start, end):
            if lowest <= bins[best_column, rows[position]] <= best_bin:
                rows[middle], rows[position] = rows[position], rows[middle]
                middle += 1
        pending.append((start, middle, depth + 1))
        pending.append((middle, end, depth + 1))


@kernel
def _best_split(
    bins: Bins,
    is_category: bool,
    classes: Codes,
    rows: Positions,
    totals: Positions,
    leaf: int,
    counts: Positions,
) -> tuple[float, int]:
    """The best Gini gain and its bin: that bin alone for a category, else all bins up to it.

    `counts` is scratch space, with a line for each class and three more.
    """
    sizes, left_squares, right_squares = counts[-1], counts[-2], counts[-3]
    # Most nodes hold few of the classes, so the others are skipped.
    for code in range(len(counts)):
        if code >= len(totals) or totals[code]:
            for at in range(_BINS):
                counts[code, at] = 0
    for row in rows:
        counts[classes[row], bins[row]] += 1
    whole = 0.0
    for code in range(len(totals)):
        total, left = totals[code], 0
        whole += total * total / len(rows)
        for at in range(_BINS if total else 0):
            left = counts[code, at] + (0 if is_category else left)
            sizes[at] += left
            left_squares[at] += left * left
            right_squares[at] += (total - left) * (total - left)
    best, best_bin, previous = 0.0, 0, 0
    for at in range(_BINS):
        size = sizes[at]
        if leaf <= size <= len(rows) - leaf and (is_category or size > previous):
            gain = left_squares[at] / size + right_squares[at] / (len(rows) - size) - whole
            if gain > best:
                best, best_bin = gain, at
        previous = size
    return best, best_bin
