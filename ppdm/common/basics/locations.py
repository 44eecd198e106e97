"""Where a table is: in a file, or in a database whose URL may hold a password."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

# A Path has lost one of the two slashes. One letter before the colon is a drive.
_SCHEME = re.compile(r"([A-Za-z][A-Za-z0-9_]+(?:\+[A-Za-z0-9_]+)?):[/\\]")
_LOGIN = re.compile(r"@|://|^\W*jdbc:|(pass\w*|pwd|secret|token)\s*=", re.IGNORECASE)
_URL = re.compile(
    r"(?P<scheme>[\w+]+://)((?P<user>[\w.%+-]*)(?P<password>:[^@]*)?(?P<at>@))?"
    r"(?P<place>([\w.-]*|\[[\w:]+\])(:\d+)?(/[\w./%-]*)?)(\?[^@]*)?"
)
NOT_SHOWN = "(not shown, as it may hold a password)"


@dataclass(frozen=True, repr=False)
class DatabaseUrl:
    """As text it never shows a password, so a message may name it like a file."""

    with_password: str

    def __str__(self) -> str:
        return without_password(self.with_password, is_login=True)

    def __repr__(self) -> str:
        return f"DatabaseUrl({str(self)!r})"

    @property
    def name(self) -> str:
        return str(self).replace(NOT_SHOWN, "").rpartition("/")[2] or "database"


Location: TypeAlias = Path | DatabaseUrl


def locate(given: "str | os.PathLike[str] | DatabaseUrl", folder: Path = Path()) -> Location:
    """What is no file in `folder` and may hold a login counts as a URL, so it is never shown."""
    if isinstance(given, DatabaseUrl):
        return given
    path, text = folder / Path(given).expanduser(), os.fspath(given).strip()
    scheme = _SCHEME.match(text)
    if os.path.exists(path) or not (scheme or _LOGIN.search(text)):  # noqa: PTH110
        return path
    if scheme and not (rest := text[scheme.end() :]).startswith("/"):
        text = f"{scheme[1]}://{rest}"
    return DatabaseUrl(text)


def file_of(location: Location) -> Path | None:
    """None for a database that is not a SQLite file."""
    if not isinstance(location, DatabaseUrl):
        return location
    found = re.match(r"sqlite(?:\+\w+)?://(?:/([^?]*))?", location.with_password)
    return found and Path(found[1] or "").expanduser()


def without_password(text: str, *, is_login: bool = False) -> str:
    """Of what may hold a login, only the parts that plainly are a URL's user and place."""
    if not is_login and not _LOGIN.search(text):
        return text
    # With an @ among the parameters, there is no telling where the login ends.
    if not (url := _URL.fullmatch(text)) or re.search(r"\?.*=.*@", text):
        return NOT_SHOWN
    parts = url.groupdict("") | {"password": ":***" if url["password"] else ""}
    return "{scheme}{user}{password}{at}{place}".format_map(parts)
