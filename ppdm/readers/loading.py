"""From a file or a DataFrame to a party's holding, or to a DataFrame."""

import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ppdm.common.basics import limits, progress
from ppdm.common.basics.errors import InputError
from ppdm.common.basics.locations import DatabaseUrl, Location, locate
from ppdm.common.basics.names import find_column, quoted
from ppdm.common.basics.text import printable
from ppdm.common.data.cells import Texts, is_whole, texts_of
from ppdm.common.data.dataset import Dataset
from ppdm.common.data.frames import values_of
from ppdm.common.data.table import Column, Numbers, Table
from ppdm.common.model.options import ColumnRoles, ReaderOptions
from ppdm.readers.formats.file_types import open_source
from ppdm.readers.formats.in_memory import FrameSource
from ppdm.readers.formats.source import Source
from ppdm.readers.inference.conventions import Conventions
from ppdm.readers.inference.type_inference import TypedCells, read_typed
from ppdm.readers.people.per_person import Summary, events_wanted, summaries_in, summarised
from ppdm.readers.people.roles import Cast, cast_columns, id_column

_MAX_WARNINGS = 8
_MANY_SPELLINGS = 10_000
_DETECT_ALL = ReaderOptions()

Origin = Location | pd.DataFrame


@dataclass(frozen=True, eq=False)
class Loaded:
    names: tuple[str, ...]
    cast: Cast
    cells: TypedCells


def read_table(
    path: str | os.PathLike[str] | DatabaseUrl,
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
    skip_lines: str | int | Iterable[int] = (),
    last_row: int | None = None,
    table: str | None = None,
    query: str | None = None,
    per_person: Mapping[str, str | Iterable[str]] | None = None,
) -> pd.DataFrame:
    """Read a file or a database as every command does.

    `path` names delimited text, Parquet, a workbook, ARFF, Stata, SAS, SPSS or SQLite, or is a
    SQLAlchemy URL. A database takes a `table` or a `query`. With `per_person={"cost": ["sum"]}`,
    a row for each event becomes a row for each person, with the column `cost_sum`.

    Numbers come back as int64 or float64, dates as datetime64, and the rest as categoricals, or
    as text if a long column seldom repeats itself. The `id` column is text, exactly as the file
    spells it, and `categorical` columns are categories whatever they hold. Each other argument
    overrides something that is otherwise detected.
    `header_row`, `skip_lines` and `last_row` are the file's lines, counted from 1 as a numbered
    `sheet` is. `header_row=0` means no header.

    Raises InputError, naming the column and line, where the file is faulty or ambiguous.
    """
    if not isinstance(path, str | os.PathLike | DatabaseUrl):
        raise InputError(f"read_table takes a path or a database URL, not a {type(path).__name__}.")
    stated = {name: given for name, given in locals().items() if name in ReaderOptions.model_fields}
    stated |= {name: str(stated[name]) for name in ("sheet", "table") if stated[name] is not None}
    stated |= {"missing": _listed(missing), "per_person": per_person or ()}
    roles = ColumnRoles.checked({"id": id, "categorical": _listed(categorical)}, "read_table")
    file = locate(path)
    loaded = load(file, roles, ReaderOptions.checked(stated, "read_table"))
    _warn(file, loaded.cells.warnings)
    columns = {name: _pandas_values(column) for name, column in loaded.cells.columns.items()}
    if loaded.cast.id is not None:
        ids = pd.Series(loaded.cells.ids, dtype="str")
        columns[loaded.cast.id] = ids.mask(ids == "")
    return pd.DataFrame(
        {name: columns[name] for name in loaded.names if name in columns}, copy=False
    )


def load_dataset(
    source: Origin,
    roles: ColumnRoles,
    options: ReaderOptions = _DETECT_ALL,
    *,
    lenient: bool = False,
    one_of_several: bool = False,
    identifying: Collection[str] = (),
) -> Dataset:
    """With `lenient`, flags may name columns that this table lacks, other than the ID.

    Where the options also serve other tables, this is `one_of_several`, and some may not apply.
    The `identifying` columns become `match_fields`, as they are spelled, and are no features.
    """
    loaded = load(source, roles, options, lenient=lenient, one_of_several=one_of_several)
    cast, cells = loaded.cast, loaded.cells
    # Names and addresses are untidy by nature, and the match keys allow for that.
    about_them = tuple(f"Column {name!r}" for name in identifying)
    _warn(source, tuple(each for each in cells.warnings if not each.startswith(about_them)))
    with _naming(source):
        columns = {
            n: _column(n, column) for n, column in cells.columns.items() if n not in identifying
        }
    fields = {n: c for n, c in cells.columns.items() if n in identifying and isinstance(c, Texts)}
    label = None if cast.label is None else columns[cast.label]
    if isinstance(label, Numbers):
        label = texts_of(label).categories()
    return Dataset(
        features=Table(
            {name: columns[name] for name in cast.features if name in columns}, cells.rows
        ),
        label_name=cast.label,
        label=label,
        sensitive=tuple(name for name in cast.sensitive if name in columns),
        match_fields=fields,
        id_name=cast.id,
        ids=cells.ids,
        lines=cells.lines,
        all_columns=loaded.names,
    )


def column_names(location: Location, options: ReaderOptions = _DETECT_ALL) -> tuple[str, ...]:
    """Those that --per-person makes come last."""
    with _naming(location := locate(location)):
        source = open_source(location, options)
        return (*source.names, *(each.name for each in summaries_in(source, options)))


def load(
    origin: Origin,
    roles: ColumnRoles,
    options: ReaderOptions,
    *,
    lenient: bool = False,
    one_of_several: bool = False,
) -> Loaded:
    conventions = Conventions.of(options)
    with _naming(origin):
        if isinstance(origin, pd.DataFrame):
            source: Source = FrameSource(origin, roles)
        else:
            source = open_source(locate(origin), options)
        _check_choice_of_rows(source, options, only_warn=one_of_several)
        if summaries := summaries_in(source, options, lenient=lenient):
            return _load_events(source, summaries, roles, options, lenient=lenient)
        cast = cast_columns(source.names, roles, certain=source.header_is_certain, lenient=lenient)
        return Loaded(source.names, cast, read_typed(source, cast.wanted, conventions))


def _check_choice_of_rows(source: Source, options: ReaderOptions, *, only_warn: bool) -> None:
    """A query that was silently ignored could bring in people whom it is meant to leave out."""
    for name in ("table", "query", "skip_lines", "last_row"):
        if getattr(options, name) and name not in source.takes:
            fault = (
                f"--{name.replace('_', '-')} does not apply to this {source.detected.format} table"
            )
            if not only_warn:
                raise InputError(f"{fault}. Leave it out.")
            source.warnings.append(f"{fault}, which is read without it.")


def _load_events(
    source: Source,
    summaries: list[Summary],
    roles: ColumnRoles,
    options: ReaderOptions,
    *,
    lenient: bool,
) -> Loaded:
    if (id_name := id_column(roles.id, source.names)) is None:
        raise InputError(
            "--per-person needs to know whose each row is. Name that column with --id."
        )
    names = (*source.names, *(each.name for each in summaries))

    roles = roles.replace(
        id=id_name,
        drop=options.with_summaries(roles.drop),
        sensitive=options.with_summaries(roles.sensitive),
    )
    cast = cast_columns(names, roles, certain=source.header_is_certain, lenient=lenient)
    if lost := [each.name for each in summaries if find_column(each.column, roles.drop)]:
        source.warnings.append(
            f"What is made from a dropped column is dropped too: {quoted(lost)}."
        )
    events = read_typed(source, events_wanted(cast, summaries), Conventions.of(options))
    required = {cast.label, *(find_column(name, names) for name in roles.keep)}
    people = summarised(events, cast, summaries, required)
    features = tuple(name for name in cast.features if name in people.columns)
    sensitive = tuple(name for name in cast.sensitive if name in people.columns)
    return Loaded(names, replace(cast, features=features, sensitive=sensitive), people)


def _prefix(origin: Origin) -> str:
    return "" if isinstance(origin, pd.DataFrame) else f"{printable(str(locate(origin)))}: "


@contextmanager
def _naming(origin: Origin) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        error.args = (f"{_prefix(origin)}{error}",)  # It keeps its type, such as LoginRefused.
        raise error from None


def _warn(origin: Origin, warnings: tuple[str, ...]) -> None:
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
