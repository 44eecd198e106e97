"""The fields of `match_on`, in the one form in which all parties compare them."""

from __future__ import annotations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ppdm.common.basics.errors import InputError
from ppdm.common.data.cells import Texts, flags, matches
from ppdm.common.data.table import Floats
from ppdm.common.model.match_keys import kind_of
from ppdm.readers.cells.dates import read_dates, read_formatted, strptime_format

# Letters that Unicode does not take apart into a plain one and an accent.
_LETTERS = {"ß": "ss", "æ": "ae", "œ": "oe", "þ": "th"} | dict(zip("øłđðıς", "olddiσ", strict=True))
_UNKNOWN = r"|unknown|notknown|none|null|nan"
_UNKNOWN_DATES = r"00010101|17530101|18000101|18991230|19000101|9999....|0+"
_YEAR_MONTH_DAY = r"(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d"


def normalised(field: str, name: str, column: Texts, date_format: str | None) -> Texts:
    """`name` is the party's column for this field."""
    if kind_of(field) == "birth_date":
        spellings = _dates(name, column, date_format)
    else:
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


def _dates(name: str, column: Texts, date_format: str | None) -> pa.Array:
    """As YYMMDD, since some systems keep no century. A mistyped date keeps its digits."""
    # A time of day or an offset must not move anyone to another day.
    spellings = pc.replace_substring_regex(column.spellings, r"[T ]\d\d?:\d\d.*$", "")
    counts, days = column.counts(), np.full(len(spellings), np.nan)
    if date_format and len(spellings):
        stated = strptime_format(date_format)
        days = read_formatted(column.spellings, stated)
        days = np.where(np.isnan(days), read_formatted(spellings, stated), days)
    if counts[np.isnan(days)].sum() > counts.sum() / 2:
        days = _in_their_own_order(name, spellings)
    is_read, digits = ~np.isnan(days), _plain(spellings)
    if counts[is_read | matches(digits, _YEAR_MONTH_DAY)].sum() < counts.sum() / 2:
        raise InputError(
            f"Column {name!r} is the study's birth date, but most of it cannot be read as dates. "
            "Give their form with --date-format, such as '%d%m%Y'."
        )
    read = np.floor(np.nan_to_num(days)).astype(np.int64).astype("datetime64[D]")
    full = pc.if_else(is_read, _plain(pa.array(read.astype(str), pa.large_string())), digits)
    unknown = pc.match_substring_regex(full, f"^({_UNKNOWN_DATES})$|^[^0-9]*$")
    return pc.if_else(flags(unknown), "", pc.utf8_slice_codeunits(full, -6))


def _in_their_own_order(name: str, spellings: pa.Array) -> Floats:
    dates = read_dates(spellings)
    day_first, month_first = dates.day_first, dates.month_first
    if np.array_equal(day_first, month_first, equal_nan=True):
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
