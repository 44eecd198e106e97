"""Decide whether a column holds dates, and in which order it writes the day and the month."""

import re

import numpy as np

from ppdm.common.basics.errors import InputError
from ppdm.common.data.cells import Texts, matches, moments_of
from ppdm.common.data.table import Flags, Floats, Numbers
from ppdm.readers.cells.dates import Dates, read_dates, read_formatted, read_iso
from ppdm.readers.inference.notes import ColumnNotes
from ppdm.readers.inference.strays import are_most

_DATE_HEADING = re.compile(
    r"(?i)(?<!up)(?<!man)(?<!candi)(?<!vali)(?<!to)(?<!to\W)(?<!to_)date(?!.?(id|key))"
    r"|datum|fecha|birthday|timestamp|(?<![a-z])(dob|born)(?![a-z])|_at$"
)
# In Excel's count of days.
_1927, _1970, _2010, _2031, _2100 = 10_000, 25_569, 40_179, 47_849, 73_051
_BEYOND_SAS = 29_221
"""SAS and Stata count from 1960, so they reach this only in 2040. R counts from 1970."""


def days_in(texts: Texts, stated: str | None, notes: ColumnNotes) -> Floats | None:
    """For each spelling, NaN if it is a stray word. None if the column does not hold dates."""
    spellings = texts.spellings
    if stated and not np.isnan(as_stated := read_formatted(spellings, stated)).any():
        return as_stated
    if (iso := read_iso(spellings)) is not None:
        return iso
    dates = read_dates(spellings)
    by_day, by_month = ~np.isnan(dates.day_first), ~np.isnan(dates.month_first)
    are_dates = by_day | by_month
    differing = are_dates & (dates.day_first != dates.month_first)
    if are_dates.any() and not are_dates.all():
        _refuse_serials_among(texts, are_dates, notes)
    if differing.any():
        _refuse_half_converted(texts, dates, differing, notes)
    if stated and are_most(texts, ~np.isnan(as_stated)):
        return as_stated
    if not are_most(texts, are_dates):
        return None
    if dates.short_year:
        raise _unclear(texts, are_dates, "have two-digit years", "y", notes)
    if not differing.any():
        return dates.day_first
    if stated and (order := re.match(r"%([dm])", stated)):
        return dates.day_first if order[1] == "d" else dates.month_first
    if by_day.sum() == by_month.sum():
        fault = "fit both" if (by_day == by_month).all() else "mix"
        raise _unclear(texts, differing, f"{fault} day-first and month-first", "Y", notes)
    days = dates.day_first if by_day.sum() > by_month.sum() else dates.month_first
    telling = (by_day != by_month) & ~np.isnan(days)
    if _are_too_few(texts, days, telling, differing & by_day & by_month):
        fault = "fit both day-first and month-first, but for a few that may be strays"
        raise _unclear(texts, telling, fault, "Y", notes)
    return days


def _are_too_few(texts: Texts, days: Floats, telling: Flags, doubtful: Flags) -> bool:
    """In a column with one order, 6 days in 10 are past the 12th, and so show that order."""
    shown, in_doubt = (len(np.unique(np.floor(days[each]))) for each in (telling, doubtful))
    counts = texts.counts()
    return 4 * shown < in_doubt or (
        shown <= 3 and 4 * counts[telling].sum() < counts[doubtful].sum()
    )


def _refuse_half_converted(
    texts: Texts, dates: Dates, differing: Flags, notes: ColumnNotes
) -> None:
    """A spreadsheet that expects the other order turns 03/04 round, and leaves 13/04 as text."""
    converted = matches(texts.spellings, r"\d{4}-\d\d-\d\d.*") & ~np.isnan(dates.day_first)
    moments = moments_of(dates.day_first[converted]).astype("datetime64[D]")
    months = moments.astype("datetime64[M]")
    day, month = (moments - months).astype(int) + 1, months.astype(int) % 12 + 1
    left_as_text = np.isnan(dates.day_first + dates.month_first)[differing].all()
    if (day <= 12).all() and (day != month).sum() >= (1 if left_as_text else 10):
        raise notes.refusal(
            "seems to be half converted by a spreadsheet: it has dates with a day up to 12 "
            f"({notes.first(texts, converted)}), whose day and month are probably swapped, and "
            f"others left as text ({notes.first(texts, differing)}). Export the table again from "
            "its source, or write all of its dates as year-month-day."
        )


def _refuse_serials_among(texts: Texts, are_dates: Flags, notes: ColumnNotes) -> None:
    serials = matches(texts.spellings, r"[1-6]\d{4}([.,]\d+)?")
    if serials.any() and are_most(texts, serials | are_dates):
        raise notes.refusal(
            f"mixes dates ({notes.first(texts, are_dates)}) with what seem to be Excel's serial "
            f"numbers ({notes.first(texts, serials)}). Write all of its dates in one form."
        )


def _unclear(texts: Texts, among: Flags, fault: str, year: str, notes: ColumnNotes) -> InputError:
    example = texts.spellings[int(among.argmax())].as_py()
    between = next((mark for mark in "/-." if mark in example), " ")
    month = "%b" if re.search("[A-Za-z]{3}", example) else "%m"
    day_first, month_first = (
        between.join((*order, f"%{year}")) for order in (("%d", month), (month, "%d"))
    )
    return notes.refusal(
        f"has dates that are ambiguous: they {fault}, as on {notes.first(texts, among)}. Give "
        f"--date-format, such as {day_first!r} or {month_first!r}, or --categorical "
        f"{notes.name!r} if they are not dates."
    )


def with_serial_dates(column: Numbers, notes: ColumnNotes) -> Numbers:
    """A date whose cell has lost its format is saved as its number of days from 1900."""
    values = column.values
    least, most = np.fmin.reduce(values), np.fmax.reduce(values)
    if column.is_date or not 60 < least <= most < _2100:  # Excel has a 29 February 1900.
        return column
    if not _DATE_HEADING.search(notes.name):
        if least >= _2010 and most < _2031 and len(np.unique(values)) > 20:
            notes.warn(
                "is read as numbers. If they are Excel's serial numbers, format them as dates."
            )
        return column
    if np.nanmedian(values) < _1927:
        return column
    if most < _BEYOND_SAS:
        raise notes.refusal(
            "seems to hold dates as serial numbers, and they could count from Excel's first day, "
            "or SAS's, or R's. Save them as dates, or give --date-format none to read numbers."
        )
    notes.warn(
        "holds Excel's serial numbers, which are read as dates. To read them as numbers, give "
        "--date-format none."
    )
    return Numbers(values - _1970, is_date=True)
