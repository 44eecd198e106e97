"""Rows of subtotals within a table, which are not people."""

import numpy as np

from ppdm.common.data.cells import Texts, matches
from ppdm.common.data.table import Flags, Floats, Numbers, Positions
from ppdm.readers.cells.numerals import Numerals
from ppdm.readers.cells.places import place
from ppdm.readers.formats.source import RawColumn, RawTable

_WORD = r"((sub|sous|grand)[- ]?)?totale?s?|(zwischen|gesamt|teil)?summe"
_PHRASE = rf"(?i:(.*\s)?({_WORD})(\W.*)?)"


def subtotal_rows(cells: RawTable) -> Positions:
    """A surgeon's "Subtotal" is a category, so the word counts only in the place of an ID, or
    where the row's numbers are the sums of those above."""
    found = np.zeros(cells.rows, bool)
    if cells.ids is not None and (named := matches(cells.ids, _PHRASE)).any():
        found |= matches(cells.ids, rf"(?i:\s*({_WORD})\W*)") | _if_sums(named, cells)
    for column in cells.columns.values():
        if isinstance(column, Texts) and (named := matches(column.spellings, _PHRASE)).any():
            found |= _if_sums(column.per_row(named, False), cells)
    return np.flatnonzero(found)


def total_warnings(columns: dict[str, Numbers | Texts], lines: Positions | None) -> list[str]:
    """A total shows by its arithmetic, whatever its row is called."""
    for name, column in columns.items():
        if isinstance(column, Texts) or not column.values[-1] > 0:
            continue
        last, above = column.values[-1], column.values[:-1]
        if (above[:1000] >= last).any() or len(np.unique(above[above > 0][:1000])) < 5:
            continue
        with np.errstate(all="ignore"):
            if np.isclose(np.nansum(above), last, rtol=1e-9, atol=0):
                return [
                    f"The last value of column {name!r} ({place(lines, [len(above)])}) is the sum "
                    "of those above it, and is read as a person's. If that row holds totals, "
                    "remove it."
                ]
    return []


def _if_sums(named: Flags, cells: RawTable) -> Flags:
    rows = np.flatnonzero(named)
    if not len(rows) or len(rows) > cells.rows / 2 or np.diff(rows, prepend=-1).max() < 3:
        return np.zeros_like(named)
    adds_up = []
    for column in cells.columns.values():
        values = _values(column)
        if np.any(np.abs(values[rows]) > 0):
            running = np.nancumsum(np.where(named, 0, values))[rows]
            since_last = np.diff(running, prepend=0)
            fits = np.isclose(values[rows], since_last) | np.isclose(values[rows], running)
            adds_up.append(fits.all())
    return named & bool(adds_up and np.mean(adds_up) > 0.5)


def _values(column: RawColumn) -> Floats:
    if isinstance(column, Texts):
        numerals = Numerals.of(column.spellings)
        return column.per_row(numerals.values(numerals.proven_mark() or "."), np.nan)
    is_date = isinstance(column, Numbers) and column.is_date
    return np.full(len(column.values), np.nan) if is_date else column.values
