"""Parquet files, read one column at a time."""

import re
from base64 import b64decode
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ppdm.common.basics.errors import InputError
from ppdm.common.data.cells import Texts
from ppdm.common.data.frames import texts_from
from ppdm.common.data.table import MISSING
from ppdm.common.model.options import ReaderOptions
from ppdm.readers.formats.batches import ColumnBuilder
from ppdm.readers.formats.expansion import check_cells, check_unpacked
from ppdm.readers.formats.in_memory import SeriesSource
from ppdm.readers.formats.source import (
    Detected,
    RawColumn,
    RawTable,
    Wanted,
    column_name,
    damage_explained,
)
from ppdm.readers.formats.streams import Stream

_FEW_ROWS = 512
_MAX_NUMBER_BYTES = 64


class ParquetFile(SeriesSource):
    def __init__(self, stream: Stream, options: ReaderOptions) -> None:
        self._file, self._stored_bytes = stream.seekable(), stream.stored_bytes
        with self._open() as file:
            self._metadata, self._schema = file.metadata, file.schema_arrow
        self._ranges = _named_ranges(self._schema, self._rows())
        self._categoricals = _categoricals(self._schema, self._metadata)
        # pandas stores its unnamed index as a column.
        stored = [n for n in self._schema.names if not re.match(r"__index_level_\d+__", n)]
        stored += self._ranges
        names = [column_name(name, place) for place, name in enumerate(stored)]
        super().__init__(names, Detected(format="parquet"))
        self._stored = dict(zip(names, stored, strict=True))
        self._leaves = {leaf.path: place for place, leaf in enumerate(self._metadata.schema)}

    def _open(self, **how: Any) -> pq.ParquetFile:
        # Spark's timestamps would wrap round after the year 2262 as nanoseconds.
        return pq.ParquetFile(
            self._file, coerce_int96_timestamp_unit="us", page_checksum_verification=True, **how
        )

    def _rows(self) -> int:
        groups = map(self._metadata.row_group, range(self._metadata.num_row_groups))
        return sum(group.num_rows for group in groups)

    def _chunks(self, name: str) -> list[pq.ColumnChunkMetaData]:
        if (stored := self._stored[name]) in self._ranges:
            return []
        if stored not in self._leaves or pa.types.is_nested(self._schema.field(stored).type):
            raise InputError(
                f"Column {name!r} holds lists or records. Give --drop {name!r}, or store one "
                "value in each cell."
            )
        groups = map(self._metadata.row_group, range(self._metadata.num_row_groups))
        return [group.column(self._leaves[stored]) for group in groups]

    def read(self, wanted: Wanted) -> RawTable:
        check_cells(self._rows() * len(wanted.names), self._stored_bytes)
        chunks = [chunk for name in wanted.names for chunk in self._chunks(name)]
        check_unpacked(sum(chunk.total_uncompressed_size for chunk in chunks), self._stored_bytes)
        with damage_explained("Parquet"):
            return super().read(wanted)

    def is_text(self, name: str) -> bool:
        return self._holds_bytes(name) and not pa.types.is_dictionary(self._type(name))

    def _type(self, name: str) -> pa.DataType:
        return self._schema.field(self._stored[name]).type

    def _holds_bytes(self, name: str) -> bool:
        if (stored := self._stored[name]) in self._ranges:
            return False
        leaf = self._metadata.schema.column(self._leaves[stored])
        is_text = leaf.physical_type == "BYTE_ARRAY" and not pa.types.is_decimal(self._type(name))
        return bool(is_text or leaf.length > _MAX_NUMBER_BYTES)

    def _column(self, name: str) -> RawColumn:
        if self._holds_bytes(name):
            return self._texts(name)
        if self._stored[name] in self._categoricals:
            return texts_from(self._series(name))
        return super()._column(name)

    def _ids(self, name: str) -> pa.Array:
        if not self._holds_bytes(name):
            return super()._ids(name)
        texts = self._texts(name)
        lengths = pc.binary_length(texts.spellings).to_numpy()
        check_unpacked(int(lengths @ texts.counts()), self._stored_bytes)
        return texts.cells()

    def _series(self, name: str) -> "pd.Series[Any]":
        if (stored := self._stored[name]) in self._ranges:
            return pd.Series(self._ranges[stored], name=name)
        with self._open() as file:
            cells = file.read([stored]).column(stored)
        # Plain pandas would turn integers with nulls into floats, and round the long ones.
        exact = pd.ArrowDtype if pa.types.is_integer(cells.type) and cells.null_count else None
        if pa.types.is_time(cells.type):  # Python's times end at the microsecond.
            cells = cells.cast(pa.time64("us"), safe=False)
        series: pd.Series[Any] = cells.to_pandas(date_as_object=False, types_mapper=exact)
        return series.rename(name)

    def _texts(self, name: str) -> Texts:
        """A text that is stored once for many rows is never copied into each."""
        builder, size = ColumnBuilder(), 0
        for cells in self._text_batches(name):
            indices = cells.indices.cast(pa.int32()).fill_null(MISSING).to_numpy()
            builder.add_texts(part := Texts.coded(indices, _as_text(cells.dictionary, name)))
            check_unpacked(size := size + part.spellings.nbytes, self._stored_bytes)
        return replace(builder.texts(), declared=True)

    def _text_batches(self, name: str) -> Iterator[pa.DictionaryArray]:
        stored, chunks = self._stored[name], self._chunks(name)
        # Arrow keeps neither of these forms as a dictionary.
        whole = not isinstance(self._type(name), pa.BaseExtensionType) and not any(
            chunk.physical_type != "BYTE_ARRAY" or "DELTA" in "".join(chunk.encodings)
            for chunk in chunks
        )
        with self._open(read_dictionary=[stored] * whole, arrow_extensions_enabled=False) as file:
            if whole:
                arrays = file.read([stored]).column(0).chunks
            else:
                arrays = (batch[0] for batch in file.iter_batches(_FEW_ROWS, columns=[stored]))
            for cells in arrays:
                yield getattr(cells, "storage", cells).dictionary_encode()


def _as_text(cells: pa.Array, name: str) -> pa.Array:
    try:
        return cells.cast(pa.large_string())
    except pa.ArrowException:
        return texts_from(pd.Series(cells.to_pylist(), dtype=object, name=name)).cells()


def _categoricals(schema: pa.Schema, metadata: pq.FileMetaData) -> set[str]:
    """Arrow gives back only categories of text as such. The others show in the writer's notes."""
    described = (schema.pandas_metadata or {}).get("columns", ())
    names = {c.get("field_name", c["name"]) for c in described if c["pandas_type"] == "categorical"}
    if written := (metadata.metadata or {}).get(b"ARROW:schema"):
        fields = pa.ipc.read_schema(pa.py_buffer(b64decode(written)))
        names |= {field.name for field in fields if pa.types.is_dictionary(field.type)}
    return names


def _named_ranges(schema: pa.Schema, rows: int) -> dict[str, range]:
    """pandas stores an index of evenly spaced numbers as a note, and not as a column."""
    found = {}
    for index in (schema.pandas_metadata or {}).get("index_columns", ()):
        if isinstance(index, dict) and index.get("name") not in (None, *schema.names):
            found[str(index["name"])] = range(index["start"], index["stop"], index["step"])
    # A tool that filters rows may leave the note as it was.
    return {name: numbers for name, numbers in found.items() if len(numbers) == rows}
