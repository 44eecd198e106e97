"""`as_trained` in SQL: read a model's columns as in training, or give no prediction."""

import csv
import re
import unicodedata
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any

import sqlalchemy as sa

from ppdm.api.sql_dialects import JULIAN_1970, Dialect, Sql, let
from ppdm.common.basics.errors import InputError
from ppdm.common.data.cells import MICROSECONDS_PER_DAY
from ppdm.readers import as_trained
from ppdm.readers.as_trained import Trained
from ppdm.readers.cells.missing_values import AMONG_VALUES, ANYWHERE, NEGATIVE_CODES

# What stands for a cell that cannot be read. No category is empty.
_UNREADABLE = {"number": 1e300, "date": 1e300, "category": ""}
_ROWS_JUDGED = 1000


def scoring_query(
    dialect: Dialect,
    table: str,
    columns: Mapping[str, Trained],
    outputs: Callable[[list[Sql]], Mapping[str, Sql]],
    id_name: str | None = None,
) -> str:
    """A SELECT of the table's columns, or only its ID, and then of the named `outputs`.

    `outputs` is given `read_as_trained` of each of `columns`, and need not mind unreadable cells:
    a row with one gets NULL, as do all rows of a table that `as_trained` would refuse.
    """
    *schema, name = next(csv.reader([table], delimiter=".")) or [""]
    if not name or len(schema) > 1 or "" in (*schema, *columns, id_name):
        raise InputError("A table or column needs a name in SQL. Check --table and --id.")
    # Quoted, as a word that SQLAlchemy does not know as reserved may be so on the server.
    named = [sa.quoted_name(each, True) for each in (name, *schema, *columns)]
    names = [*named[1 + len(schema) :], *([sa.quoted_name(id_name, True)] if id_name else [])]
    source = sa.table(named[0], *map(sa.column, names), schema=named[1] if schema else None)

    def read(rows: sa.FromClause) -> sa.Select[Any]:
        values = (read_as_trained(dialect, rows.c[n], each) for n, each in columns.items())
        return sa.select(*(value.label(f"c{place}") for place, value in enumerate(values)))

    # With an alias, as SQLite takes a bare unknown "name" for a string.
    rows, sample = source.alias("t"), source.alias("s")
    query = sa.select(rows.c[id_name] if id_name else sa.text("t.*")).select_from(rows)
    if not columns:
        return dialect.compiled(query.add_columns(*(v.label(n) for n, v in outputs([]).items())))
    some = read(sample).select_from(sample).limit(_ROWS_JUDGED).subquery("sample")
    faults = [f for pair in zip(some.c, columns.values(), strict=True) for f in _faults(*pair)]
    row = read(rows).correlate(rows).limit(1).subquery("r")
    unread = [v == _UNREADABLE[t.kind] for v, t in zip(row.c, columns.values(), strict=True)]
    if faults:
        judged = sa.select(sa.or_(*faults).label("is_unfit")).select_from(some).subquery("judged")
        query = query.join(judged, sa.true())
        unread.append(sa.literal_column("judged.is_unfit"))
    for heading, value in outputs(list(row.c)).items():
        checked = sa.select(sa.case((sa.or_(*unread), None), else_=value)).select_from(row)
        query = query.add_columns(checked.scalar_subquery().label(heading))
    return dialect.compiled(query)


def read_as_trained(dialect: Dialect, cell: Sql, trained: Trained) -> Sql:
    """A number, a date as days from 1970, or a category's name. NULL if it is missing."""

    def value(text: Sql) -> Sql:
        if trained.kind == "category":
            return _category(text, trained.known)
        if trained.kind == "date":
            found = let(dialect.microseconds(text), _days)
        else:
            found = let(dialect.number(cell, text), _measured)
        is_missing = sa.func.coalesce(text, "").in_(["", *AMONG_VALUES])
        return sa.case((~is_missing, sa.func.coalesce(found, _UNREADABLE[trained.kind])))

    return let(dialect.text(cell), value)


def _days(microseconds: Sql) -> Sql:
    """In two parts as in `days_of`, to give the same float."""
    day, rest = (microseconds.op(sign)(MICROSECONDS_PER_DAY) for sign in "/%")
    return day - JULIAN_1970 + sa.cast(rest, sa.Double).op("/")(MICROSECONDS_PER_DAY).self_group()


def _measured(number: Sql) -> Sql:
    """Whether -999 stands for "not known" depends on the rest of its column."""
    return sa.case((number.between(-1e299, 1e299) & number.not_in(NEGATIVE_CODES), number))


def _category(text: Sql, known: Collection[str]) -> Sql:
    known = [name for name in known if "\0" not in name]  # No database's text holds one.
    lower, meant = sa.func.lower(text), as_trained.by_meaning(known)
    is_decimal = text.like("%.%") & (sa.func.ltrim(text, "-.0123456789") == "")
    meaning = sa.case(
        (is_decimal, sa.func.rtrim(sa.func.rtrim(text, "0"), ".")),
        (lower.in_(as_trained.ANSWERS), lower),
        else_=text,
    )
    meant |= {s: name for name in known if (s := unicodedata.normalize("NFD", name)) != name}
    is_numeral = [bool(re.fullmatch(r"[-.\d]+", name)) for name in known]
    # A reader takes these by what else the column holds, which one row does not show.
    doubts: list[Sql] = [
        text.in_(sorted(set(AMONG_VALUES) - set(ANYWHERE)) if all(is_numeral) else ["NA"]),
        lower.in_(list(as_trained.near_misses(known))),
        text.like('="%"'),
    ]
    if known and set(known) <= {"true", "false"}:
        doubts = [sa.true()]
    elif any(is_numeral):  # 1,000 or +2 or 2e0
        is_plain = (sa.func.ltrim(text, "-.0123456789") == "") & ~text.like(".%")
        doubts.append((sa.func.ltrim(lower, "-.0123456789+,e' ") == "") & ~is_plain)
    unknown = sa.case((sa.or_(*doubts), _UNREADABLE["category"]), else_=text)
    return sa.case(
        (text.in_(known), text),
        (sa.func.coalesce(text, "").in_(["", *ANYWHERE]), None),
        else_=sa.case(meant, value=meaning, else_=unknown) if meant else unknown,
    )


def _faults(value: Sql, trained: Trained) -> Iterator[Sql]:
    """The refusals of `as_trained`, as aggregates."""
    is_read = value != _UNREADABLE[trained.kind]

    def count(condition: Sql) -> Sql:
        return sa.func.count(sa.case((is_read & condition, 1)))

    filled = count(sa.true())
    if trained.kind == "category" and trained.known:
        rows, distinct = as_trained.enough_to_judge(trained.known_share)
        is_known = value.in_([name for name in trained.known if "\0" not in name])
        unseen = sa.func.count(sa.case((~is_known, value)).distinct())
        seen = count(is_known) >= as_trained.SEEN_SHARE * filled
        yield (sa.func.count(value) >= rows) & (unseen >= distinct) & ~seen
    elif trained.scale:
        size, (low, high) = sa.func.abs(value), trained.scale
        for beyond in (count(size > min(high, 1e300)), count((size > 0) & (size < low))):
            yield (beyond >= as_trained.STRAY_ROWS) & (2 * beyond > filled)
