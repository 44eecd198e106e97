"""Match a name that a user typed to the names that exist."""

import difflib
import unicodedata
from collections.abc import Collection

from ppdm.common.basics.errors import InputError

_MAX_LISTED = 12


def find_column(wanted: str, columns: Collection[str]) -> str | None:
    """The column meant by `wanted`, forgiving case and spaces where only one fits."""
    if wanted in columns:
        return wanted
    fits = [name for name in columns if folded(name) == folded(wanted)]
    if len(fits) > 1:
        raise InputError(f"{wanted!r} fits the columns {quoted(fits)}. Give one of them exactly.")
    return fits[0] if fits else None


def match_column(wanted: str, columns: Collection[str]) -> str:
    found = find_column(wanted, columns)
    if found is None:
        raise unknown("column", wanted, columns)
    return found


def unknown(kind: str, wanted: str, known: Collection[str]) -> InputError:
    """The error for a wrong name, with the nearest right ones."""
    by_folded = {folded(name): name for name in known}
    nearest = [by_folded[name] for name in difflib.get_close_matches(folded(wanted), by_folded)]
    if nearest:
        hint = f"Did you mean {' or '.join(map(repr, nearest))}?"
    else:
        hint = f"Choose from {quoted(known)}." if known else "There are none."
    return InputError(f"There is no {kind} {wanted!r}. {hint}")


def quoted(names: Collection[str]) -> str:
    listed = ", ".join(repr(name) for name in list(names)[:_MAX_LISTED])
    more = len(names) - _MAX_LISTED
    return f"{listed} and {more} more" if more > 0 else listed


def qualified(party: str, column: str) -> str:
    """A column's name in the merged table. No party's name holds a dot."""
    return f"{party}.{column}"


def unqualified(name: str) -> tuple[str, str]:
    party, _, column = name.partition(".")
    return party, column


def folded(name: str) -> str:
    return "".join(unicodedata.normalize("NFC", name).casefold().split())
