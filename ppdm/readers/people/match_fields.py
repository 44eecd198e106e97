"""The fields of `match_on`, in the one form in which all parties compare them."""

from __future__ import annotations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ppdm.common.basics.errors import InputError
from ppdm.common.data.cells import Texts, flags, matches
from ppdm.common.data.table import Flags, Floats, Positions
from ppdm.common.model.match_keys import kind_of
from ppdm.readers.cells.dates import read_dates, read_formatted, strptime_format

# Letters that Unicode does not take apart into a plain one and an accent.
_LETTERS = {"ß": "ss", "æ": "ae", "œ": "oe", "þ": "th"} | dict(zip("øłđðıς", "olddiσ", strict=True))
_UNKNOWN = (
    r"|unk(nown)?|not(known|stated|given|recorded|available|provided)|no(ne|name)|null|nan|missing"
    r"|anon(ymous)?|withheld|redacted|[fl]nu|nfn|tb[acd]|xx+|unbekannt|inconnue?|desconocid[ao]"
)
_UNKNOWN_DATES = r"0001....|(1753|1800|190[014])010[01]|1899123[01]|9999....|1+|0+"
_YEAR_MONTH_DAY = r"(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d"
_TIME = r"(?:,? +|T)\d\d?:\d\d.*$|^(\d{8})\.0$"
_IN_UTC = r".*[T ](\d\d:00|1[3-9]:30|18:15)(?::00(?:\.0+)?)? ?(?:Z|UTC|\+00(?::?00)?)?$"


def normalised(field: str, name: str, column: Texts, date_format: str | None) -> Texts:
    """`name` is the party's column for this field. Dates are known under any heading."""
    kind = kind_of(field)
    spellings = _dates(name, column, date_format) if kind in ("birth_date", "other") else None
    if spellings is None and kind == "birth_date":
        raise InputError(
            f"Column {name!r} is the study's birth date, but most of it cannot be read as dates. "
            "Give their form with --date-format, such as '%d%m%Y'."
        )
    if spellings is None:
        # A postcode that went through a spreadsheet has lost its leading zeros.
        spellings = pc.replace_substring_regex(_plain(column.spellings), "^0+([0-9]+)$", r"\1")
    return column.respelled(spellings, missing=matches(spellings, _UNKNOWN))


def _plain(texts: pa.Array) -> pa.Array:
    """Small letters and digits, without accents, spaces or punctuation."""
    if pc.all(pc.string_is_ascii(texts)).as_py() is not False:
        return pc.replace_substring_regex(pc.ascii_lower(texts), "[^a-z0-9]+", "")
    texts = pc.utf8_lower(pc.utf8_normalize(texts, "NFKD"))
    for letter, plain in _LETTERS.items():
        texts = pc.replace_substring(texts, letter, plain)
    return pc.replace_substring_regex(texts, r"[^\pL\pN\pM]|[\x{2b0}-\x{36f}]", "")


def _dates(name: str, column: Texts, date_format: str | None) -> pa.Array | None:
    """As YYMMDD, since some systems keep no century. A mistyped date keeps its digits."""
    # A time of day or an offset must not move anyone to another day.
    spellings = pc.replace_substring_regex(column.spellings, _TIME, r"\1")
    counts = column.counts() * matches(spellings, r".*\d.*")
    days = np.full(len(spellings), np.nan)
    if date_format and len(spellings):
        stated = strptime_format(date_format)
        days = read_formatted(spellings, stated)
        days = np.where(np.isnan(days), read_formatted(column.spellings, stated), days)
    if counts[np.isnan(days)].sum() > counts.sum() / 2:
        days = _in_their_own_order(name, spellings, counts)
    is_read, digits = ~np.isnan(days), _plain(spellings)
    dated = counts[is_read | matches(digits, _YEAR_MONTH_DAY)].sum()
    if dated < counts.sum() / 2 or dated < column.counts().sum() / 10:
        return None
    days = np.floor(np.nan_to_num(days)) + _is_next_midnight(column)
    read = days.astype(np.int64).astype("datetime64[D]")
    full = pc.if_else(is_read, _plain(pa.array(read.astype(str), pa.large_string())), digits)
    unknown = pc.match_substring_regex(full, f"^({_UNKNOWN_DATES})$|^[^0-9]*$")
    return pc.if_else(flags(unknown), "", pc.utf8_slice_codeunits(full, -6))


def _is_next_midnight(column: Texts) -> Flags:
    """East of Greenwich, a date that was stored as midnight is the day before in UTC.

    Such a column has one time of day for winter and one for summer. Real times of birth vary.
    """
    clocks = pc.replace_substring_regex(column.spellings, f"{_IN_UTC}|.*", r"\1")
    clocks = column.respelled(clocks, missing=flags(pc.equal(clocks, "")))
    is_regular = np.sort(clocks.counts())[-3:].sum() >= 0.9 * column.counts().sum()
    is_noon = clocks.spellings.to_pylist() == ["12:00"]
    is_late = matches(column.spellings, r".*[T ](1[1-9]|2\d):\d\d.*")
    return is_late & matches(column.spellings, _IN_UTC) & (is_regular and not is_noon)


def _in_their_own_order(name: str, spellings: pa.Array, counts: Positions) -> Floats:
    dates = read_dates(spellings)
    day_first, month_first = dates.day_first, dates.month_first
    are_few = counts[np.isnan(day_first) & np.isnan(month_first)].sum() > counts.sum() / 2
    if are_few or np.array_equal(day_first, month_first, equal_nan=True):
        return day_first
    only_day = np.count_nonzero(np.isnan(month_first) & ~np.isnan(day_first))
    only_month = np.count_nonzero(np.isnan(day_first) & ~np.isnan(month_first))
    # Typing errors make a few dates fit the wrong order alone.
    if max(only_day, only_month) <= 10 * min(only_day, only_month):
        raise InputError(
            f"Column {name!r} does not show whether the day or the month comes first. Give "
            "--date-format, such as '%d/%m/%Y'."
        )
    return day_first if only_day > only_month else month_first
