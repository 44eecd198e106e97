"""Between pandas and ppdm's own tables. A frame's types are taken at their word."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray
from pandas.api import types

from ppdm.common.basics.errors import InputError
from ppdm.common.basics.names import find_column, match_column
from ppdm.common.basics.text import csv_safe, printable
from ppdm.common.data.cells import Texts, days_of, moments_of, text_of, texts_of
from ppdm.common.data.split import unweighted
from ppdm.common.data.table import Categories, Column, Floats, Numbers, Table

_NUMBER_KINDS = ("integer", "floating", "mixed-integer-float", "decimal", "empty")
_DATE_KINDS = ("datetime64", "datetime", "date")
_DURATION_KINDS = ("timedelta64", "timedelta")
# A CSV file may be shown on a terminal, and direction controls reorder what stands beside them.
_CONTROLS = "\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069"


def table_from_frame(frame: Any, *, categorical: Collection[str] = ()) -> Table:
    """From a DataFrame or a 2-D array. Text and booleans are categories."""
    if not isinstance(frame, pd.DataFrame):
        if np.ndim(frame) != 2:
            raise InputError("A table has rows and columns. Give a DataFrame or a 2-D array.")
        frame = pd.DataFrame(frame)
    names = names_of(frame)
    forced = {match_column(str(name), names) for name in categorical}
    columns: dict[str, Column] = {}
    for name, (_, series) in zip(names, frame.items(), strict=True):
        column = texts_from(series) if name in forced else column_from(series)
        if isinstance(column, Numbers) and (infinite := np.isinf(column.values)).any():
            raise InputError(
                f"Column {name!r} has an infinite value in row {infinite.argmax() + 1}. "
                "Replace it with a number, or leave it empty."
            )
        columns[name] = column.categories() if isinstance(column, Texts) else column
    return Table(columns, len(frame))


def names_of(frame: pd.DataFrame) -> tuple[str, ...]:
    names = tuple(str(name) for name in frame.columns)
    for name, count in Counter(names).items():
        if count > 1:
            raise InputError(f"{count} columns are named {name!r}. Give each its own name.")
    return names


def with_id_column(frame: pd.DataFrame, id_name: str | None) -> pd.DataFrame:
    """The same frame, unless its ID is a level of the index."""
    if id_name is None or id_name in (names := names_of(frame)):
        return frame
    levels = {str(level): level for level in frame.index.names if level is not None}
    found = find_column(id_name, [*names, *(level for level in levels if level not in names)])
    return frame if found is None or found in names else frame.reset_index([levels[found]])


def categories_from(values: Any) -> Categories:
    """Any 1-D values as class labels or categories. 1.0 is "1", and True is "true"."""
    return texts_from(values if isinstance(values, pd.Series) else pd.Series(values)).categories()


def column_from(series: "pd.Series[Any]") -> Numbers | Texts:
    kind = types.infer_dtype(series, skipna=True)
    if kind == "complex":
        raise InputError(f"Column {str(series.name)!r} holds complex numbers. Give real ones.")
    if kind in _NUMBER_KINDS or (series.dtype == object and series.isna().all()):
        return Numbers(np.ascontiguousarray(series.to_numpy(np.float64, na_value=np.nan)))
    if kind in _DATE_KINDS or isinstance(series.dtype, pd.PeriodDtype):
        return Numbers(days_of(_moments(series)), is_date=True)
    if kind in _DURATION_KINDS:
        days = pd.to_timedelta(series) / pd.Timedelta(days=1)
        return Numbers(np.asarray(days, np.float64))
    return texts_from(series)


def texts_from(series: "pd.Series[Any]") -> Texts:
    """Every value as text. Integers keep all their digits."""
    try:
        if isinstance(series.dtype, pd.StringDtype) or types.is_integer_dtype(series.dtype):
            return Texts.of(pa.array(series), declared=True)
        if series.dtype == np.float64:
            return texts_of(Numbers(series.to_numpy()))
        codes, values = pd.factorize(series)
        listed = values.to_numpy() if series.dtype == np.float32 else values
        spellings = pa.array([text_of(value) for value in listed], pa.large_string())
    except (TypeError, UnicodeError, pa.ArrowException):
        raise InputError(
            f"Column {str(series.name)!r} holds something other than text, numbers and dates, "
            "such as lists. Drop it, or give one value in each cell."
        ) from None
    return Texts.coded(codes, spellings, declared=True)


def frame_from_table(table: Table) -> pd.DataFrame:
    columns = {name: values_of(column) for name, column in table.items()}
    return pd.DataFrame(columns, index=pd.RangeIndex(table.rows))


def values_of(column: Column) -> "pd.Categorical[str] | NDArray[Any]":
    if isinstance(column, Categories):
        return pd.Categorical.from_codes(column.codes, pd.Index(column.names, dtype="str"))
    return moments_of(column.values) if column.is_date else column.values


def predictions_frame(
    model: str,
    classes: Sequence[str],
    shares: Floats,
    class_weights: Sequence[float] | None = None,
) -> pd.DataFrame:
    """The class with the highest weighted share, then each class's probability."""
    headers = [f"{model} P({name})" for name in classes]
    frame = pd.DataFrame(unweighted(shares, class_weights).round(6), columns=headers)
    predicted = np.array(classes, object)[shares.argmax(axis=1)]
    predicted[np.isnan(shares).any(axis=1)] = None  # An erased person.
    frame.insert(0, model, pd.Series(predicted, dtype="category"), allow_duplicates=True)
    return frame


def write_csv(frame: pd.DataFrame, path: Path | BinaryIO) -> None:
    """Write UTF-8 in which no header or text cell can run as a spreadsheet formula."""
    safe = pd.DataFrame({place: _safe(series) for place, (_, series) in enumerate(frame.items())})
    header = [_safe_cell(str(name)) for name in frame.columns]
    try:
        safe.to_csv(path, header=header, index=False, encoding="utf-8", lineterminator="\n")
    except OSError as error:
        reason = error.strerror or "its folder does not exist"
        raise InputError(f"Cannot write {path}: {reason}. Choose another place.") from None


def _safe(series: "pd.Series[Any]") -> Any:
    if series.dtype.kind in "biufmM":
        return series.array
    texts = texts_from(series)
    suspects = pd.Series(texts.spellings, dtype="str")
    # Only a cell with one of these characters can need changing, so most are never visited.
    risky = suspects.str.contains(f"[-=+@＝＋－＠\t\n{_CONTROLS}]")
    suspects[risky] = suspects[risky].map(_safe_cell).astype("str")
    return suspects.array.take(texts.codes, allow_fill=True)


def _safe_cell(text: str) -> str:
    return csv_safe(re.sub(f"[{_CONTROLS}]", lambda found: printable(found[0]), text))


def _moments(series: "pd.Series[Any]") -> NDArray[np.datetime64]:
    if isinstance(series.dtype, pd.PeriodDtype):
        series = series.dt.to_timestamp()
    if isinstance(series.dtype, pd.ArrowDtype):
        return np.asarray(pa.array(series).to_numpy(zero_copy_only=False), "datetime64[us]")
    return pd.to_datetime(series, utc=True).dt.tz_localize(None).to_numpy("datetime64[us]")
