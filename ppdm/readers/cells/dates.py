"""Dates and times as people write them. An order of day and month is never guessed.

A pattern only puts a date's parts in ISO order, and pandas reads that. dateutil would take a
Python call for each cell: 43 s for a million dates with times, against 2 s.
"""

import re
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ppdm.common.basics.errors import InputError
from ppdm.common.data.cells import days_of, flags
from ppdm.common.data.table import Floats

_MONTHS = (
    # English, German, French, Spanish, Italian, Portuguese and Dutch.
    "january januar jänner janvier enero gennaio janeiro januari",
    "february februar février febrero febbraio fevereiro februari",
    "march märz mrz mars marzo março maart mrt",
    "april avril abril aprile",
    "may mai mayo maggio maio mei",
    "june juni juin junio giugno junho",
    "july juli juillet juil julio luglio julho",
    "august août agosto augustus",
    "september septembre septiembre settembre setembro",
    "october oktober octobre octubre ottobre outubro",
    "november novembre noviembre novembro",
    "december dezember décembre diciembre dicembre dezembro",
)
_MONTH_NUMBERS = {
    name[:letters]: str(number)
    for number, names in enumerate(_MONTHS, 1)
    for name in names.split()
    for letters in (3, 4, None)
    if name[:letters] != "jui"  # Both juin and juillet.
}
_NAME = "(?:" + "|".join(_MONTH_NUMBERS) + ")"
_CLOCK = (
    r"(?P<hour>\d{1,3})[:.](?P<minute>[0-5]\d)(?:[:.](?P<second>(?:[0-5]\d|60)(?:[.,]\d+)?))?"
    r"(?:[ \x{202f}]?(?P<half>[ap])\.?[ \x{202f}]?m\.?)?"
)
_TIME = rf"(?:(?:[t_:]|,? +){_CLOCK} ?(?:z|utc|gmt|(?P<zone>[-+]\d\d(?::?\d\d)?))?)?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_YEAR_FIRST = r"(?P<year>\d{4})(?:[-/]|[.年] ?)(?P<month>\d\d?)(?:[-/]|[.月] ?)(?P<day>\d\d?)[.日]?"
_YEAR_LAST = rf"(?P<day>\d\d?)(?:[-/]|\. ?)(?P<month>\d\d?)(?:[-/]|\. ?){_YEAR}\.?"
_WEEKDAY, _DAY = r"(?:\pL{3,10}, )?", r"(?P<day>\d\d?)(?:st|nd|rd|th|er|\.)?"
_FORMS = (
    _YEAR_FIRST,
    _YEAR_LAST,
    rf"{_WEEKDAY}{_DAY}(?: de |[-/ ])?(?P<month>{_NAME})\.?,?(?: de |[-/ ])?{_YEAR}",
    rf"{_WEEKDAY}(?P<month>{_NAME})\.?[- ] ?{_DAY},?[- ]{_YEAR}",
    rf"(?P<year>\d{{4}})[-/ ](?P<month>{_NAME})[-/ ](?P<day>\d\d?)",
)
_DATE_LIKE = (
    r"(?i)^\d{1,4}[-/.年] ?\d\d?[-/.月] ?\d"
    rf"|\d.{{0,4}}{_NAME}.{{0,4}}\d|\b{_NAME}\.?[- ] ?\d"
)
_CODES = {"yyyy": "%Y", "yy": "%y", "mmm": "%b", "mm": "%m", "dd": "%d", "m": "%m", "d": "%d"}
_EXAMPLE = pd.Timestamp("2001-12-25 13:14:15", tz="UTC")
_FULL_YEAR, _MONTH = r"(19|20)\d\d", r"(0?[1-9]|1[0-2])"
DATE_IN_OTHER_FORM = (
    rf"(?i:{_FULL_YEAR}[-/.]{_MONTH}([-/.]\d\d\D.*)?|(\d\d?[-/.])?{_MONTH}[-/.]{_FULL_YEAR}(\D.*)?"
    rf"|(.*[^\pL])?{_NAME}[^\pL](.*\D)?{_FULL_YEAR}(\D.*)?)"
)
"""Months, and dates with parts that only a stated format can explain."""


@dataclass(frozen=True, eq=False)
class Dates:
    """Days from 1970 for each spelling, under each order. NaN for what is no date."""

    day_first: Floats
    month_first: Floats
    short_year: bool = False


def read_iso(spellings: pa.Array) -> Floats | None:
    """The quick way, for a column that is all ISO 8601 and agrees on having an offset."""
    for kind in (pa.timestamp("us"), pa.timestamp("us", "UTC")):
        with suppress(pa.ArrowInvalid):
            spellings[:16].cast(kind)
            return days_of(spellings.cast(kind).to_numpy())
    return None


def read_clock_times(spellings: pa.Array) -> Floats:
    """As fractions of a day, as a workbook holds them. NaN for what is no time."""
    days = np.full(len(spellings), np.nan)
    colons = np.flatnonzero(flags(pc.match_substring(spellings, ":")))
    parts = pc.extract_regex(pc.utf8_lower(spellings.take(colons)), f"^{_CLOCK}$")
    days[colons[flags(parts.is_valid())]] = _seconds(parts.drop_null()) / 86_400
    return days


def read_dates(spellings: pa.Array) -> Dates:
    day_first, month_first = np.full((2, len(spellings)), np.nan)
    left = np.flatnonzero(pc.binary_length(spellings).to_numpy() >= len("1/1/01"))
    left = left[~flags(pc.ascii_is_decimal(spellings))[left]]
    if len(left):
        left = left[flags(pc.match_substring_regex(spellings.take(left), _DATE_LIKE))]
    short_year = False
    for form in _FORMS:
        if not len(left):
            break
        parts = pc.extract_regex(pc.utf8_lower(spellings.take(left)), f"^{form}{_TIME}$")
        fits = flags(parts.is_valid())
        if not fits.any():
            continue
        parts, found, left = parts.filter(fits), left[fits], left[~fits]
        short_year |= bool(pc.any(pc.equal(pc.binary_length(parts.field("year")), 2)).as_py())
        day_first[found] = month_first[found] = _days(parts, "month", "day")
        if form == _YEAR_LAST:
            month_first[found] = _days(parts, "day", "month")
    return Dates(day_first, month_first, short_year)


def read_formatted(spellings: pa.Array, date_format: str) -> Floats:
    days = days_of(_moments(spellings, date_format))
    if is_all_digits(date_format):  # Or 123456 would pass for a date in the year 1234.
        days[pc.utf8_length(spellings).to_numpy() != len(_EXAMPLE.strftime(date_format))] = np.nan
    return days


def is_all_digits(date_format: str) -> bool:
    return _EXAMPLE.strftime(date_format).isdigit()


def strptime_format(stated: str) -> str:
    """A format as strptime takes it, from that or from the likes of DD/MM/YYYY."""
    if "%" not in stated:
        stated = re.sub("|".join(_CODES), lambda found: _CODES[found[0]], stated.lower())
    try:
        if re.search("%[Yy]", stated):
            pd.to_datetime(_EXAMPLE.strftime(stated), format=stated)
            return stated
    except (ValueError, re.error):
        pass
    raise InputError("Give --date-format with a year, such as '%d/%m/%Y' or '%m/%d/%Y %H:%M'.")


def _days(parts: pa.StructArray, month: str, day: str) -> Floats:
    """In UTC where there is an offset. NaN for a day or a time that does not exist."""
    fields = (parts.field(name).cast(pa.string()) for name in ("year", month, day, "zone"))
    year, months, days, zone = fields
    named = pc.index_in(months, pa.array(_MONTH_NUMBERS))
    months = pc.coalesce(pa.array(_MONTH_NUMBERS.values()).take(named), months)
    pieces = (pc.ascii_lpad(year, 4, "0"), "-", months, "-", days, " 00:00", zone)
    iso = pc.binary_join_element_wise(*pieces, "").dictionary_encode()
    midnights = _moments(iso.dictionary, "ISO8601")[iso.indices]
    seconds = _seconds(parts)
    moments = midnights + np.rint(seconds * 1e6).astype("timedelta64[us]")
    return np.where(seconds <= 86_400, days_of(moments), np.nan)


def _moments(texts: pa.Array, date_format: str) -> NDArray[np.datetime64]:
    read = pd.to_datetime(
        pd.Series(texts, dtype="str"), format=date_format, errors="coerce", utc=True
    )
    return read.dt.tz_localize(None).to_numpy("datetime64[us]")


def _seconds(parts: pa.StructArray) -> Floats:
    """Since midnight. A part that is left out counts as 0."""
    texts = (pc.ascii_lpad(parts.field(name), 1, "0") for name in ("hour", "minute", "second"))
    hour, minute, second = (
        pc.replace_substring(each, ",", ".").cast(pa.float64()).to_numpy() for each in texts
    )
    midnight = flags(pc.equal(parts.field("half"), "a")) & (hour == 12)
    afternoon = flags(pc.equal(parts.field("half"), "p")) & (hour < 12)
    return np.asarray(((hour - 12 * midnight + 12 * afternoon) * 60 + minute) * 60 + second)
