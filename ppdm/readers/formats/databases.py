"""A table or a query of a database, read in batches. A column's type is that of its values."""

import re
from dataclasses import replace
from functools import partial
from typing import Any
from uuid import UUID

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa

from ppdm.common.basics.errors import InputError
from ppdm.common.basics.locations import Location, file_of
from ppdm.common.basics.names import find_column, quoted, unknown
from ppdm.common.data.cells import Texts
from ppdm.common.data.table import Numbers
from ppdm.common.model.options import ReaderOptions
from ppdm.readers.cells.dates import read_iso
from ppdm.readers.formats.batches import joined
from ppdm.readers.formats.connections import connected
from ppdm.readers.formats.decoding import known_encoding
from ppdm.readers.formats.expansion import check_cells
from ppdm.readers.formats.in_memory import exact_column, id_cells
from ppdm.readers.formats.source import Detected, RawTable, Source, Wanted, check_size, column_name

BATCH_CELLS = 200_000
_READS = re.compile(r"(\s|\(|--.*\n|/\*(?s:.*?)\*/)*+(select|with|values|table)\b", re.IGNORECASE)
# Each column, and whether this user may read it.
_GRANTS = {
    "postgresql": "SELECT attname, has_column_privilege(attrelid, attnum, 'SELECT') FROM "
    "pg_attribute WHERE attrelid = CAST(concat_ws('.', quote_ident(:schema), quote_ident(:name)) "
    "AS regclass) AND attnum > 0 AND NOT attisdropped ORDER BY attnum",
    "mysql": "SELECT column_name, INSTR(privileges, 'select') FROM information_schema.columns "
    "WHERE table_schema = COALESCE(:schema, DATABASE()) AND table_name = :name "
    "ORDER BY ordinal_position",
}


class Database(Source):
    takes = ("table", "query")

    def __init__(self, location: Location, options: ReaderOptions) -> None:
        if options.table is not None and options.query is not None:
            raise InputError("Give either --table or --query, and not both.")
        if options.query is not None and not _READS.match(options.query):
            raise InputError("--query takes one SELECT statement. For a whole table give --table.")
        self._query = options.query
        encoding = options.encoding and known_encoding(options.encoding)
        self._connected = partial(connected, location, encoding, for_query=bool(self._query))
        self._file = file_of(location)
        with self._connected() as connection:
            self._table = None if self._query else _find_table(connection, options.table)
            stored, withheld = self._stored_names(connection)
            kind = connection.dialect.name
        names = [column_name(name, place) for place, name in enumerate(stored)]
        table = None if self._table is None else self._table.fullname
        super().__init__(names, Detected(format=kind, table=table))
        self._stored = dict(zip(names, stored, strict=True))
        self._not_text: set[str] = set()
        if withheld:
            self.warnings.append(
                f"This user may not read {quoted(withheld)}, so they are left out."
            )
        if not self._query and any(how in ("first", "last") for _, how in options.summaries):
            self.warnings.append(
                "A database keeps its rows in no order. For first and last, give a --query with "
                "ORDER BY."
            )

    def _stored_names(self, connection: sa.Connection) -> tuple[list[str], list[str]]:
        """The columns that this user may read, and those that a grant withholds."""
        listing = _GRANTS.get(connection.dialect.name.replace("mariadb", "mysql"))
        if self._table is not None and listing:
            table = {"schema": self._table.schema, "name": self._table.name}
            grants = connection.execute(sa.text(listing), table).all()
            if granted := [name for name, may_read in grants if may_read]:
                return granted, [name for name, may_read in grants if not may_read]
        with self._select(connection, None) as result:
            return list(result.keys()), []

    def primary_key(self) -> str | None:
        """The table's, if it is one column."""
        if self._table is None:
            return None
        with self._connected() as connection:
            key = sa.inspect(connection).get_pk_constraint(self._table.name, self._table.schema)
        columns = key["constrained_columns"]
        return find_column(columns[0], self.names) if len(columns) == 1 else None

    def _select(self, connection: sa.Connection, names: list[str] | None) -> sa.CursorResult[Any]:
        """Without `names`, only to learn them. Of a table, no other column leaves the database."""
        how = {"stream_results": True}
        if self._table is None:  # As it is written: a colon or a % in it marks no parameter.
            query = str(self._query).rstrip("; \t\r\n")
            return connection.exec_driver_sql(
                query, execution_options=how | {"no_parameters": True}
            )
        columns: list[Any] = [sa.column(self._as_stored(name)) for name in names or ()]
        statement = sa.select(*columns or [sa.text("*")]).select_from(self._table)
        statement = statement if names else statement.where(sa.false())
        return connection.execute(statement, execution_options=how)

    def _as_stored(self, name: str) -> str:
        """Quoted, as SQLAlchemy misses some reserved words. It folds Oracle's names itself."""
        return sa.quoted_name(
            self._stored[name], None if self.detected.format == "oracle" else True
        )

    def is_text(self, name: str) -> bool:
        return name not in self._not_text

    def read(self, wanted: Wanted) -> RawTable:
        parts: dict[str, list[Numbers | Texts]] = {n: [] for n in (*wanted.inferred, *wanted.text)}
        ids, rows = [pa.array([], pa.large_string())], 0
        names = list(wanted.names or self.names[:1])
        with (
            self._connected() as connection,
            self._select(connection, names) as result,
        ):
            given = self.names if self._query else names
            while batch := result.fetchmany(1 + BATCH_CELLS // len(given)):
                cells = dict(zip(given, zip(*batch, strict=True), strict=True))
                for name, found in parts.items():
                    found.append(self._typed(name, cells[name]))
                if wanted.id is not None:
                    ids.append(id_cells(_series(wanted.id, cells[wanted.id]), first_row=rows))
                check_size(rows := rows + len(batch), len(names))
                if self._file:  # A view can make up rows without end.
                    check_cells(rows * len(names), self._file.stat().st_size)
        columns = {name: self._whole(name, parts.pop(name)) for name in list(parts)}
        return RawTable(dict(columns), rows, None if wanted.id is None else pa.concat_arrays(ids))

    def _typed(self, name: str, cells: tuple[Any, ...]) -> Numbers | Texts:
        series = _series(name, cells)
        if not isinstance(series.dtype, pd.StringDtype) and series.notna().any():
            self._not_text.add(name)
        return exact_column(series)

    def _whole(self, name: str, parts: list[Numbers | Texts]) -> Numbers | Texts:
        column = joined(parts)
        if isinstance(column, Numbers):
            return column
        if self._file:  # SQLite has no type for dates, and keeps them as ISO text.
            filled = column.without(np.asarray(pc.equal(column.spellings, "")))
            if len(filled.spellings) and (days := read_iso(filled.spellings)) is not None:
                return Numbers(filled.per_row(days, np.nan), is_date=True)
        return replace(column, decimal="." if name in self._not_text else None)


def _series(name: str, cells: tuple[Any, ...]) -> "pd.Series[Any]":
    series: pd.Series[Any] = pd.Series(
        np.fromiter(cells, object, len(cells)), dtype=object, name=name
    )
    if pd.api.types.infer_dtype(series) in ("bytes", "mixed"):
        series = pd.Series(map(_uuid_as_text, cells), dtype=object, name=name)
    return series.astype("str") if pd.api.types.infer_dtype(series) == "string" else series


def _uuid_as_text(cell: Any) -> Any:
    """Sixteen bytes that spell no text are a UUID, as BINARY(16) holds one."""
    if isinstance(cell, bytes) and len(cell) == 16 and not re.fullmatch(b"[ -~]+\0*", cell):
        return str(UUID(bytes=cell))
    return str(cell) if isinstance(cell, UUID) else cell


def _find_table(connection: sa.Connection, stated: str | None) -> sa.TableClause:
    """By its name, or as SCHEMA.NAME. A database of one table needs none."""
    inspector = sa.inspect(connection)

    def listed(schema: str | None) -> list[str]:
        names = inspector.get_table_names(schema) + inspector.get_view_names(schema)
        if connection.dialect.name in ("postgresql", "oracle"):
            names += inspector.get_materialized_view_names(schema)
        if connection.dialect.name == "postgresql":
            names += inspector.get_foreign_table_names(schema)  # type: ignore[attr-defined]
        return names

    names = listed(None)
    if stated is None:
        if len(names) == 1:
            return sa.table(names[0])
        known = f"the tables {quoted(names)}" if names else "no table in its default schema"
        raise InputError(f"The database has {known}. Name one with --table, or give --query.")
    if found := find_column(stated, names):
        return sa.table(found)
    qualifier, dot, name = stated.partition(".")
    if dot and (schema := find_column(qualifier, inspector.get_schema_names())):
        if found := find_column(name, names := listed(schema)):
            return sa.table(found, schema=schema)
        raise unknown("table", name, names)
    raise unknown("table", stated, names)
