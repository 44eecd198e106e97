"""Dates and times as people write them. An order of day and month is never guessed."""

import re
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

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
    name[:letters]: number
    for number, names in enumerate(_MONTHS, 1)
    for name in names.split()
    for letters in (3, 4, None)
    if name[:letters] != "jui"  # Both juin and juillet.
}
_NAME = "(?:" + "|".join(_MONTH_NUMBERS) + ")"
_TIME = (
    r"(?:(?:[t_:]|,? +)(?P<hour>\d\d?)[:.](?P<minute>\d\d)(?:[:.](?P<second>\d\d(?:[.,]\d+)?))?"
    r"[ \x{202f}]?(?:(?P<half>[ap])(?:m|\.[ \x{202f}]?m\.))? ?"
    r"(?:z|utc|gmt|(?P<sign>[-+])(?P<zone_hour>\d\d):?(?P<zone_minute>\d\d)?)?)?"
)
_CLOCK = (
    r"^(?P<hour>\d{1,3}):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d(?:[.,]\d+)?))?"
    r"(?:[ \x{202f}]?(?P<half>[ap])\.?m\.?)?$"
)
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
    parts = pc.extract_regex(pc.utf8_lower(spellings.take(colons)), _CLOCK)
    fits = flags(parts.is_valid())
    parts = parts.filter(fits)
    hour, minute, second = (_field(parts, name) for name in ("hour", "minute", "second"))
    days[colons[fits]] = ((_hour_of_day(parts, hour) * 60 + minute) * 60 + second) / 86_400
    return days


def read_dates(spellings: pa.Array) -> Dates:
    day_first, month_first = np.full((2, len(spellings)), np.nan)
    left = np.flatnonzero(pc.binary_length(spellings).to_numpy() >= len("1/1/01"))
    left = left[~flags(pc.ascii_is_decimal(spellings))[left]]
    left = left[flags(pc.match_substring_regex(spellings.take(left), _DATE_LIKE))]
    short_year = False
    for form in _FORMS:
        if not len(left):
            break
        parts = pc.extract_regex(pc.utf8_lower(spellings.take(left)), f"^{form}{_TIME}$")
        fits = flags(parts.is_valid())
        parts, found, left = parts.filter(fits), left[fits], left[~fits]
        year, month, day = (_field(parts, name) for name in ("year", "month", "day"))
        short_year |= bool(pc.any(pc.equal(pc.binary_length(parts.field("year")), 2)).as_py())
        clock = _microseconds(parts)
        day_first[found] = month_first[found] = _days(year, month, day, clock)
        if form == _YEAR_LAST:
            month_first[found] = _days(year, day, month, clock)
    return Dates(day_first, month_first, short_year)


def read_formatted(spellings: pa.Array, date_format: str) -> Floats:
    texts = pd.Series(spellings, dtype="str")
    moments = pd.to_datetime(texts, format=date_format, errors="coerce", utc=True)
    days = days_of(moments.dt.tz_localize(None).to_numpy())
    if is_all_digits(date_format):  # Or 123456 would pass for a date in the year 1234.
        days[(texts.str.len() != len(_EXAMPLE.strftime(date_format))).to_numpy()] = np.nan
    return days


_EXAMPLE = pd.Timestamp("2001-12-25 13:14:15", tz="UTC")


def is_all_digits(date_format: str) -> bool:
    return _EXAMPLE.strftime(date_format).isdigit()


def strptime_format(stated: str) -> str:
    """A format as strptime takes it, from that or from the likes of DD/MM/YYYY."""
    if "%" not in stated:
        codes = {
            "yyyy": "%Y",
            "yy": "%y",
            "mmm": "%b",
            "mm": "%m",
            "dd": "%d",
            "m": "%m",
            "d": "%d",
        }
        stated = re.sub("|".join(codes), lambda found: codes[found[0]], stated.lower())
    try:
        if re.search("%[Yy]", stated):
            pd.to_datetime(_EXAMPLE.strftime(stated), format=stated)
            return stated
    except (ValueError, re.error):
        pass
    raise InputError("Give --date-format with a year, such as '%d/%m/%Y' or '%m/%d/%Y %H:%M'.")


def _field(parts: pa.StructArray, name: str) -> Floats:
    encoded = parts.field(name).dictionary_encode()
    numbers = [
        _MONTH_NUMBERS.get(text) or float(text.replace(",", ".") or 0)
        for text in encoded.dictionary.to_pylist()
    ]
    return np.asarray(np.array(numbers, np.float64)[encoded.indices.to_numpy()])


def _hour_of_day(parts: pa.StructArray, hour: Floats) -> Floats:
    midnight = flags(pc.equal(parts.field("half"), "a")) & (hour == 12)
    afternoon = flags(pc.equal(parts.field("half"), "p")) & (hour < 12)
    return np.asarray(hour - 12 * midnight + 12 * afternoon)


def _microseconds(parts: pa.StructArray) -> Floats:
    """Since midnight, in UTC where there is an offset. NaN for an impossible time."""
    hour, minute, second = (_field(parts, name) for name in ("hour", "minute", "second"))
    possible = (hour <= 24) & (minute < 60) & (second < 61)
    hour = _hour_of_day(parts, hour)
    offset = _field(parts, "zone_hour") * 60 + _field(parts, "zone_minute")
    offset[flags(pc.equal(parts.field("sign"), "-"))] *= -1
    return np.where(possible, np.rint(((hour * 60 + minute - offset) * 60 + second) * 1e6), np.nan)


def _days(year: Floats, month: Floats, day: Floats, clock: Floats) -> Floats:
    months = ((year - 1970) * 12 + month - 1).astype(np.int64).astype("datetime64[M]")
    dates = months.astype("datetime64[D]") + (day - 1).astype("timedelta64[D]")
    real = (month >= 1) & (month <= 12) & (dates.astype("datetime64[M]") == months)
    moments = dates + np.nan_to_num(clock).astype("timedelta64[us]")
    return np.where(real & ~np.isnan(clock), days_of(moments), np.nan)
