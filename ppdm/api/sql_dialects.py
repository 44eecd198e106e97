"""What SQLite and PostgreSQL each need, to read a cell of any type as text, a number or a date.

Nothing here depends on the session's date style, time zone or collation, and no cell is an error.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, TypeAlias

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.sql.compiler import SQLCompiler

from ppdm.common.basics.errors import InputError
from ppdm.readers.cells.normalization import PADDING

Sql: TypeAlias = sa.ColumnElement[Any]

_NUMERAL = "^[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9][0-9]?)?$"
_ISO = (
    "^(?!0000)[0-9]{4}-(0[1-9]|1[0-2])-(0[1-9]|[12][0-9]|3[01])([T ]([01][0-9]|2[0-3]):[0-5][0-9]"
    "(:[0-5][0-9]([.][0-9]+)?)?(Z|[-+](0[0-9]|1[0-5])(:[0-5][0-9]){0,2})?)?$"
)
JULIAN_1970 = 2_440_588


def let(value: Sql, then: Callable[[Sql], Sql]) -> Sql:
    """`then(value)`, with the value written and worked out once. LIMIT keeps planners from it."""
    once = sa.select(value.label("v")).correlate_except(None).limit(sa.literal_column("1"))
    return sa.select(then(once.subquery().c.v)).correlate_except(None).scalar_subquery()


class Dialect(ABC):
    alchemy: Callable[..., sa.Dialect]

    @abstractmethod
    def text(self, cell: Sql) -> Sql:
        """Without padding, and compared byte by byte."""

    @abstractmethod
    def number(self, cell: Sql, text: Sql) -> Sql:
        """NULL unless the cell is a number or a plain numeral."""

    @abstractmethod
    def microseconds(self, text: Sql) -> Sql:
        """From the start of Julian day 0, in UTC. NULL unless the text is an ISO date or time."""

    def compiled(self, query: sa.Select[Any]) -> str:
        dialect = type(self).alchemy(paramstyle="named")  # In which a % stays as it is.

        class Compiler(dialect.statement_compiler):  # type: ignore[name-defined,misc]
            def visit_case(self, *arguments: Any, **options: Any) -> str:
                return f"\n{super().visit_case(*arguments, **options)}"

            def render_literal_value(self, value: Any, type_: Any) -> str:
                literal = SQLCompiler.render_literal_value(self, value, type_)
                if dialect.name == "postgresql" and "\\" in literal:  # The same in any session.
                    return "E" + literal.replace("\\", "\\\\")
                return literal

        text = str(Compiler(dialect, query, compile_kwargs={"literal_binds": True}))
        if re.search("[\0\ud800-\udfff]", text):
            raise InputError(
                "A name holds a character that SQL cannot. Rename it, and train again."
            )
        return f"{text}\n"


class _Sqlite(Dialect):
    alchemy = sqlite.dialect

    def text(self, cell: Sql) -> Sql:
        trimmed = sa.func.trim(cell, sa.func.char(*map(ord, PADDING)))
        return sa.func.replace(trimmed, sa.func.char(0xA0), " ")

    def number(self, cell: Sql, text: Sql) -> Sql:
        numeral = sa.cast(text, sa.REAL)
        # A cast takes "2,458" for 2, but a comparison converts only a whole numeral.
        return sa.case(
            (sa.func.typeof(cell).in_(["integer", "real"]), cell),
            (sa.cast(text, sa.NUMERIC) == text, numeral),
        )

    def microseconds(self, text: Sql) -> Sql:
        day = sa.func.substr(text, 1, 10)
        milliseconds = sa.func.round((sa.func.julianday(text) + 0.5) * 86_400_000)
        # julianday alone also takes numbers, "now" and 31 February.
        is_iso = sa.func.date(day, "+0 days") == day
        return sa.case((is_iso, sa.cast(milliseconds, sa.BigInteger) * 1000))


class _Postgresql(Dialect):
    alchemy = postgresql.dialect

    def text(self, cell: Sql) -> Sql:
        # JSON spells dates as ISO 8601 whatever DateStyle says, and times with their offset.
        spelled = sa.func.to_jsonb(cell).op("#>>", return_type=sa.Text)("{}").collate("C")
        padding = "[" + "".join(f"\\u{ord(each):04x}" for each in PADDING) + "]+"
        trimmed = sa.func.regexp_replace(spelled, f"^{padding}|{padding}$", "", "g")
        return sa.func.regexp_replace(trimmed, "\\u00a0", " ", "g")

    def number(self, cell: Sql, text: Sql) -> Sql:
        fits = text.regexp_match(_NUMERAL) & (sa.func.length(text) < 200)
        return sa.case((fits, sa.cast(text, sa.Double)))

    def microseconds(self, text: Sql) -> Sql:
        day = sa.cast(sa.func.substr(text, 9, 2), sa.Integer)
        first = sa.cast(sa.func.substr(text, 1, 8).concat("01"), sa.Date)
        with_zone, without = (
            sa.cast(sa.extract("epoch", sa.cast(text, sa.TIMESTAMP(zone))) * 10**6, sa.BigInteger)
            for zone in (True, False)
        )
        since_1970 = sa.case(
            (~text.regexp_match(_ISO) | (sa.func.length(text) > 50), None),
            (sa.extract("day", first + (day - 1)) != day, None),
            (text.regexp_match(":.*[-+Z]"), with_zone),
            else_=without,
        )
        return since_1970 + JULIAN_1970 * 86_400 * 10**6


DIALECTS: dict[str, Dialect] = {"sqlite": _Sqlite(), "postgresql": _Postgresql()}
