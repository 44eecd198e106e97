"""Connect to a database for reading only, and explain its errors without a password or a cell."""

import os
import re
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import sqlalchemy as sa
from sqlalchemy import exc

from ppdm.common.basics.errors import InputError
from ppdm.common.basics.locations import DatabaseUrl, Location, file_of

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
_BAD_URL = (
    "This is not a database URL. Write it as postgresql://USER@HOST:PORT/DATABASE, and give the "
    f"password in {PASSWORD_VARIABLE}. Within the URL, a password's @ is written %40."
)
# A driver's own words may quote the URL, so they are only searched, and never shown.
_REFUSALS = (
    (
        r"password|authenticat|access denied|login failed|logon denied|role .* does not exist",
        f"The database refused the login. Check the user, and the password in {PASSWORD_VARIABLE} "
        "or in the URL.",
    ),
    (r"does not exist|unknown database|cannot open database", "The server has no such database."),
    (
        r"pg_hba|not allowed",
        "The server does not admit this user from this machine.",
    ),
    (r"ssl|tls|certificate", "The TLS connection failed. Check the URL's settings for it."),
    (r"invalid.*option|unexpected keyword", "The driver refuses a parameter of the URL."),
)
_UNREACHED = "The database cannot be reached. Check the URL's host and port, and that it runs."
_FAULTS = (
    (r"malformed|not a database", "This database is damaged or cut short. Copy it again."),
    (r"is locked", "The database is locked by another program. Try again when that is done."),
    (r"read-?only", "The query would change the database. Give one that only reads."),
    (r"could not decode|codec can't", "Its text is not UTF-8. Give --encoding."),
    (r"too (large|small) \((after|before)", "It has an infinite date. Replace that in --query."),
)
_SQLITE_ON_THE_QUERY = r"no such \w+: |near .*: syntax error|ambiguous column|incomplete input"


@contextmanager
def connected(location: Location, encoding: str | None) -> Iterator[sa.Connection]:
    """Nothing is ever committed. Rows come in batches where the driver can."""
    try:
        engine = _engine(location, encoding)
        connection = engine.connect()
    except InputError:
        raise
    except Exception as error:
        raise InputError(_cause(error, _REFUSALS) or _UNREACHED) from None
    try:
        with connection:
            if engine.dialect.name == "postgresql":
                connection.execution_options(postgresql_readonly=True)
            yield connection
    except (exc.SQLAlchemyError, engine.dialect.loaded_dbapi.Error, UnicodeError) as error:
        raise InputError(_explain(getattr(error, "orig", None) or error)) from None
    finally:
        engine.dispose()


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


def _open_sqlite(file: Path, encoding: str | None) -> sqlite3.Connection:
    if not file.is_file():
        raise InputError("There is no such file. Check the path.")
    connection = sqlite3.connect(f"{file.absolute().as_uri()}?mode=ro", uri=True)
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


def _cause(error: BaseException, causes: tuple[tuple[str, str], ...]) -> str | None:
    text = str(getattr(error, "orig", None) or error)
    return next((cause for sign, cause in causes if re.search(sign, text, re.IGNORECASE)), None)


def _explain(error: BaseException) -> str:
    """The database's own words are shown only where they cannot quote a cell."""
    first_line = str(error).partition("\n")[0]
    # Class 42 of the SQL standard: syntax, unknown names and rights.
    of_the_query = str(getattr(error, "sqlstate", None)).startswith("42")
    if of_the_query or re.match(_SQLITE_ON_THE_QUERY, first_line):
        return f"The database refused the query: {first_line}. Check --table or --query."
    return _cause(error, _FAULTS) or (
        f"The database could not give the rows ({type(error).__name__}). Its message is left out, "
        "as it may quote a cell. Run the query in the database's own client to see it."
    )
