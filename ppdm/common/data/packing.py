"""A column of few distinct values, such as levels, as one byte for each cell."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ppdm.common.data.table import Column, Floats, Numbers

Bytes: TypeAlias = NDArray[np.uint8]

MISSING_BYTE = 255
"""Any other byte is a place among the column's levels or categories."""
_SAMPLE_ROWS = 1024


def packed(column: Column) -> tuple[Bytes, tuple[float, ...]] | None:
    """The bytes, and a number's levels: those in use, in rising order. None if it has too many."""
    if isinstance(column, Numbers):
        return _packed_numbers(column.values)
    return (column.codes.astype(np.uint8), ()) if len(column.names) <= MISSING_BYTE else None


def unpacked(cells: Bytes, values: Sequence[float], missing: float, dtype: Any) -> NDArray[Any]:
    by_byte = np.full(MISSING_BYTE + 1, missing, dtype)
    by_byte[: len(values)] = values
    return by_byte.take(cells)


def _packed_numbers(values: Floats) -> tuple[Bytes, tuple[float, ...]] | None:
    if len(np.unique(values[:_SAMPLE_ROWS])) > MISSING_BYTE + 1:
        return None
    encoded = pc.dictionary_encode(pa.array(values))
    levels, places = np.unique(encoded.dictionary.to_numpy(), return_inverse=True)
    levels = levels[~np.isnan(levels)]
    if len(levels) > MISSING_BYTE:
        return None
    by_index = np.where(places < len(levels), places, MISSING_BYTE).astype(np.uint8)
    return by_index.take(encoded.indices.to_numpy()), tuple(levels.tolist())
