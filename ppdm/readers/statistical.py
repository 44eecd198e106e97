"""Stata, SAS and SPSS files. Value labels become categories."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from ppdm.common.basics.errors import InputError
from ppdm.common.data.cells import Texts, text_of
from ppdm.common.data.frames import texts_from
from ppdm.common.model.options import ReaderOptions
from ppdm.readers.in_memory import SeriesSource
from ppdm.readers.source import Detected, RawColumn, column_name
from ppdm.readers.streams import Stream

_SCALE_POINTS = 10


class LabelledFile(SeriesSource):
    def __init__(
        self, kind: str, frame: pd.DataFrame, labels: Mapping[str, Mapping[Any, str]]
    ) -> None:
        names = [column_name(str(name), place) for place, name in enumerate(frame.columns)]
        super().__init__(names, Detected(format=kind))
        self._frame = frame.set_axis(names, axis="columns")
        self._labels = labels

    def _rows(self) -> int:
        return len(self._frame)

    def _series(self, name: str) -> "pd.Series[Any]":
        return self._frame[name]

    def _column(self, name: str) -> RawColumn:
        labels = {text_of(code): label for code, label in self._labels.get(name, {}).items()}
        if not labels:
            return super()._column(name)
        codes: Texts = texts_from(self._series(name))
        stored = codes.spellings.to_pylist()
        unlabelled = sum(code not in labels for code in stored)
        if unlabelled == len(stored):
            return super()._column(name)
        named = pa.array([labels.get(code) or code for code in stored], pa.large_string())
        # Ages with 99 labelled "refused" are numbers with a stray word, which --missing settles.
        return replace(codes.respelled(named), declared=unlabelled <= _SCALE_POINTS, decimal=".")


def open_stata(stream: Stream, options: ReaderOptions) -> LabelledFile:
    with pd.read_stata(
        stream.seekable(), convert_categoricals=False, iterator=True, compression=None
    ) as reader:
        frame, sets = reader.read(), reader.value_labels()  # type: ignore[attr-defined]
        # pandas has no public way to ask which set of labels a variable uses.
        used = getattr(reader, "_lbllist", frame.columns)
    labels = {name: sets.get(key, {}) for name, key in zip(frame.columns, used, strict=True)}
    return LabelledFile("stata", frame, labels)


def open_sas(stream: Stream, options: ReaderOptions) -> LabelledFile:
    frame = pd.read_sas(
        stream.seekable(), format="sas7bdat", encoding=options.encoding or "infer", compression=None
    )
    return LabelledFile("sas", frame, {})


def open_sas_transport(stream: Stream, options: ReaderOptions) -> LabelledFile:
    frame = pd.read_sas(
        stream.seekable(), format="xport", encoding=options.encoding or "cp1252", compression=None
    )
    for name in frame.select_dtypes("float"):
        # pandas turns the format's zero into its smallest number, 16 to the power -65.
        frame[name] = frame[name].mask(frame[name].abs() == 16.0**-65, 0.0)
    return LabelledFile("sas", frame, {})


def open_spss(stream: Stream, options: ReaderOptions) -> LabelledFile:
    try:
        import pyreadstat
    except ImportError:
        raise InputError("SPSS files need an extra: pip install 'ppdm[spss]'.") from None
    file = stream.seekable()
    frame, about = pyreadstat.read_sav(
        str(file) if isinstance(file, Path) else file, encoding=options.encoding
    )
    return LabelledFile("spss", frame, about.variable_value_labels)
