"""A column of few distinct values, such as levels, as one byte for each cell."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ppdm.common.data.table import Flags, Floats, Numbers, Positions, Rows

Bytes: TypeAlias = NDArray[np.uint8]

MISSING_BYTE = 255
"""Any other byte is a place among the column's levels or categories."""
_SAMPLE_ROWS = 1024
_BLOCK = 2**15
"""numpy widens bytes to index with them, which for so many stays in the processor's cache."""


class PackedNumbers(Numbers):
    """It serves wherever numbers do, and takes an eighth of their room until `values` is read."""

    cells: Bytes
    levels: Floats

    def __init__(self, cells: Bytes, levels: Floats, is_date: bool = False) -> None:
        vars(self).update(cells=cells, levels=levels, is_date=is_date)

    def __len__(self) -> int:
        return len(self.cells)

    @cached_property
    def values(self) -> Floats:
        return unpacked(self.cells, self.levels, np.nan, np.float64)

    @property
    def missing(self) -> Flags:
        return np.asarray(self.cells == MISSING_BYTE)

    @cached_property
    def by_byte(self) -> Floats:
        return unpacked(
            np.arange(MISSING_BYTE + 1, dtype=np.uint8), self.levels, np.nan, np.float64
        )

    @cached_property
    def counts(self) -> Positions:
        """The cells of each level."""
        counts = np.zeros(MISSING_BYTE + 1, np.intp)
        for start in range(0, len(self), _BLOCK):
            counts += np.bincount(self.cells[start : start + _BLOCK], minlength=len(counts))
        return counts[: len(self.levels)]

    def take(self, rows: Rows) -> PackedNumbers:
        return PackedNumbers(self.cells[rows], self.levels, self.is_date)

    def mapped(self, function: Callable[[Floats], Floats], *, is_date: bool = False) -> Numbers:
        return PackedNumbers(self.cells, function(self.levels), is_date)

    def ordered(self) -> Floats:
        order = np.argsort(self.levels)
        return np.repeat(self.levels[order], self.counts[order])

    def compact(self) -> PackedNumbers:
        """With only the levels in use, each once and in rising order."""
        levels = np.unique(self.levels[self.counts > 0])
        if np.array_equal(levels, self.levels):
            return self
        cells = unpacked(self.cells, np.searchsorted(levels, self.levels), MISSING_BYTE, np.uint8)
        return PackedNumbers(cells, levels, self.is_date)


def packed(column: Numbers) -> PackedNumbers | None:
    """The column, packed and compact. None if it has too many distinct values."""
    if isinstance(column, PackedNumbers):
        return column.compact()
    if len(np.unique(column.values[:_SAMPLE_ROWS])) > MISSING_BYTE + 1:
        return None
    encoded = pc.dictionary_encode(pa.array(column.values))
    levels, places = np.unique(encoded.dictionary.to_numpy(), return_inverse=True)
    levels = levels[~np.isnan(levels)]
    if len(levels) > MISSING_BYTE:
        return None
    by_index = np.where(places < len(levels), places, MISSING_BYTE).astype(np.uint8)
    return PackedNumbers(by_index.take(encoded.indices.to_numpy()), levels, column.is_date)


def unpacked(
    cells: Bytes, values: Sequence[float] | NDArray[Any], missing: float, dtype: Any
) -> NDArray[Any]:
    by_byte = np.full(MISSING_BYTE + 1, missing, dtype)
    by_byte[: len(values)] = values
    found = np.empty(len(cells), dtype)
    for start in range(0, len(cells), _BLOCK):
        block = slice(start, start + _BLOCK)
        by_byte.take(cells[block], out=found[block], mode="clip")  # No byte is out of range.
    return found
