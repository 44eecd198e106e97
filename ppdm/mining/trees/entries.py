"""The training rows, and the sorted form in which the grower reads them.

An entry is one cell in 64 bits: its rank in its column (a category's code), its row's class and
its row's position in its node. A scan then reads one array from end to end. Ranks also keep apart
every two numbers that differ, in half the bits of a float64.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from ppdm.common.basics.errors import InputError
from ppdm.common.basics.threads import cores, on_all_cores
from ppdm.common.data.table import Categories, Codes, Column, Flags, Floats, Positions, Rows, Table

Entries: TypeAlias = NDArray[np.int64]

CLASS_SHIFT = 26
RANK_SHIFT = 37
POSITION_MASK = (1 << CLASS_SHIFT) - 1
CLASS_MASK = (1 << RANK_SHIFT - CLASS_SHIFT) - 1
MISSING_RANK = (1 << 63 - RANK_SHIFT) - 1
"""The highest rank, so that missing values sort last."""

_GREATEST = np.iinfo(np.int64).max
_CELLS_WORTH_THREADS = 200_000


@dataclass(frozen=True, eq=False)
class TrainingRows:
    """What a tree learns from. A row weighs its class's weight, times its own if it has one."""

    features: Table
    labels: Codes
    class_weights: Floats
    row_weights: Floats | None = None

    def __post_init__(self) -> None:
        if self.classes > CLASS_MASK + 1:
            raise InputError(
                f"The label has {self.classes:,} classes, and a tree takes at most "
                f"{CLASS_MASK + 1:,}. Group them, or choose another label."
            )
        if self.rows >= MISSING_RANK:
            raise InputError(f"A tree takes fewer than {MISSING_RANK:,} rows. Train on a sample.")

    @property
    def rows(self) -> int:
        return len(self.labels)

    @property
    def classes(self) -> int:
        return len(self.class_weights)

    @cached_property
    def columns(self) -> list[Column]:
        return list(self.features.values())

    @cached_property
    def categories(self) -> Positions:
        """How many names each column has: 0 for numbers."""
        counts = [max(1, len(c.names)) if isinstance(c, Categories) else 0 for c in self.columns]
        return np.array(counts, np.intp)

    @cached_property
    def has_missing(self) -> Flags:
        return np.array([column.missing.any() for column in self.columns], bool)

    def weights(self) -> Floats:
        by_class = self.class_weights[self.labels]
        return by_class if self.row_weights is None else by_class * self.row_weights

    def class_totals(self) -> Floats:
        return np.asarray(np.bincount(self.labels, self.weights(), self.classes), np.float64)

    def take(self, rows: Rows) -> TrainingRows:
        weights = None if self.row_weights is None else self.row_weights[rows]
        return TrainingRows(
            self.features.take(rows), self.labels[rows], self.class_weights, weights
        )


def presort(sample: TrainingRows, only: Positions | None = None) -> Entries:
    """One line of entries for each column, in rising order. Unwritten ones take no memory."""
    entries = np.empty((len(sample.columns), sample.rows), np.int64)
    unranked = sample.labels.astype(np.int64) << CLASS_SHIFT | np.arange(sample.rows)

    def sort(columns: Positions) -> None:
        for index in columns:
            column = sample.columns[index]
            if isinstance(column, Categories):
                _sort_categories(column.codes, unranked, entries[index])
            else:
                _sort_numbers(column.values, unranked, entries[index])

    in_parallel(sort, np.arange(len(entries)) if only is None else only, sample.rows)
    return entries


def in_parallel(work: Callable[[Positions], None], columns: Positions, rows: int) -> None:
    """Deal the columns among the cores, where there is enough work to pay for threads."""
    if len(columns) > 1 and len(columns) * rows >= _CELLS_WORTH_THREADS:
        hands = min(cores(), len(columns))
        on_all_cores(work, [columns[first::hands].copy() for first in range(hands)])
    elif len(columns):
        work(columns)


def cells_of(columns: Sequence[Column], rows: int) -> Floats:
    """One line of floats for each column, as a fitted tree reads them. NaN is a missing value."""
    cells = np.empty((len(columns), rows))
    for line, column in zip(cells, columns, strict=True):
        if isinstance(column, Categories):
            line[:] = column.codes
            line[column.missing] = np.nan
        else:
            line[:] = column.at(slice(None))
    return cells


def midpoints(lows: Floats, highs: Floats) -> Floats:
    return lows / 2 + highs / 2  # The sum itself could overflow.


def have_room(lows: Floats, highs: Floats) -> Flags:
    """Whether a threshold fits strictly between each pair. If not, the two rank as one value."""
    middles = midpoints(lows, highs)
    return (lows < middles) & (middles < highs)


def _sort_categories(codes: Codes, unranked: Entries, out: Entries) -> None:
    out[:] = codes & MISSING_RANK  # MISSING is all ones.
    out <<= RANK_SHIFT
    out |= unranked
    out.sort()


def _sort_numbers(values: Floats, unranked: Entries, out: Entries) -> None:
    """Sort integers that hold a number's leading bits above its row.

    With argsort in its place, a tree of 700,000 × 16 takes a sixth longer.
    """
    bits, missing = values.view(np.int64), np.isnan(values)
    row_bits, known = len(values).bit_length(), len(values) - np.count_nonzero(missing)
    row_mask = (1 << row_bits) - 1
    # Flipping a negative float's other bits makes it sort as a signed integer.
    np.right_shift(bits, 63, out=out)
    out &= _GREATEST
    out ^= bits
    out[missing] = _GREATEST
    out &= ~row_mask
    out |= unranked & POSITION_MASK
    out.sort()
    order = out & row_mask
    out >>= row_bits
    rises = np.diff(out[:known]) > 1
    _settle(values, order[:known], rises)
    out[:1] = 0
    np.cumsum(rises, out=out[1 : 1 + len(rises)])
    out[known:] = MISSING_RANK
    out <<= RANK_SHIFT
    out |= unranked[order]


def _settle(values: Floats, order: Positions, rises: Flags) -> None:
    """Mend the order and the rises wherever the leading bits left two neighbours in doubt."""
    if rises.all():
        return
    unsettled = np.flatnonzero(~(np.append(rises, True) & np.append(True, rises)))
    exact = values[order[unsettled]]
    if (exact[1:] < exact[:-1]).any():
        mended = np.argsort(exact, kind="stable")
        order[unsettled], exact = order[unsettled[mended]], exact[mended]
    steps = np.flatnonzero(exact[1:] != exact[:-1])
    rises[unsettled[steps]] = have_room(exact[steps], exact[steps + 1])
