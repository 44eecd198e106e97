"""Build a column from its blocks. `prepare` runs on any thread, and `add` in the file's order.

Arrays grow in place: joining blocks at the end would need the column's memory twice.
"""

from dataclasses import replace
from typing import Any, Protocol

import numpy as np
import pyarrow as pa

from ppdm.common.basics import limits
from ppdm.common.data.cells import Texts
from ppdm.common.data.table import MISSING
from ppdm.readers.cells.plain import PlainNumbers, plain_numbers

_MANY = 1_000


class Collector(Protocol):
    def prepare(self, cells: pa.Array) -> Any: ...

    def add(self, part: Any) -> None: ...

    def result(self) -> Any: ...


class NumberCollector:
    def __init__(self, expected_rows: int = 0) -> None:
        self.declined = False
        # One large array gets memory faster than one that grows, and none for what stays unused.
        self._values, self._rows = np.empty(min(expected_rows * 9 // 8, limits.MAX_ROWS)), 0
        self._seen = PlainNumbers(np.empty(0))

    def prepare(self, cells: pa.Array) -> PlainNumbers | None:
        return None if self.declined else plain_numbers(cells, proven=self._seen.proven)

    def add(self, part: PlainNumbers | None) -> None:
        seen = self._seen
        if part is None or self.declined or {part.mark, seen.mark} == {".", ","}:
            self.declined, self._values = True, np.empty(0)
            return
        start, self._rows = self._rows, self._rows + len(part.values)
        if self._rows > len(self._values):
            self._values.resize(self._rows * 9 // 8, refcheck=False)
        self._values[start : self._rows] = part.values
        self._seen = PlainNumbers(
            seen.values,
            seen.mark or part.mark,
            seen.proven | part.proven,
            seen.has_na | part.has_na,
        )

    def result(self) -> PlainNumbers:
        self._values.resize(self._rows, refcheck=False)
        return replace(self._seen, values=self._values)


class TextCollector:
    def __init__(self) -> None:
        self._codes = bytearray()
        self._spellings: list[pa.Array] = []
        self._count = 0
        self._seldom_repeats = False

    def prepare(self, cells: pa.Array) -> Texts:
        if self._seldom_repeats:  # Merging within the block would save nothing.
            spellings = cells.fill_null("").cast(pa.large_string())
            return Texts(np.arange(len(cells), dtype=np.int32), spellings)
        return Texts.of(cells)

    def add(self, part: Texts) -> None:
        self._codes += np.where(part.codes < 0, MISSING, part.codes + self._count).data
        self._spellings.append(part.spellings)
        self._count += len(part.spellings)
        self._seldom_repeats |= len(part.spellings) > max(_MANY, 0.9 * len(part))

    def result(self) -> Texts:
        codes, spellings = np.frombuffer(self._codes, np.int32), pa.concat_arrays(self._spellings)
        self._codes, self._spellings = bytearray(), []
        return Texts(codes, spellings).respelled(spellings)


class IdCollector:
    """IDs all differ, so nothing is gained by holding each spelling once."""

    def __init__(self) -> None:
        self._parts: list[pa.Array] = []

    def prepare(self, cells: pa.Array) -> pa.Array:
        return cells.cast(pa.large_string())

    def add(self, part: pa.Array) -> None:
        self._parts.append(part)

    def result(self) -> pa.Array:
        parts, self._parts = self._parts, []
        return pa.concat_arrays(parts)
