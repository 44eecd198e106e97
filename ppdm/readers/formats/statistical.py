"""Stata, SAS and SPSS files, through ReadStat. Value labels become categories."""

import re
from collections.abc import Callable
from dataclasses import replace
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyreadstat

from ppdm.common.basics.errors import InputError
from ppdm.common.data.cells import Texts, text_of
from ppdm.common.data.frames import texts_from
from ppdm.common.model.options import ReaderOptions
from ppdm.readers.formats.decoding import GUESSED_CP1252, known_encoding
from ppdm.readers.formats.expansion import check_cells
from ppdm.readers.formats.in_memory import SeriesSource
from ppdm.readers.formats.sas_transport import one_member
from ppdm.readers.formats.source import (
    Detected,
    RawColumn,
    RawTable,
    Wanted,
    check_size,
    column_name,
    damage_explained,
)
from ppdm.readers.formats.stored_times import as_time
from ppdm.readers.formats.streams import Stream

_SCALE_POINTS = 10
_PACKAGES = {"sas": "SAS", "spss": "SPSS", "stata": "Stata"}


class LabelledFile(SeriesSource):
    def __init__(
        self,
        package: str,
        reader: Callable[..., Any],
        file: Path | BytesIO,
        stored_bytes: int,
        encoding: str | None,
    ) -> None:
        self._package, self._reader, self._file = package, reader, file
        self._stored_bytes = stored_bytes
        self._encoding = encoding and known_encoding(encoding)
        self._guessed_encoding = False
        self._about = self._parse(metadataonly=True)[1]
        stored = self._about.column_names
        names = [column_name(str(name), place) for place, name in enumerate(stored)]
        super().__init__(names, Detected(format=package, encoding=self._encoding))
        self._stored = dict(zip(names, stored, strict=True))
        self._frame = pd.DataFrame()

    def _parse(self, **how: Any) -> tuple[pd.DataFrame, Any]:
        with damage_explained(_PACKAGES[self._package]):
            held = self._file
            file = str(held) if isinstance(held, Path) else BytesIO(held.getvalue())
            try:
                # Its own conversion wraps durations at 24 hours, and misses many formats.
                frame, about = self._reader(
                    file, encoding=self._encoding, disable_datetime_conversion=True, **how
                )
            except (UnicodeError, pyreadstat.ReadstatError) as error:
                _refuse_unsupported(error)
                if self._encoding:
                    raise InputError(
                        f"Its text is not valid {self._encoding}. Give the --encoding that it was "
                        "written in."
                    ) from None
                self._encoding, self._guessed_encoding = "cp1252", True
                return self._parse(**how)
            return frame, about

    def read(self, wanted: Wanted) -> RawTable:
        rows = max(self._about.number_rows or 0, 0)  # Some files do not say.
        check_size(rows, len(wanted.names))
        check_cells(rows * len(wanted.names), self._stored_bytes)
        needed = [self._stored[name] for name in wanted.names or self.names[:1]]
        self._frame, self._about = self._parse(usecols=needed)
        cells = super().read(wanted)
        if self._guessed_encoding or self._is_old_stata_beyond_ascii(cells):
            self.warnings.append(GUESSED_CP1252)
        return cells

    def _is_old_stata_beyond_ascii(self, cells: RawTable) -> bool:
        """Before version 14, Stata did not record an encoding."""
        if self._package != "stata" or self._encoding or _is_unicode_stata(self._file):
            return False
        texts = (each.spellings for each in cells.columns.values() if isinstance(each, Texts))
        return not all("".join(each.to_pylist()).isascii() for each in texts)

    def is_text(self, name: str) -> bool:
        return bool(self._about.readstat_variable_types[self._stored[name]] == "string")

    def _rows(self) -> int:
        return len(self._frame)

    def _series(self, name: str) -> "pd.Series[Any]":
        stored = self._stored[name]
        series: pd.Series[Any] = self._frame[stored].rename(name)
        single = self._about.readstat_variable_types[stored] == "float"
        return series.astype(np.float32) if single else series

    def _column(self, name: str) -> RawColumn:
        stored, series = self._stored[name], self._series(name)
        if not self.is_text(name) and (form := self._about.original_variable_types.get(stored)):
            values = series.to_numpy(np.float64, na_value=np.nan)
            if (time := as_time(values, self._package, form)) is not None:
                return time
        given = self._about.variable_value_labels.get(stored, {})
        if not (labels := {text_of(code): label for code, label in given.items()}):
            return super()._column(name)
        codes = texts_from(series)
        found = codes.spellings.to_pylist()
        unlabelled = sum(code not in labels for code in found)
        if unlabelled == len(found):
            return super()._column(name)
        named = pa.array([labels.get(code) or code for code in found], pa.large_string())
        # Ages with 99 labelled "refused" are numbers with a stray word, which --missing settles.
        return replace(codes.respelled(named), declared=unlabelled <= _SCALE_POINTS, decimal=".")


def _refuse_unsupported(error: Exception) -> None:
    """Returns only where the fault lies in the text's encoding."""
    if isinstance(error, UnicodeError) or re.search("convert string|character set", str(error)):
        return
    if re.search("is not supported|unsupported compression", str(error)):
        raise InputError(
            "It was saved in a version or with a compression that cannot be read. Save it again "
            "in a recent version, or as CSV."
        ) from None
    raise error


def _is_unicode_stata(file: Path | BytesIO) -> bool:
    with file.open("rb") if isinstance(file, Path) else BytesIO(file.getvalue()) as opened:
        release = re.search(rb"<release>(\d+)", opened.read(64))
    return release is not None and int(release[1]) >= 118


def _opener(package: str, reader: Any) -> Callable[[Stream, ReaderOptions], LabelledFile]:
    return lambda stream, options: LabelledFile(
        package, reader, stream.seekable(), stream.stored_bytes, options.encoding
    )


open_stata = _opener("stata", pyreadstat.read_dta)
open_sas = _opener("sas", pyreadstat.read_sas7bdat)
open_spss = _opener("spss", pyreadstat.read_sav)


def open_sas_transport(stream: Stream, options: ReaderOptions) -> LabelledFile:
    member, name, warnings = one_member(stream.seekable(), options.table or options.sheet)
    file = LabelledFile("sas", pyreadstat.read_xport, member, stream.stored_bytes, options.encoding)
    file.detected = file.detected.replace(table=name)
    file.takes = ("table",)
    file.warnings += warnings
    return file
