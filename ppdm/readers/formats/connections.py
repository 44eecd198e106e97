"""Connect to a database for reading only, and explain its errors without a password or a cell."""

import os
import re
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import sqlalchemy as sa
from sqlalchemy import exc

from ppdm.common.basics.errors import InputError, LoginRefused
from ppdm.common.basics.locations import NOT_SHOWN, DatabaseUrl, Location, file_of

PASSWORD_VARIABLE = "PPDM_DATABASE_PASSWORD"
_CONNECT_SECONDS = "20"
# For each kind of database, the driver that its extra installs.
_DRIVERS = {
    "postgresql": "psycopg",
    "mysql": "pymysql",
    "mariadb": "pymysql",
    "mssql": "pyodbc",
    "oracle": "oracledb",
}
_READ_ONLY = {
    "sqlite": (),  # Its file is opened for reading.
    # Compiling can take far longer than the query, and the driver reads only ISO dates.
    "postgresql": (
        "SET TRANSACTION READ ONLY",
        "SELECT set_config(name, wanted, true) FROM pg_settings JOIN (VALUES ('jit', 'off'), "
        "('DateStyle', 'ISO'), ('IntervalStyle', 'postgres'), ('extra_float_digits', '3')) "
        "AS ours (name, wanted) USING (name)",
    ),
    "mysql": ("SET SESSION TRANSACTION READ ONLY", "START TRANSACTION READ ONLY"),
    "oracle": ("SET TRANSACTION READ ONLY",),
}
_BAD_URL = (
    "There is no such file, and this is not a database URL. Write one as "
    f"postgresql://USER@HOST:PORT/DATABASE, and give the password in {PASSWORD_VARIABLE}. Within "
    "the URL, a password's @ is written %40."
)
# Servers answer in their own language.
_REFUSED_LOGIN = (
    r"(?i)passwor|authenti|autenti|(access|logon|permission) denied|login failed|pg_hba"
    r"|role .* does not exist|not (allowed|permitted) to|account .*(locked|expired)|\b28000\b"
)
_HARMLESS_PARAMETERS = {"host", "port", "driver", "sslmode", "sslrootcert", "connect_timeout"}
_FAULTS = (
    (r"malformed|not a database", "This database is damaged or cut short. Copy it again."),
    (r"is locked", "The database is locked by another program. Try again when that is done."),
    (r"read.?only", "The query would change the database. Give one that only reads."),
    (r"could not decode|codec can't", "Its text is not UTF-8. Give --encoding."),
    (r"too (large|small) \((after|before)", "It has an infinite date. Replace that in --query."),
)
_SQLITE_ON_THE_QUERY = r"no such \w+: |near .*: syntax error|ambiguous column|incomplete input"


@contextmanager
def connected(
    location: Location, encoding: str | None, *, for_query: bool
) -> Iterator[sa.Connection]:
    """In a read-only transaction, which a user's own query must have. Nothing is committed."""
    engine = _engine(location, encoding)
    kind = engine.dialect.name.replace("mariadb", "mysql")
    if for_query and kind not in _READ_ONLY:
        raise InputError(
            f"{kind} has no read-only transaction, so a --query could change it. Make the query a "
            "view, and name that with --table."
        )
    try:
        connection = engine.connect()
    except InputError:
        raise
    except Exception as error:
        raise _not_connected(getattr(error, "orig", None) or error, location, engine.url) from None
    try:
        with connection:
            for statement in _READ_ONLY.get(kind, ()):
                connection.exec_driver_sql(statement)
            yield connection
    except (exc.SQLAlchemyError, engine.dialect.loaded_dbapi.Error, UnicodeError) as error:
        raise InputError(_explain(getattr(error, "orig", None) or error)) from None
    finally:
        engine.dispose()


def _not_connected(error: BaseException, location: Location, url: sa.URL) -> InputError:
    """The driver's words may quote any part of the URL, so they show only if all is plain."""
    words = str(error).partition("\n")[0]
    is_plain = str(location) != NOT_SHOWN and _HARMLESS_PARAMETERS.issuperset(url.query)
    is_shown = is_plain and not (url.password and url.password in words)
    cause = f" The driver says: {words}" if is_shown else ""
    if re.search(_REFUSED_LOGIN, str(error)):
        return LoginRefused(
            f"The database refused the login. Check the user, and the password in "
            f"{PASSWORD_VARIABLE} or in the URL.{cause}"
        )
    return InputError(f"The database cannot be reached. Check the URL, and that it runs.{cause}")


def _engine(location: Location, encoding: str | None) -> sa.Engine:
    if (file := file_of(location)) is not None:
        return sa.create_engine("sqlite://", creator=lambda: _open_sqlite(file, encoding))
    assert isinstance(location, DatabaseUrl)
    url = _parsed(location)
    kind = url.get_backend_name()
    if url.drivername in _DRIVERS:
        url = url.set(drivername=f"{kind}+{_DRIVERS[kind]}")
    if url.password is None and (password := os.environ.get(PASSWORD_VARIABLE)):
        url = url.set(password=password)
    if url.drivername.endswith(("psycopg", "pymysql")) and "connect_timeout" not in url.query:
        url = url.update_query_dict({"connect_timeout": _CONNECT_SECONDS})
    try:
        return sa.create_engine(url, poolclass=sa.NullPool)
    except (ImportError, exc.NoSuchModuleError):
        extra = kind.replace("mariadb", "mysql")
        is_usual = url.drivername == f"{kind}+{_DRIVERS.get(kind)}"
        remedy = f"pip install 'ppdm[{extra}]'" if is_usual else "install it, or check the URL"
        raise InputError(f"The driver {url.drivername!r} is missing: {remedy}.") from None
    except (exc.ArgumentError, ValueError, TypeError):
        raise InputError(_BAD_URL) from None


def _open_sqlite(file: Path, encoding: str | None) -> sqlite3.Connection:
    if not file.is_file():
        raise InputError("There is no such file. Check the path.")
    connection = sqlite3.connect(f"{file.absolute().as_uri()}?mode=ro", uri=True)
    try:
        connection.execute("PRAGMA schema_version")
    except sqlite3.Error as error:
        connection.close()
        if error.sqlite_errorname.startswith(("SQLITE_READONLY", "SQLITE_CANTOPEN")):
            raise InputError(
                "SQLite cannot open it. In WAL mode, even a reader must write to the database's "
                "folder. Copy it, with any -wal file, to a folder of your own, or have its owner "
                "run PRAGMA journal_mode = DELETE."
            ) from None
        raise InputError(_explain(error)) from None
    if encoding:
        connection.text_factory = lambda text: text.decode(encoding)
    return connection


def _parsed(location: DatabaseUrl) -> sa.URL:
    try:
        url = sa.make_url(re.sub("^postgres:", "postgresql:", location.with_password))
    except (exc.ArgumentError, ValueError):
        raise InputError(_BAD_URL) from None
    if "@" in (url.host or ""):  # Part of the password would be looked up as a host's name.
        raise InputError(_BAD_URL)
    return url


def _explain(error: BaseException) -> str:
    """The database's own words are shown only where they cannot quote a cell."""
    first_line = str(error).partition("\n")[0]
    # Class 42 of the SQL standard: syntax, unknown names and rights.
    of_the_query = str(getattr(error, "sqlstate", None)).startswith("42")
    if of_the_query or re.match(_SQLITE_ON_THE_QUERY, first_line):
        return f"The database refused the query: {first_line}. Check --table or --query."
    causes = (cause for sign, cause in _FAULTS if re.search(sign, str(error), re.IGNORECASE))
    return next(causes, None) or (
        f"The database could not give the rows ({type(error).__name__}). Its message is left out, "
        "as it may quote a cell. Run the query in the database's own client to see it."
    )
