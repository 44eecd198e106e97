"""Where a table is: in a file, or in a database whose URL may hold a password."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

# A Path has lost one of the two slashes. One letter before the colon is a drive.
_SCHEME = re.compile(r"([A-Za-z][A-Za-z0-9_]+(?:\+[A-Za-z0-9_]+)?):[/\\]")


@dataclass(frozen=True, repr=False)
class DatabaseUrl:
    """As text it never shows a password, so a message may name it like a file."""

    with_password: str

    def __str__(self) -> str:
        return without_password(self.with_password)

    def __repr__(self) -> str:
        return f"DatabaseUrl({str(self)!r})"

    @property
    def name(self) -> str:
        return str(self).rpartition("/")[2] or "database"


Location: TypeAlias = Path | DatabaseUrl


def locate(given: "str | os.PathLike[str] | DatabaseUrl") -> Location:
    if isinstance(given, DatabaseUrl):
        return given
    text = os.fspath(given)
    if not (scheme := _SCHEME.match(text)) or os.path.exists(text):  # noqa: PTH110
        return Path(text).expanduser()
    rest = text[scheme.end() :]
    return DatabaseUrl(text if rest.startswith("/") else f"{scheme[1]}://{rest}")


def file_of(location: Location) -> Path | None:
    """None for a database that is not a SQLite file."""
    if not isinstance(location, DatabaseUrl):
        return location
    found = re.match(r"sqlite(?:\+\w+)?://(?:/([^?]*))?", location.with_password)
    return found and Path(found[1] or "").expanduser()


def without_password(url: str) -> str:
    """Hides too much sooner than too little, as a password may hold an unescaped @, / or ?."""
    scheme, slashes, rest = url.partition("://")
    if re.search(r"\?.*=.*@", rest):  # There is no telling where the login ends.
        return f"{scheme}{slashes}***"
    login, at, place = rest.rpartition("@")
    user, colon, _ = login.partition(":")
    # Drivers also take a password among the parameters.
    place = re.split(r"[?;]", place)[0]
    return f"{scheme}{slashes}{user}{colon and ':***'}{at}{place}"
