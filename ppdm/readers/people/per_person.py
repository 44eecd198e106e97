"""Turn a row for each event into a row for each person."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from ppdm.common.basics.errors import InputError
from ppdm.common.basics.names import find_column, quoted
from ppdm.common.basics.text import counted
from ppdm.common.data.cells import Texts, flags, texts_of
from ppdm.common.data.table import Codes, Floats, Numbers, Positions
from ppdm.common.model.options import ReaderOptions
from ppdm.readers.cells.places import place
from ppdm.readers.formats.source import Source, Wanted
from ppdm.readers.inference.type_inference import TypedCells
from ppdm.readers.people.roles import Cast, absent_column

_ARITHMETIC = ("sum", "mean", "min", "max")
_HOWS = (*_ARITHMETIC, "count", "distinct", "first", "last")


@dataclass(frozen=True)
class Summary:
    column: str
    how: str

    @property
    def name(self) -> str:
        return f"{self.column}_{self.how}"


def summaries_in(source: Source, options: ReaderOptions, *, lenient: bool = False) -> list[Summary]:
    summaries = []
    for typed, how in options.summaries:
        if not typed or how not in _HOWS:
            raise InputError(
                f"--per-person takes COL=HOW, such as cost=sum. HOW is one of {', '.join(_HOWS)}."
            )
        if (column := find_column(typed, source.names)) is not None:
            summaries.append(Summary(column, how))
        elif not lenient:
            raise absent_column("--per-person", typed, source.names, source.header_is_certain)
    if taken := [each.name for each in summaries if each.name in source.names]:
        raise InputError(f"--per-person would make {quoted(taken)}, which it has. Rename that.")
    return list(dict.fromkeys(summaries))


def events_wanted(cast: Cast, summaries: list[Summary]) -> Wanted:
    """The file's own columns, of which the people's columns are made."""
    made = {each.name: each.column for each in summaries}
    names = dict.fromkeys(made.get(name, name) for name in cast.wanted.names)
    names.pop(str(cast.id))
    # 007 must stay 007 where it is carried over as a category.
    carried = {s.column for s in summaries if s.name in cast.wanted.text and s.how in _HOWS[-2:]}
    summed = {each.column for each in summaries if each.how in _ARITHMETIC}
    label = set() if cast.numeric_label else {cast.label}
    text = (cast.categorical | label | (carried - summed)) & names.keys()
    return Wanted(
        inferred=tuple(name for name in names if name not in text),
        text=tuple(name for name in names if name in text),
        id=cast.id,
        label=cast.label,
    )


def summarised(
    events: TypedCells, cast: Cast, summaries: list[Summary], required: Collection[str | None]
) -> TypedCells:
    """People in the order of their first rows, with the summaries and each column that is the
    same in all of a person's rows. Any other is left out, unless it is `required`."""
    assert events.ids is not None
    if len(empty := np.flatnonzero(flags(pc.equal(events.ids, "")))):
        raise InputError(
            f"The ID column {cast.id!r} is empty in {counted(len(empty), 'row')}: "
            f"{place(events.lines, empty)}. Give each event its person's ID, or remove those rows."
        )
    ids = Texts.of(events.ids)
    people = _People(ids.codes)
    made = {each.name: each for each in summaries}
    sources = {each.column for each in summaries}
    columns, varying = {}, []
    for name in (*cast.wanted.inferred, *cast.wanted.text):
        if summary := made.get(name):
            column = people.summary(events.columns.get(summary.column, ids), summary)
            is_code = name in cast.wanted.text and isinstance(column, Numbers)
            columns[name] = texts_of(column) if isinstance(column, Numbers) and is_code else column
        elif name in sources and name not in required:
            continue
        elif not len(rows := people.departures(events.columns[name])):
            columns[name] = people.summary(events.columns[name], Summary(name, "first"))
        elif name in required:
            raise InputError(
                f"Column {name!r} differs between one person's rows: {place(events.lines, rows)}. "
                f"Give the likes of --per-person '{name}=last', and use '{name}_last' in its place."
            )
        else:
            varying.append(name)
    left_out = (
        f"What differs between a person's rows is left out: {quoted(varying)}. To use such a "
        "column, sum it up with --per-person."
    )
    return replace(
        events,
        columns=columns,
        rows=len(ids.spellings),
        ids=ids.spellings,
        lines=None if events.lines is None else events.lines[people.first_rows()],
        warnings=(left_out,) * bool(varying) + events.warnings,
    )


class _People:
    """Missing values count for nothing: a person who has only those has a missing sum."""

    def __init__(self, person: Codes) -> None:
        self._person = person

    def first_rows(self) -> Positions:
        return np.unique(self._person, return_index=True)[1]

    def departures(self, column: Numbers | Texts) -> Positions:
        """The rows whose value is not their person's first."""
        values = _values(column)
        first = self._grouped(values, "first")[self._person]
        return np.flatnonzero((values != first) & ~np.isnan(values))

    def summary(self, column: Numbers | Texts, summary: Summary) -> Numbers | Texts:
        how = summary.how
        if how in _ARITHMETIC:
            column = _quantities(column, summary)
        values = self._grouped(_values(column), how)
        if how in ("count", "distinct"):
            return Numbers(values)
        if isinstance(column, Numbers):
            return Numbers(values, is_date=column.is_date)
        return Texts.coded(np.nan_to_num(values, nan=-1), column.spellings)

    def _grouped(self, values: Floats, how: str) -> Floats:
        groups = pd.Series(values).groupby(self._person)
        found = (
            groups.sum(min_count=1)
            if how == "sum"
            else groups.agg(how.replace("distinct", "nunique"))
        )
        return np.asarray(found, np.float64)


def _values(column: Numbers | Texts) -> Floats:
    if isinstance(column, Numbers):
        return column.values
    return np.where(column.codes < 0, np.nan, column.codes)


def _quantities(column: Numbers | Texts, summary: Summary) -> Numbers:
    if isinstance(column, Texts) and set(column.spellings[:3].to_pylist()) <= {"true", "false"}:
        return Numbers(column.per_row(flags(pc.equal(column.spellings, "true")) * 1.0, np.nan))
    if isinstance(column, Texts) or (column.is_date and summary.how == "sum"):
        kind = "categories" if isinstance(column, Texts) else "dates"
        raise InputError(
            f"Column {summary.column!r} holds {kind}, which have no {summary.how}. Give "
            "--per-person count, distinct, first or last for it."
        )
    return column
