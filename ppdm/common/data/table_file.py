"""A table as an Arrow IPC stream, on the wire and on disk.

Columns are float64 with NaN if missing, or int32 codes with -1; names and categories are in a JSON
header. With no nulls and no dictionaries, no value can ride along unseen under either. A packed
table has one byte for each cell of a column of few values, and a number's levels in the header.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated, Any, BinaryIO, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pydantic import Field, model_validator

from ppdm.common.basics import limits
from ppdm.common.basics.errors import InputError
from ppdm.common.basics.frozen import Frozen
from ppdm.common.basics.integrity import Damaged, check_file
from ppdm.common.data.arrow_frames import check_frames
from ppdm.common.data.packing import MISSING_BYTE, Bytes, PackedNumbers, packed, unpacked
from ppdm.common.data.table import MISSING, Categories, Column, Kind, Numbers, Positions, Table

_MIN_BATCH_ROWS = 4096
_MIN_PACKED_ROWS = 1000
"""Below this, the levels in the header take about as much room as packing saves."""


class ColumnLayout(Frozen):
    name: str = Field(max_length=limits.MAX_CELL_LENGTH)
    kind: Kind
    categories: tuple[Annotated[str, Field(max_length=limits.MAX_CELL_LENGTH)], ...] = Field(
        (), max_length=limits.MAX_CATEGORIES
    )
    is_packed: bool = False
    levels: tuple[float, ...] = Field((), max_length=MISSING_BYTE)

    @model_validator(mode="after")
    def _fits_a_byte(self) -> Self:
        if self.levels and (self.kind == "category" or not self.is_packed):
            raise ValueError("only a packed column of numbers has levels")
        if self.is_packed and len(self.categories) > MISSING_BYTE:
            raise ValueError("a packed column has too many categories")
        return self

    @property
    def dtype(self) -> np.dtype[Any]:
        """Of the stored cells."""
        if self.is_packed:
            return np.dtype(np.uint8)
        return np.dtype(np.int32 if self.kind == "category" else np.float64)

    def column(self, cells: NDArray[Any]) -> Column:
        if self.kind == "category":
            if self.is_packed:
                cells = unpacked(cells, range(len(self.categories)), MISSING, np.int32)
            return Categories(cells, self.categories)
        if self.is_packed:
            return PackedNumbers(cells, np.array(self.levels, np.float64), self.kind == "date")
        return Numbers(cells, is_date=self.kind == "date")


class TableSchema(Frozen):
    rows: int = Field(ge=0, le=limits.MAX_ROWS)
    columns: tuple[ColumnLayout, ...] = Field(max_length=limits.MAX_COLUMNS)

    @model_validator(mode="after")
    def _is_a_table(self) -> Self:
        if self.rows * len(self.columns) > limits.MAX_CELLS:
            raise ValueError(f"it has more than {limits.MAX_CELLS:,} cells")
        for names in ([c.name for c in self.columns], *(c.categories for c in self.columns)):
            if len(set(names)) < len(names):
                raise ValueError("a column or category is named twice")
        return self

    @property
    def is_packed(self) -> bool:
        return any(column.is_packed for column in self.columns)

    def schema_with(self, note: bytes) -> pa.Schema:
        fields = [pa.field(c.name, pa.from_numpy_dtype(c.dtype), False) for c in self.columns]
        newer = {"columns": {"__all__": {"is_packed", "levels"}}}
        layout = self.model_dump_json(exclude=None if self.is_packed else newer)
        return pa.schema(fields, {b"layout": layout, b"note": note})


def write_table(file: BinaryIO, table: Table, note: bytes = b"", *, pack: bool = False) -> None:
    """`note` is any document that belongs with the table. Release 1 cannot read a packed one."""
    table = table.updated({name: column.compact() for name, column in table.categories.items()})
    pack = pack and table.rows >= _MIN_PACKED_ROWS
    packs = {name: found for name, column in table.items() if pack and (found := _packed(column))}
    columns = [
        {"name": name, "kind": column.kind, "categories": getattr(column, "names", ())}
        | ({"is_packed": True, "levels": packs[name][1]} if name in packs else {})
        for name, column in table.items()
    ]
    layout = TableSchema.checked({"rows": table.rows, "columns": columns}, "The table is too large")
    schema = layout.schema_with(note)
    row_bytes = 8 * (len(table) - len(packs)) + len(packs)
    step = max(_MIN_BATCH_ROWS, limits.CHUNK_BYTES // (row_bytes or 1))
    with pa.ipc.new_stream(pa.PythonFile(file, "w"), schema) as writer:
        for start in range(0, table.rows if table else 0, step):
            rows = slice(start, start + step)
            cells = (
                packs[name][0][rows].copy() if name in packs else _cells(column.take(rows))
                for name, column in table.items()
            )
            writer.write_batch(pa.record_batch(list(map(_array, cells)), schema=schema))


def _packed(column: Column) -> tuple[Bytes, list[float]] | None:
    """The bytes, and a number's levels."""
    if isinstance(column, Categories):
        return (column.codes.astype(np.uint8), []) if len(column.names) <= MISSING_BYTE else None
    found = packed(column)
    return None if found is None else (found.cells, found.levels.tolist())


def _cells(column: Column) -> NDArray[Any]:
    if isinstance(column, Categories):
        return column.codes.copy()
    cells = column.values.copy()
    cells[column.missing] = np.nan  # A NaN has spare bits, which could carry something.
    return cells


def _array(cells: NDArray[Any]) -> pa.Array:
    return pa.Array.from_buffers(
        pa.from_numpy_dtype(cells.dtype), len(cells), [None, pa.py_buffer(cells)]
    )


class TableFile:
    """Read column by column, so that memory holds little but what was asked for."""

    def __init__(self, path: Path) -> None:
        check_file(path)
        self._path = path
        with pa.OSFile(str(path)) as file:
            self._schema = pa.ipc.open_stream(file).schema
        metadata = self._schema.metadata or {}
        self.layout = TableSchema.from_json(metadata.get(b"layout", b""), "The table's header")
        self.note: bytes = metadata.get(b"note", b"")
        self.columns = {column.name: column for column in self.layout.columns}

    @classmethod
    def untrusted(cls, path: Path) -> Self:
        """Open a file from another organisation, after checking all of it."""
        with path.open("rb") as stream:
            try:
                check_frames(stream)
                opened = cls(path)
                opened._check_cells()
            except InputError:
                raise
            except (pa.ArrowException, OSError):  # Arrow's own words could quote the data.
                raise InputError("The table is not a valid Arrow stream.") from None
            except ValueError as error:
                reason = "its text is not UTF-8" if isinstance(error, UnicodeError) else error
                raise InputError(f"The table cannot be used: {reason}.") from None
        return opened

    def read(self, rows: Positions | None = None, names: Iterable[str] | None = None) -> Table:
        """These rows in the order given, or all of them."""
        names = list(self.columns if names is None else names)
        size = self.layout.rows if rows is None else int(rows.max(initial=-1)) + 1
        if size > self.layout.rows or (rows is not None and rows.min(initial=0) < 0):
            raise IndexError("The table has no such row.")
        columns = {}
        with self._path.open("rb", buffering=0) as file:
            for name, extents in self._extents(names, size).items():
                cells = np.empty(size, self.columns[name].dtype)
                for batch, offset in extents:
                    file.seek(offset)
                    if file.readinto(cells[batch].data) != cells[batch].nbytes:
                        raise Damaged(self._path, "is cut short")
                columns[name] = self.columns[name].column(cells if rows is None else cells[rows])
        return Table(columns, size if rows is None else len(rows))

    def _extents(self, names: list[str], size: int) -> dict[str, list[tuple[slice, int]]]:
        """By column, each batch's rows and where in the file their cells start, up to `size` rows.

        Arrow finds them on a map of the file, and so reads the batches' headers alone.
        """
        position = {name: index for index, name in enumerate(self.columns)}
        extents: dict[str, list[tuple[slice, int]]] = {name: [] for name in names}
        with pa.memory_map(str(self._path)) as file:
            whole, start = file.read_buffer(), 0
            batches = iter(pa.ipc.open_stream(whole))
            while names and start < size:
                if (batch := next(batches, None)) is None:
                    raise Damaged(self._path, "is cut short")
                rows = slice(start, start := start + batch.num_rows)
                for name, found in extents.items():
                    cells = batch.column(position[name]).buffers()[1]
                    found.append((rows, cells.address - whole.address))
        return extents

    def parts(self) -> Iterator[Table]:
        """All rows in order, some thousands at a time."""
        if not self.columns:
            yield Table({}, self.layout.rows)
        for batch in self._batches():
            pairs = zip(self.layout.columns, batch.columns, strict=True)
            yield Table({c.name: c.column(_view(array, c.dtype)) for c, array in pairs})

    def _batches(self) -> Iterator[pa.RecordBatch]:
        with pa.OSFile(str(self._path)) as file:
            yield from pa.ipc.open_stream(file)

    def _check_cells(self) -> None:
        if not self._schema.equals(self.layout.schema_with(b"")):
            raise ValueError("its columns are not those that its header lists")
        # Columns that share one buffer would take far more memory than the file's size.
        row_bytes = sum(column.dtype.itemsize for column in self.layout.columns)
        if self.layout.rows * row_bytes > self._path.stat().st_size:
            raise ValueError("it is smaller than its header says")
        rows = 0
        for batch in self._batches():
            rows += batch.num_rows
            if rows > self.layout.rows or batch.num_rows == 0:
                break
            batch.validate(full=True)
            for column, array in zip(self.layout.columns, batch.columns, strict=True):
                if array.null_count or not _in_range(column, _view(array, column.dtype)):
                    raise ValueError("it holds a null, an infinite number or an unknown category")
        else:
            if rows == self.layout.rows or not self.columns:
                return
        raise ValueError("its row count is not the one in its header")


def _view(array: pa.Array, dtype: np.dtype[Any]) -> NDArray[Any]:
    return np.frombuffer(array.buffers()[1], dtype, len(array), array.offset * dtype.itemsize)


def _in_range(column: ColumnLayout, cells: NDArray[Any]) -> bool:
    if column.is_packed:
        known = len(column.categories if column.kind == "category" else column.levels)
        return bool(((cells < known) | (cells == MISSING_BYTE)).all())
    if column.kind == "category":
        return bool(cells.min() >= MISSING and cells.max() < len(column.categories))
    return not np.isinf(cells).any()
