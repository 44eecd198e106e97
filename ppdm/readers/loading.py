"""From a file or a DataFrame to a party's holding, or to a DataFrame."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ppdm.common.basics import limits, progress
from ppdm.common.basics.errors import InputError
from ppdm.common.basics.text import printable
from ppdm.common.data.cells import Texts, is_whole
from ppdm.common.data.dataset import Dataset
from ppdm.common.data.frames import values_of
from ppdm.common.data.table import Categories, Column, Numbers, Table
from ppdm.common.model.options import ColumnRoles, ReaderOptions
from ppdm.readers.conventions import Conventions
from ppdm.readers.file_types import open_source
from ppdm.readers.in_memory import FrameSource
from ppdm.readers.roles import Cast, cast_columns
from ppdm.readers.source import Source
from ppdm.readers.type_inference import TypedCells, read_typed

_MAX_WARNINGS = 8
_MANY_SPELLINGS = 10_000
_DETECT_ALL = ReaderOptions()


@dataclass(frozen=True, eq=False)
class Loaded:
    names: tuple[str, ...]
    cast: Cast
    cells: TypedCells


def read_table(
    path: str | os.PathLike[str],
    *,
    id: str | None = None,
    categorical: str | Iterable[str] = (),
    sheet: str | int | None = None,
    encoding: str | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    thousands: str | None = None,
    header_row: int | None = None,
    missing: str | Iterable[str] = (),
    date_format: str | None = None,
) -> pd.DataFrame:
    """Read delimited text, Parquet, a workbook, ARFF, Stata, SAS or SPSS as every command does.

    Numbers come back as int64 or float64, dates as datetime64, and the rest as categoricals, or
    as text if a long column seldom repeats itself. The `id` column is text, exactly as the file
    spells it, and `categorical` columns are categories whatever they hold. Each other argument
    overrides something that is otherwise detected.
    `header_row` and a numbered `sheet` count from 1, and `header_row=0` means no header.

    Raises InputError, naming the column and line, where the file is faulty or ambiguous.
    """
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"read_table takes the path of a file, not a {type(path).__name__}.")
    stated = {
        "sheet": None if sheet is None else str(sheet),
        "encoding": encoding,
        "delimiter": delimiter,
        "decimal": decimal,
        "thousands": thousands,
        "header_row": header_row,
        "missing": _listed(missing),
        "date_format": date_format,
    }
    roles = ColumnRoles.checked({"id": id, "categorical": _listed(categorical)}, "read_table")
    file = Path(path).expanduser()
    loaded = load(file, roles, ReaderOptions.checked(stated, "read_table"))
    _warn(file, loaded.cells.warnings)
    columns = {name: _pandas_values(column) for name, column in loaded.cells.columns.items()}
    if loaded.cast.id is not None:
        ids = pd.Series(loaded.cells.ids, dtype="str")
        columns[loaded.cast.id] = ids.mask(ids == "")
    return pd.DataFrame({name: columns[name] for name in loaded.names}, copy=False)


def load_dataset(
    source: Path | pd.DataFrame,
    roles: ColumnRoles,
    options: ReaderOptions = _DETECT_ALL,
    *,
    lenient: bool = False,
) -> Dataset:
    """With `lenient`, flags may name columns that this table lacks, other than the ID."""
    loaded = load(source, roles, options, lenient=lenient)
    cast, cells = loaded.cast, loaded.cells
    _warn(source, cells.warnings)
    with _naming(source):
        columns = {name: _column(name, column) for name, column in cells.columns.items()}
    label = None if cast.label is None else columns[cast.label]
    assert label is None or isinstance(label, Categories)
    return Dataset(
        features=Table({name: columns[name] for name in cast.features}, cells.rows),
        label_name=cast.label,
        label=label,
        sensitive=cast.sensitive,
        id_name=cast.id,
        ids=cells.ids,
        lines=cells.lines,
        all_columns=loaded.names,
    )


def column_names(path: Path, options: ReaderOptions = _DETECT_ALL) -> tuple[str, ...]:
    with _naming(path):
        return open_source(path, options).names


def load(
    origin: Path | pd.DataFrame,
    roles: ColumnRoles,
    options: ReaderOptions,
    *,
    lenient: bool = False,
) -> Loaded:
    conventions = Conventions.of(options)
    with _naming(origin):
        if isinstance(origin, pd.DataFrame):
            source: Source = FrameSource(origin, roles)
        else:
            source = open_source(Path(origin), options)
        cast = cast_columns(source, roles, lenient=lenient)
        return Loaded(source.names, cast, read_typed(source, cast.wanted, conventions))


def _prefix(origin: Path | pd.DataFrame) -> str:
    return "" if isinstance(origin, pd.DataFrame) else f"{printable(str(origin))}: "


@contextmanager
def _naming(origin: Path | pd.DataFrame) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{_prefix(origin)}{error}") from None


def _warn(origin: Path | pd.DataFrame, warnings: tuple[str, ...]) -> None:
    for warning in warnings[:_MAX_WARNINGS]:
        progress.warn(_prefix(origin) + warning)
    if (more := len(warnings) - _MAX_WARNINGS) > 0:
        progress.warn(f"{_prefix(origin)}`ppdm inspect` shows {more} more such warnings.")


def _column(name: str, column: Numbers | Texts) -> Column:
    if isinstance(column, Numbers):
        return column
    if len(column.spellings) > limits.MAX_CATEGORIES:
        raise InputError(
            f"Column {name!r} has more categories than the limit of {limits.MAX_CATEGORIES:,}, "
            f"as an identifier would. Give --drop {name!r}, or --id if it is the ID."
        )
    return column.categories()


def _pandas_values(column: Numbers | Texts) -> Any:
    if isinstance(column, Texts):
        if len(column.spellings) > max(_MANY_SPELLINGS, len(column) / 2):
            return pd.Series(column.cells(), dtype="str")
        return values_of(column.categories())
    if not column.is_date and is_whole(column.values):
        return column.values.astype(np.int64)
    return np.require(values_of(column), requirements="W")


def _listed(given: Any) -> tuple[str, ...]:
    several = isinstance(given, Iterable) and not isinstance(given, str)
    return tuple(map(str, given if several else () if given is None else [given]))
