"""Parquet files, read one column at a time."""

import re
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from ppdm.common.model.options import ReaderOptions
from ppdm.readers.in_memory import SeriesSource
from ppdm.readers.source import Cells, Detected, Wanted, column_name, damage_explained
from ppdm.readers.streams import Stream


class ParquetFile(SeriesSource):
    def __init__(self, stream: Stream, options: ReaderOptions) -> None:
        self._file = stream.seekable()
        with pq.ParquetFile(self._file) as file:
            self._count = int(file.metadata.num_rows)
            # pandas stores its unnamed index as a column.
            stored = [n for n in file.schema_arrow.names if not re.match(r"__index_level_\d+__", n)]
        names = [column_name(name, place) for place, name in enumerate(stored)]
        super().__init__(names, Detected(format="parquet"))
        self._stored = dict(zip(names, stored, strict=True))
        self._open: pq.ParquetFile

    def read(self, wanted: Wanted) -> Cells:
        with damage_explained("Parquet"), pq.ParquetFile(self._file) as self._open:
            return super().read(wanted)

    def _rows(self) -> int:
        return self._count

    def _series(self, name: str) -> "pd.Series[Any]":
        cells = self._open.read([self._stored[name]]).column(self._stored[name])
        # Plain pandas would turn integers with gaps into floats, and round the long ones.
        exact = pd.ArrowDtype if pa.types.is_integer(cells.type) and cells.null_count else None
        series: pd.Series[Any] = cells.to_pandas(date_as_object=False, types_mapper=exact)
        return series.rename(name)
