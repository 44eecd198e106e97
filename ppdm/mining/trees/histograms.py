"""Cuts of a long table's packed columns, from each node's counts by level and class.

Such a column is never sorted or moved. Its counts go through the same scan as sorted entries do,
so the tree is the same. On 700,000 × 16 it grows in half the time, and a cell takes 1 byte, not 8.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ppdm.common.basics.kernels import kernel
from ppdm.common.data.packing import MISSING_BYTE, Bytes, PackedNumbers
from ppdm.common.data.table import Codes, Floats, Positions
from ppdm.mining.trees.cuts import Sides, best_cut
from ppdm.mining.trees.entries import (
    CLASS_SHIFT,
    MISSING_RANK,
    RANK_SHIFT,
    Entries,
    TrainingRows,
    have_room,
    in_parallel,
    midpoints,
)
from ppdm.mining.trees.growth import Growth, Records
from ppdm.mining.trees.level import Level, class_of

MIN_ROWS = 50_000
_BINS_PER_ROW = 16
"""With more for each row of the smallest node, empty bins cost more than sorting does."""
_BYTES = MISSING_BYTE + 1
_ROWS_AT_ONCE = 2**13


class _Room(NamedTuple):
    """Working space for one node."""

    counts: Codes
    """By column, byte and class."""
    entries: Entries
    """One column's bins that hold anyone, like the two below."""
    sizes: Positions
    weights: Floats


class Histograms:
    def __init__(self, sample: TrainingRows, packed: dict[int, PackedNumbers]) -> None:
        self.columns, self._classes = np.array(list(packed), np.intp), sample.classes
        self._packed = packed
        self._by_row = np.empty((sample.rows, len(packed)), np.uint8)
        for start in range(0, sample.rows, _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            np.stack([each.cells[rows] for each in packed.values()], 1, out=self._by_row[rows])
        self._beside: Positions = np.empty(0, np.intp)
        """By column and node of the last search, the levels on either side of its best cut."""

    @classmethod
    def of(cls, sample: TrainingRows, growth: Growth) -> Histograms | None:
        """None where they would not pay. All rows of a class must weigh the same."""
        if sample.rows < MIN_ROWS or _BYTES * sample.classes > _BINS_PER_ROW * growth.min_rows:
            return None
        compact = {
            index: column.compact()
            for index, column in enumerate(sample.columns)
            if isinstance(column, PackedNumbers)
        }
        packed = {i: c for i, c in compact.items() if have_room(c.levels[:-1], c.levels[1:]).all()}
        return cls(sample, packed) if packed else None

    def find_cuts(
        self, level: Level, growth: Growth, classes: int, logs: Floats, found: Records
    ) -> None:
        """Fill in found[column, node]."""
        columns, bins = self.columns, _BYTES * self._classes
        self._beside = beside = np.zeros((*found.shape, 2), np.intp)

        def search(nodes: Positions) -> None:
            counts = np.empty((len(columns), _BYTES, self._classes), np.int32)
            room = _Room(counts, np.empty(bins, np.int64), np.empty(bins, np.intp), np.empty(bins))
            _find_cuts(
                level, growth, classes, logs, self._by_row, columns, nodes,
                room, Sides.for_level(level), found, beside,
            )  # fmt: skip

        by_size = np.argsort(np.diff(level.bounds))
        in_parallel(search, by_size, len(level.row_index) * len(columns) // len(by_size))

    def apply(
        self, level: Level, columns: Positions, nodes: Positions, splits: Records, branches: Codes
    ) -> Floats:
        """Set the branch of each row of these nodes, and give their thresholds."""
        thresholds = np.empty(len(nodes))
        for column in np.unique(columns).tolist():
            own, packed = columns == column, self._packed[column]
            lows, highs = self._beside[column, nodes[own]].T.copy()
            _apply(level, packed.cells, nodes[own], lows, splits, branches)
            thresholds[own] = midpoints(packed.by_byte[lows], packed.by_byte[highs])
        return thresholds


@kernel
def _find_cuts(
    level: Level,
    growth: Growth,
    classes: int,
    logs: Floats,
    by_row: Bytes,
    columns: Positions,
    nodes: Positions,
    room: _Room,
    sides: Sides,
    found: Records,
    beside: Positions,
) -> None:
    counts, entries, sizes, weights = room
    for node in nodes:
        start, stop = level.bounds[node], level.bounds[node + 1]
        counts.fill(0)
        for index in range(start, stop):
            entry = level.row_index[np.uintp(index)]
            row, label = np.uintp(entry >> RANK_SHIFT), np.uintp(class_of(entry))
            for place in range(len(columns)):
                counts[place, by_row[row, place], label] += 1
        for place in range(len(columns)):
            used = 0
            for byte in range(_BYTES):
                rank = MISSING_RANK if byte == MISSING_BYTE else byte
                for code in range(counts.shape[2]):
                    size = counts[place, byte, code]
                    if size:
                        entries[used] = rank << RANK_SHIFT | code << CLASS_SHIFT | used
                        sizes[used], weights[used] = size, size * level.weights[code]
                        used += 1
            best = found[columns[place], node]
            best_cut(
                entries[:used], sizes, stop - start, 0, weights, False,
                level.counts[node], growth, classes, logs, sides, best,
            )  # fmt: skip
            passed = 0
            for index in range(used - 1):
                passed += sizes[index]
                if passed == best["cut"]:
                    for side in range(2):
                        rank = entries[index + side] >> RANK_SHIFT
                        beside[columns[place], node, side] = rank & MISSING_BYTE


@kernel
def _apply(
    level: Level, cells: Bytes, nodes: Positions, lows: Positions, splits: Records, branches: Codes
) -> None:
    for place in range(len(nodes)):
        node, low = nodes[place], lows[place]
        missing = splits[node]["missing"]
        for index in range(np.uintp(level.bounds[node]), np.uintp(level.bounds[node + 1])):
            byte = cells[np.uintp(level.row_index[index] >> RANK_SHIFT)]
            branches[index] = missing if byte == MISSING_BYTE else byte > low
