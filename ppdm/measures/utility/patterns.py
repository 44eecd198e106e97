"""Which pairs of items go together in the original and in a release.

The three figures are Rathi and Rajavat's hiding failure, misses cost and artifactual patterns.
"""

from __future__ import annotations

from collections.abc import Collection
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ppdm.common.data.packing import PackedNumbers, unpacked
from ppdm.common.data.table import MISSING, Categories, Column, Flags, Floats, Numbers, Table
from ppdm.common.model.metrics import PatternMetrics

ROWS_PER_SUPPORT = 20
"""Support of at least 5%, in whole numbers so that a count on the line is not lost to rounding."""

Counts: TypeAlias = NDArray[np.int64]
Items: TypeAlias = NDArray[np.signedinteger[Any]]
Bits: TypeAlias = NDArray[np.uint64]


def items(original: Column, undisguised: Column) -> tuple[Items, Items]:
    """Each cell's item in both tables, under one numbering.

    -1 is no item: a missing value, or an item that under 5% of that table's rows hold.
    """
    if isinstance(original, Numbers) and isinstance(undisguised, Numbers):
        cuts = quartile_cuts(original)
        return _frequent(bins(original, cuts)), _frequent(bins(undisguised, cuts))
    if isinstance(original, Categories) and isinstance(undisguised, Categories):
        names = sorted({*_frequent_names(original), *_frequent_names(undisguised)})
        return _frequent(original.codes_in(names)), _frequent(undisguised.codes_in(names))
    raise TypeError("A column and its undisguised release must be of one kind.")


def quartile_cuts(column: Numbers) -> Floats:
    """Halfway from each quartile to the next distinct value. Fewer than three where they meet."""
    ordered = column.ordered()
    if not len(ordered):
        return np.zeros(0)
    quartiles = np.unique(ordered[(len(ordered) - 1) * np.arange(1, 4) // 4])
    quartiles = quartiles[quartiles < ordered[-1]]
    following = ordered[np.searchsorted(ordered, quartiles, side="right")]
    halfway = quartiles / 2 + following / 2
    return np.asarray(np.where(halfway < following, halfway, quartiles))


def bins(column: Numbers, cuts: Floats) -> Items:
    """How many cuts lie below each value, or -1 for a missing value."""
    if isinstance(column, PackedNumbers):
        return unpacked(column.cells, bins(Numbers(column.levels), cuts), MISSING, np.int8)
    found = -column.missing.view(np.int8)
    for cut in cuts:
        found += (column.values > cut).view(np.int8)
    return found


def patterns_in(counts: Counts) -> Flags:
    """Which pairs of items are patterns, from counts whose last row and column are "no item"."""
    margins = np.outer(counts.sum(axis=1)[:-1], counts.sum(axis=0)[:-1])
    return _are_patterns(counts[:-1, :-1], margins, counts.sum())


def tally_pair(original: Flags, released: Flags, *, sensitive: bool) -> Counts:
    """From what `patterns_in` found for one pair. `sensitive`: either column is marked."""
    tally = np.zeros((2, 2, 2), np.int64)
    kinds = 2 * original.ravel() + released.ravel()
    tally[int(sensitive)] = np.bincount(kinds, minlength=4).reshape(2, 2)
    tally[:, 0, 0] = 0
    return tally


def tally_table(original: Table, undisguised: Table, sensitive: Collection[str]) -> Counts:
    """A table's patterns, by whether they are sensitive, in the original, and in the release."""
    tally = np.zeros((2, 2, 2), np.int64)
    if not original:
        return tally
    columns = [_item_bits(original[name], undisguised[name]) for name in original]
    bits, sizes = np.concatenate(columns), [len(column) for column in columns]
    held = np.bitwise_count(bits).sum(axis=2, dtype=np.int64)
    marked = np.repeat([name in sensitive for name in original], sizes)
    for item, later in enumerate(np.repeat(np.cumsum(sizes), sizes)):
        both = np.bitwise_count(bits[item] & bits[later:]).sum(axis=2, dtype=np.int64)
        found = _are_patterns(both, held[item] * held[later:], original.rows)
        kinds = 4 * (marked[item] | marked[later:]) + 2 * found[:, 0] + found[:, 1]
        tally += np.bincount(kinds, minlength=8).reshape(tally.shape)
    tally[:, 0, 0] = 0  # Pairs of items that are no pattern at all.
    return tally


def pattern_metrics(
    original: Table, undisguised: Table, sensitive: Collection[str]
) -> PatternMetrics:
    """The metrics of one party's own columns. Both tables include the label."""
    any_sensitive = any(name in sensitive for name in original)
    return metrics_of_tally(tally_table(original, undisguised, sensitive), any_sensitive)


def metrics_of_tally(counts: Counts, any_sensitive: bool) -> PatternMetrics:
    everything = counts.sum(axis=0)
    plain, marked = counts if any_sensitive else (everything, everything)
    return PatternMetrics(
        hiding_failure=_share(marked[1, 1], marked[1].sum()),
        misses_cost=_share(plain[1, 0], plain[1].sum()),
        artifactual_patterns=_share(everything[0, 1], everything[:, 1].sum()),
        original_patterns=int(everything[1].sum()),
        released_patterns=int(everything[:, 1].sum()),
        sensitive_patterns=int(marked[1].sum()) if any_sensitive else None,
    )


def _share(part: int, whole: int) -> float | None:
    return int(part) / int(whole) if whole else None


def _frequent_names(column: Categories) -> list[str]:
    frequent = np.flatnonzero(column.counts() * ROWS_PER_SUPPORT >= max(len(column), 1))
    return [column.names[code] for code in frequent]


def _frequent(codes: Items) -> Items:
    for item in range(int(codes.max(initial=MISSING)) + 1):
        holders = codes == item
        if np.count_nonzero(holders) * ROWS_PER_SUPPORT < len(codes):
            codes[holders] = MISSING
    return codes


def _are_patterns(both: Counts, margins: Counts, rows: int) -> Flags:
    """From the rows that hold both items, and the product of those that hold each."""
    return (both > 0) & (both * ROWS_PER_SUPPORT >= rows) & (4 * both * rows >= 5 * margins)


def _item_bits(original: Column, undisguised: Column) -> Bits:
    """By item, table and word: a bit for each row, so that a pair is counted 64 rows at a time."""
    both = items(original, undisguised)
    count = max(int(codes.max(initial=MISSING)) for codes in both) + 1
    packed = np.zeros((count, 2, -(-len(original) // 64) * 8), np.uint8)
    for item, table in np.ndindex(count, 2):
        held = np.packbits(both[table] == item)
        packed[item, table, : len(held)] = held
    return packed.view(np.uint64)
