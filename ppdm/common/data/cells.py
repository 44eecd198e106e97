"""A column of text in Arrow, and the one spelling of a number, date or boolean as text."""

from __future__ import annotations

from dataclasses import dataclass, replace
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ppdm.common.data.table import MISSING, Categories, Codes, Flags, Floats, Numbers, Positions

MICROSECONDS_PER_DAY = 86_400_000_000
EXACT_INTEGERS = 2**53
"""From here up, two whole numbers can share a float."""


@dataclass(frozen=True, eq=False)
class Texts:
    """Each spelling is held once, so it is parsed once. Millions of them are no burden."""

    codes: Codes
    spellings: pa.Array
    """Distinct large_strings, none of them null."""
    declared: bool = False
    """The source says that these are categories, whatever they look like."""
    decimal: str | None = None
    """The decimal mark, where the source settles it."""

    @classmethod
    def of(cls, cells: pa.Array | pa.ChunkedArray, *, declared: bool = False) -> Texts:
        if not len(cells):
            return cls(np.empty(0, np.int32), pa.array([], pa.large_string()), declared)
        encoded = pc.dictionary_encode(cells.cast(pa.large_string()))
        if isinstance(encoded, pa.ChunkedArray):
            # The chunks share one dictionary, which combining them would hash again.
            indices = pa.concat_arrays([chunk.indices for chunk in encoded.chunks])
            spellings = encoded.chunks[-1].dictionary
        else:
            indices, spellings = encoded.indices, encoded.dictionary
        return cls(indices.fill_null(MISSING).to_numpy(), spellings, declared)

    @classmethod
    def coded(cls, codes: NDArray[Any], spellings: pa.Array, *, declared: bool = False) -> Texts:
        """From positions in a list that may repeat itself, or hold nulls and unused entries."""
        listed = cls(codes.astype(np.int32, copy=False), spellings, declared)
        return listed.respelled(spellings, missing=listed.counts() == 0)

    def __len__(self) -> int:
        return len(self.codes)

    def counts(self) -> Positions:
        return np.bincount(self.codes + 1, minlength=len(self.spellings) + 1)[1:]

    def per_row(self, per_spelling: NDArray[Any], missing: Any) -> NDArray[Any]:
        """Each cell's entry in a list that has one for each spelling."""
        return np.append(per_spelling, np.array(missing, per_spelling.dtype))[self.codes]

    def first_row(self, among: Flags) -> int:
        """The first row that holds one of the flagged spellings."""
        return int(np.argmax(self.per_row(among, False)))

    def respelled(self, spellings: pa.Array, missing: Flags | None = None) -> Texts:
        """Give each spelling a new one. Equal ones merge; nulls and `missing` go missing."""
        if missing is not None and missing.any():
            spellings = pc.if_else(missing, pa.scalar(None, spellings.type), spellings)
        merged = Texts.of(spellings)
        return replace(self, codes=self.per_row(merged.codes, MISSING), spellings=merged.spellings)

    def without(self, missing: Flags) -> Texts:
        if not missing.any():
            return self
        kept = np.where(missing, MISSING, np.cumsum(~missing) - 1).astype(np.int32)
        return replace(
            self, codes=self.per_row(kept, MISSING), spellings=self.spellings.filter(~missing)
        )

    def cells(self) -> pa.Array:
        return self.spellings.take(pa.array(self.codes, mask=self.codes < 0))

    def categories(self) -> Categories:
        """With the names sorted, so that the order of the rows leaves no trace."""
        order = pc.sort_indices(self.spellings).to_numpy()
        rank = np.empty(len(order), np.int32)
        rank[order] = np.arange(len(order))
        names = tuple(self.spellings.take(order).to_pylist())
        return Categories(self.per_row(rank, MISSING), names)


def flags(booleans: pa.Array) -> Flags:
    return np.asarray(booleans.fill_null(False).to_numpy(zero_copy_only=False))


def matches(texts: pa.Array, pattern: str) -> Flags:
    """Which texts fit a regular expression from end to end."""
    return flags(pc.match_substring_regex(texts, f"^(?:{pattern})$"))


def text_of(value: object) -> str:
    """The same text for the same value, whatever type carried it: 1.0 is "1", True is "true"."""
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, float | np.floating):
        whole = abs(float(value)) < 1e16 and float(value).is_integer()
        return str(int(value)) if whole else str(value)
    if isinstance(value, Decimal) and value.is_finite():
        return str(int(value)) if value == int(value) else text_of(float(value))
    if isinstance(value, datetime):
        return value.date().isoformat() if value.time() == time() else value.isoformat(" ")
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return str(value)


def texts_of(column: Numbers) -> Texts:
    """Numbers or dates as the names of categories."""
    encoded = pa.array(column.values + 0.0, from_pandas=True).dictionary_encode()
    values = encoded.dictionary.to_numpy()
    if column.is_date:
        spellings = pa.array(map(text_of, moments_of(values).tolist()), pa.large_string())
    elif is_whole(values):
        spellings = pa.array(values.astype(np.int64)).cast(pa.large_string())
    else:
        spellings = pa.array(map(text_of, values.tolist()), pa.large_string())
    return Texts.coded(encoded.indices.fill_null(MISSING).to_numpy(), spellings, declared=True)


def is_whole(values: Floats) -> bool:
    """Whether all are whole numbers that a float holds exactly. NaN is not."""
    return all(
        bool(((part == np.rint(part)) & (np.abs(part) < EXACT_INTEGERS)).all())
        for part in (values[:64], values)
    )


def days_of(moments: NDArray[np.datetime64]) -> Floats:
    microseconds = moments.astype("datetime64[us]").astype(np.int64)
    days, rest = np.divmod(microseconds, MICROSECONDS_PER_DAY)
    return np.where(np.isnat(moments), np.nan, days + rest / MICROSECONDS_PER_DAY)


def moments_of(days: Floats) -> NDArray[np.datetime64]:
    """To the millisecond, as a float of days is not exact to the microsecond."""
    missing = np.isnan(days)
    # Noise can push a date past the years that can be written.
    bounded = np.clip(np.where(missing, 0, days), -719_162, 2_932_896.999)
    moments = np.rint(bounded * 86_400_000).astype(np.int64).astype("datetime64[ms]")
    moments[missing] = np.datetime64("NaT", "ms")
    return np.asarray(moments, "datetime64[us]")
