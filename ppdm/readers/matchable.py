"""Read a party's table for a study with `match_on`, whose fields are set apart from the rest."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial

import pandas as pd

from ppdm.common.basics import progress
from ppdm.common.basics.errors import InputError
from ppdm.common.basics.names import find_column, folded, quoted
from ppdm.common.data.cells import Texts
from ppdm.common.data.dataset import Dataset
from ppdm.common.data.frames import names_of, with_id_column
from ppdm.common.model.options import ColumnRoles, PartyOptions
from ppdm.readers.loading import Origin, column_names, load_dataset
from ppdm.readers.people.match_fields import normalised
from ppdm.readers.people.roles import ROW_NUMBERS, id_column


def load_matchable(
    source: Origin,
    roles: ColumnRoles,
    options: PartyOptions,
    match_on: Sequence[str],
    *,
    lenient: bool = False,
    one_of_several: bool = False,
) -> Dataset:
    """As `load_dataset`. With `match_on`, the table need have no ID."""
    load = partial(load_dataset, lenient=lenient, one_of_several=one_of_several)
    if not match_on:
        return load(source, roles, options.reader)
    names = _names(source, roles, options)
    columns = {field: _column_for(field, names, options, one_of_several) for field in match_on}
    if len(set(columns.values())) < len(columns):
        raise InputError("Each field of match_on needs a column of its own. Check --match.")
    if unused := {folded(field) for field, _ in options.match_pairs} - set(map(folded, match_on)):
        progress.warn(f"--match names {quoted(sorted(unused))}, which match_on does not list.")
    if isinstance(source, pd.DataFrame):
        source = _in_local_time(source, columns.values())
    id_name = id_column(roles.id, names)
    if id_name is not None and one_of_several:
        id_name = find_column(id_name, names)
    roles = _apart(roles.replace(id=id_name), list(columns.values()), names, options)
    dataset = load(source, roles, options.reader, identifying=columns.values())
    fields = {}
    for field, name in columns.items():
        if name != dataset.id_name and name not in dataset.match_fields:
            raise InputError(
                f"Column {name!r} differs between one person's rows, or is summed up. Give the "
                f"likes of --per-person '{name}=last' --match '{field}={name}_last'."
            )
        cells = Texts.of(dataset.ids) if name == dataset.id_name else dataset.match_fields[name]
        fields[field] = normalised(field, name, cells, options.date_format)
    return replace(dataset, match_fields=fields, match_columns=tuple(columns.values()))


def _names(source: Origin, roles: ColumnRoles, options: PartyOptions) -> tuple[str, ...]:
    if not isinstance(source, pd.DataFrame):
        return column_names(source, options.reader)
    summaries = (f"{column}_{how}" for column, how in options.summaries)
    return (*names_of(with_id_column(source, roles.id)), *summaries)


def _in_local_time(frame: pd.DataFrame, columns: Collection[str]) -> pd.DataFrame:
    """In UTC, as other times are read, a birth could fall on another day."""
    zoned = [n for n in columns if isinstance(frame.dtypes.get(n), pd.DatetimeTZDtype)]
    return frame.assign(**{name: frame[name].dt.tz_localize(None) for name in zoned})


def _column_for(
    field: str, names: Collection[str], options: PartyOptions, one_of_several: bool
) -> str:
    """Where the options serve several tables, --match may name another table's column."""
    stated = [column for own, column in options.match_pairs if folded(own) == folded(field)]
    for typed in [*stated, field] if one_of_several or not stated else stated[-1:]:
        if found := find_column(typed, names):
            return found
    raise InputError(
        f"The study matches people on {field!r}, and this table has no column "
        f"{(stated or [field])[-1]!r}. Name its column with --match {field}=COL. `ppdm inspect "
        "FILE` lists them."
    )


def _apart(
    roles: ColumnRoles, columns: list[str], names: Collection[str], options: PartyOptions
) -> ColumnRoles:
    """Roles under which these columns are read as text, and nothing else is made from them."""
    for typed in (*roles.keep, *filter(None, [roles.label])):
        if (name := find_column(typed, names)) in columns and typed != roles.id:
            raise InputError(
                f"Column {name!r} is a field of match_on, and those are never released. It can be "
                "neither the label nor under --keep."
            )
    sources = [column for column, how in options.summaries if f"{column}_{how}" in columns]
    related = {find_column(name, names) for name in options.with_summaries([*columns, *sources])}
    related -= {None, *columns, *(find_column(name, names) for name in sources)}
    drop = [typed for typed in roles.drop if find_column(typed, names) not in (*columns, *sources)]
    # An earlier study of the label alone keeps only its ID, which may have been the row numbers.
    keep = [typed for typed in roles.keep if typed != ROW_NUMBERS or typed in names]
    return roles.replace(
        keep=(*keep, *columns) if roles.keep else (),
        drop=(*drop, *related),
        categorical=(*roles.categorical, *columns),
    )
