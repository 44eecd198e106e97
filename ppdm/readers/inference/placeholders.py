"""Values that stand for "not known".

A code like -999 is missing where it can be no measurement. Any other stays data, with a warning:
99999 may as well mean "this or more", and only its holder can be sure.
"""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ppdm.common.data.cells import days_of
from ppdm.common.data.table import Floats, Numbers
from ppdm.readers.cells.missing_values import AMONG_VALUES, NEGATIVE_CODES, one_of
from ppdm.readers.inference.notes import ColumnNotes

_SMALL_CODES = (-7, -8, -9, -77, -88, -97, -98)
"""Surveys use them beside -9 or -99. By themselves they may be measurements."""
_SAMPLE = 4096
_MAX_CODES = 6
"""On one side of a column, as in 997 for "refused", 998 for "not asked" and 999 for "unknown"."""
_FAR = 10
"""Times the range of the other values. The likes of 999 need only lie one range away."""
_USUAL_CODE = re.compile(r"-?(9+[5-9]|([1-9])\2{2,}|88|77)(\.9+)?|-[7-9]")


def _days(*dates: str) -> Floats:
    return days_of(np.array(dates, "datetime64[D]"))


(_START_OF_9999,) = _days("9999-01-01")
# The first or last day of a database, a spreadsheet or a statistics package, and clerks' habits.
_USUAL_DATES = _days(
    *("0001-01-01", "1582-10-14", "1753-01-01", "1800-01-01", "1840-12-31", "1899-12-30"),
    *("1899-12-31", "1900-01-01", "1901-01-01", "1904-01-01", "1960-01-01", "1970-01-01"),
    *("2099-12-31", "2999-12-31", "3000-01-01", "4712-12-31"),
)
_USUAL_IDS = (
    *(digit * length for digit in "019" for length in range(5, 21)),
    *("123456789", "1234567890", "0123456789", "-1", "-9", "-99", "-999", "-9999"),
    *(form.replace("x", d) for d in "019" for form in ("xxx xxx xxxx", "xxx-xx-xxxx")),
    "00000000-0000-0000-0000-000000000000",
    *("unknown", "Unknown", "UNKNOWN", "none", "NONE", "-"),
    *AMONG_VALUES,
)


def without_negative_codes(column: Numbers, notes: ColumnNotes) -> Numbers:
    """Where nothing else is negative, or where all else is far nearer to 0."""
    values = column.values
    if not np.fmin.reduce(values) <= -9:
        return column
    negative = values[values < 0]
    is_code = np.isin(negative, NEGATIVE_CODES)
    codes = np.unique(negative[is_code])
    if np.isin(negative[~is_code], _SMALL_CODES).all():
        has_nines = (negative == -9).sum() > 1 and (values >= 0).sum() > 1
        codes = np.unique(negative) if len(codes) or has_nines else codes
    elif len(codes) and not np.isin(negative[~is_code], (-1, -2, *_SMALL_CODES)).all():
        codes = codes[-codes > 5 * np.nanmax(np.abs(values[~np.isin(values, codes)]))]
    if not len(codes):
        return column
    absent = np.isin(values, codes)
    notes.warn(
        f'has a negative code for "not known" ({notes.at(absent)}), which is read as missing. If '
        "it is a true value, give --missing ''."
    )
    return Numbers(np.where(absent, np.nan, values))


def warn_of_placeholders(column: Numbers, notes: ColumnNotes) -> None:
    values = column.values
    distinct = _outline(values)
    if column.is_date and len(distinct) and distinct[-1] >= _START_OF_9999:
        what, value = "a date in the year 9999", distinct[-1]
    elif column.is_date and (found := _usual_date(values, distinct)) is not None:
        what, value = "a date that often stands for none", found
    elif (found := _far_out_code(values, distinct)) is not None:
        what, value = "a repeated value far from all others", found
    else:
        return
    notes.warn(
        f"has {what} ({notes.at(values == value)}), which is read as data. If it is a code for "
        '"not known", name it with --missing.'
    )


def warn_of_placeholder_ids(ids: pa.Array, notes: ColumnNotes) -> None:
    found = pc.unique(ids.filter(one_of(ids, _USUAL_IDS))).to_pylist()
    if fakes := tuple(each for each in found if not _is_in_series(each, ids)):
        notes.warn(
            f"has an ID that looks like a placeholder ({notes.at(one_of(ids, fakes))}). It matches "
            "the same spelling at other parties, so remove the row if it is nobody's."
        )


def _is_in_series(id_text: str, ids: pa.Array) -> bool:
    """99999 is somebody where 99998 is."""
    if not id_text.isdecimal():
        return False
    near = (int(id_text) + step for step in (-3, -2, -1, 1, 2, 3))
    return any(pc.index(ids, str(each).zfill(len(id_text))).as_py() >= 0 for each in near)


def _outline(values: Floats) -> Floats:
    """Sorted and distinct: a sample, and all that lies beyond its few outermost values."""
    sample = np.unique(values[:: max(1, len(values) // _SAMPLE)])
    sample = sample[~np.isnan(sample)]
    if len(sample) <= 2 * _MAX_CODES:
        every = np.sort(pc.unique(pa.array(values)).to_numpy())
        return np.asarray(every[~np.isnan(every)])
    beyond = (values < sample[_MAX_CODES]) | (values > sample[-_MAX_CODES - 1])
    return np.union1d(sample, pc.unique(pa.array(values[beyond])).to_numpy())


def _far_out_code(values: Floats, distinct: Floats) -> float | None:
    """Set aside the fewest outermost values that leave the rest far from each of them."""
    for low, high in sorted(np.ndindex(_MAX_CODES + 1, _MAX_CODES + 1), key=sum)[1:]:
        end = len(distinct) - high
        if end - low < max(2, low + high):
            continue
        least, most = float(distinct[low]), float(distinct[end - 1])
        codes = [*distinct[:low].tolist(), *distinct[end:].tolist()]
        if all(_is_far(code, least, most, end - low) for code in codes):
            for code in codes:
                if np.count_nonzero(values == code) > 1:
                    return float(code)
    return None


def _is_far(code: float, least: float, most: float, others: int) -> bool:
    distance = max(least - code, code - most)
    if distance > _FAR * (most - least) and others > _MAX_CODES:
        return True
    stands_out = distance > most - least or code <= -99 < 0 <= least
    return stands_out and _USUAL_CODE.fullmatch(f"{code:.15g}") is not None


def _usual_date(values: Floats, distinct: Floats) -> float | None:
    """One that lies years from every other date, or is far commoner than any."""
    for day in np.intersect1d(distinct, _USUAL_DATES):
        others = values[(values != day) & ~np.isnan(values)]
        if not len(others):
            continue
        commonest = np.unique(others, return_counts=True)[1].max()
        is_apart = np.abs(others - day).min() > 5 * 365 and not others.min() < day < others.max()
        if is_apart or np.count_nonzero(values == day) >= 5 * commonest:
            return float(day)
    return None
