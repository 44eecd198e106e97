"""Sources whose columns already have types: DataFrames, and files that libraries read whole."""

from abc import abstractmethod
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ppdm.common.basics.errors import InputError
from ppdm.common.basics.names import find_column
from ppdm.common.data.cells import EXACT_INTEGERS, Texts
from ppdm.common.data.frames import column_from, names_of, texts_from, with_id_column
from ppdm.common.data.table import Numbers, Positions
from ppdm.common.model.options import ColumnRoles
from ppdm.readers.cells.places import place
from ppdm.readers.formats.headers import look_like_values
from ppdm.readers.formats.source import Detected, RawColumn, RawTable, Source, Wanted, check_size


class SeriesSource(Source):
    lines: Positions | None = None
    largest_exact_id: float = EXACT_INTEGERS

    @abstractmethod
    def _series(self, name: str) -> "pd.Series[Any]": ...

    @abstractmethod
    def _rows(self) -> int: ...

    def read(self, wanted: Wanted) -> RawTable:
        rows = self._rows()
        check_size(rows, len(wanted.names))
        columns = {name: self._column(name) for name in (*wanted.inferred, *wanted.text)}
        return RawTable(
            columns, rows, None if wanted.id is None else self._ids(wanted.id), self.lines
        )

    def _column(self, name: str) -> RawColumn:
        """A file's text is judged as a CSV file's is, unless it is stored as categories."""
        series = self._series(name)
        if series.dtype == np.float32:
            # By way of text, so that 5.1 stays 5.1 and does not become 5.099999904.
            shortest = pa.array(series).cast(pa.string()).cast(pa.float64())
            return Numbers(shortest.to_numpy(zero_copy_only=False))
        column = exact_column(series)
        if isinstance(column, Numbers):
            return column
        return replace(column, declared=isinstance(series.dtype, pd.CategoricalDtype))

    def _ids(self, name: str) -> pa.Array:
        return id_cells(self._series(name), self.lines, self.largest_exact_id)


class FrameSource(SeriesSource):
    """Its owner chose the types, so text stays text."""

    def __init__(self, frame: pd.DataFrame, roles: ColumnRoles) -> None:
        frame = with_id_column(frame, roles.id)
        super().__init__(names_of(frame), Detected(format="frame"))
        self._frame = frame.set_axis(self.names, axis="columns")
        self._label = roles.label and find_column(roles.label, self.names)

    def is_final(self, name: str) -> bool:
        """The label is named as in a file, so that all who hold it agree."""
        return name != self._label

    def _series(self, name: str) -> "pd.Series[Any]":
        return self._frame[name]

    def _rows(self) -> int:
        return len(self._frame)

    def _column(self, name: str) -> RawColumn:
        column = exact_column(series := self._series(name))
        unparsed = series.dtype.kind not in "iu" and not isinstance(
            series.dtype, pd.CategoricalDtype
        )
        if isinstance(column, Texts) and unparsed and look_like_values(column.spellings):
            self.warnings.append(
                f"Column {name!r} holds numbers or dates as text, so they count as categories. "
                "Convert it, or read its file with ppdm.read_table."
            )
        elif isinstance(column, Texts) and series.dtype.kind in "iu" and self.is_final(name):
            self.warnings.append(
                f"Column {name!r} has too many digits for a quantity, so it counts as categories. "
                "If it holds amounts or times, convert it to floats or dates."
            )
        return column


def id_cells(
    series: "pd.Series[Any]",
    lines: Positions | None = None,
    largest_exact: float = EXACT_INTEGERS,
    *,
    first_row: int = 0,
) -> pa.Array:
    if isinstance(series.dtype, pd.StringDtype) or series.dtype.kind in "iu":
        cells = pa.array(series).cast(pa.large_string())
        return cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells
    if len(rows := np.flatnonzero(_rounded(series, largest_exact))):
        raise InputError(
            f"The ID column {series.name!r} is stored as floating-point numbers, which have lost "
            f"digits at this length: {place(lines, first_row + rows)}. Store the IDs as text."
        )
    return texts_from(series).cells()


def _rounded(series: "pd.Series[Any]", largest_exact: float) -> Any:
    if series.dtype.kind == "f":
        single = "32" in str(series.dtype)
        sizes = np.abs(series.to_numpy(np.float64, na_value=np.nan))
        return sizes >= (2**24 if single else largest_exact)
    return [isinstance(cell, float) and abs(cell) >= largest_exact for cell in series]


def exact_column(series: "pd.Series[Any]") -> Numbers | Texts:
    """Integers too long for a float stay text."""
    column = column_from(series)
    if isinstance(column, Numbers) and pd.api.types.infer_dtype(series) in ("integer", "decimal"):
        return texts_from(series) if (np.abs(column.values) >= 1e15).any() else column
    return column
