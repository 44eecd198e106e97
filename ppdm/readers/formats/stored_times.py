"""Dates and durations as SAS, SPSS and Stata store them: a number, and a format that says so."""

import re

import numpy as np

from ppdm.common.data.table import Floats, Numbers

_SECONDS = 86_400
_1960 = -3_653
_1582 = -141_428
"""14 October. Both are in days from 1970."""

# For each package: the formats, the units in a day, and the day that is 0 (None for a duration).
# The first that fits counts.
_FORMATS: dict[str, tuple[tuple[str, int, int | None], ...]] = {
    "sas": (
        (r"DATETIME|DATEAMPM|DT(DATE|MONYY|WKDATX|YEAR|YYQC|WEEKV)|MDYAMPM", _SECONDS, _1960),
        (r"NLDATM\w*|\w{3}DFDT|(E|B|IS)8601(D[NTXZ]|LX)", _SECONDS, _1960),
        (r"TIME|TIMEAMPM|HHMM|HOUR|MMSS|(E|B|IS)8601(T[MXZ]|LZ)|NLTIM\w+", _SECONDS, None),
        (
            r"DATE|DAY|DOWNAME|(DDMMYY|MMDDYY|MMYY|YYMMDD|YYMM|YYQR?)[BCDNPS]?|(E|B|IS)8601DA"
            r"|JULDAY|JULIAN|MINGUO|MONNAME|MONTH|MONYY|NENGO|NLDATE\w*|QTRR?|WEEK(DAT[EX]|DAY|[UVW])"
            r"|WORDDAT[EX]|YEAR|YYMON|YYWEEK[UVW]|\w{3}DF(DD|DE|DN|DWN|MN|MY|WDX|WKX)",
            1,
            _1960,
        ),
    ),
    "spss": (
        (r"[AEJS]?DATE|DATETIME|YMDHMS|MOYR|QYR|WKYR", _SECONDS, _1582),
        (r"[DM]?TIME", _SECONDS, None),
    ),
    "stata": ((r"%-?TC.*", 1000 * _SECONDS, _1960), (r"%-?T?D.*", 1, _1960)),
}
_STATA_MONTHS = {"m": 1, "q": 3, "h": 6}


def as_time(values: Floats, package: str, stored_format: str) -> Numbers | None:
    """A date as days from 1970, or a duration as days. None for any other format."""
    if package == "stata" and (period := re.match(r"%-?t([wmqhy])", stored_format)):
        return Numbers(_stata_periods(values, period[1]), is_date=True)
    name = stored_format.upper().rstrip("0123456789.")
    if package == "sas" and name == "TOD":  # It shows the time of day of a time or a datetime.
        name = "DATETIME" if np.any(np.abs(values) > 366 * _SECONDS) else "TIME"
    for formats, per_day, origin in _FORMATS[package]:
        if re.fullmatch(formats, name):
            days, rest = np.divmod(values, per_day)
            return Numbers(days + (origin or 0) + rest / per_day, is_date=origin is not None)
    return None


def _stata_periods(values: Floats, period: str) -> Floats:
    """The first day of each week, month, quarter, half or year."""
    counts = np.floor(np.nan_to_num(values)).astype(np.int64)
    days: int | np.typing.NDArray[np.int64] = 0
    if period == "w":  # Each of Stata's years has 52 weeks, and starts one.
        months, days = counts // 52 * 12, counts % 52 * 7
    else:
        months = (counts - 1960) * 12 if period == "y" else counts * _STATA_MONTHS[period]
    firsts = (np.datetime64("1960-01") + months.astype("timedelta64[M]")).astype("datetime64[D]")
    return np.where(np.isnan(values), np.nan, firsts.astype(np.int64) + days)
