"""The public grid of round numbers and round dates at which a column may be cut."""

from __future__ import annotations

import math
from functools import lru_cache

import numpy as np

# Powers of ten, from the scale that data is likeliest to have.
_POWERS = sorted(
    (sign * float(f"1e{exponent}") for sign in (1, -1) for exponent in range(-290, 300)),
    key=lambda power: (
        abs(math.log10(power) - 2) if power > 0 else 2 * abs(math.log10(-power) - 0.5) + 1.5
    ),
)
_FIRST_POWERS = 20
_DAYS_IN = {"Y": 365.25, "M": 30.4, "D": 1, "h": 1 / 24, "m": 1 / 1440}
_CALENDAR = (
    *(("Y", years) for years in (5000, 1000, 500, 100, 50, 10, 5, 1)),
    *(("M", 6), ("M", 3), ("M", 1), ("D", 7), ("D", 1), ("h", 6), ("h", 1), ("m", 15)),
    *(("m", 5), ("m", 1)),
)
_FIRST_DAY, _LAST_DAY = -719_162, 2_932_896


def above(value: float) -> float:
    """The cell from `value` up to this holds `value` alone."""
    return math.nextafter(value, math.inf)


def first_marks(*, is_date: bool) -> list[float]:
    if is_date:
        return _dates(-25_568, 29_220, "Y", 10)  # From 1900 to 2040.
    return [*_POWERS[:_FIRST_POWERS], 0.0, above(0), above(1)]


def marks(low: float, high: float, pieces: float, *, is_date: bool) -> list[float]:
    """Round points that split a cell into at most about so many pieces."""
    if is_date:
        first, last = max(low, _FIRST_DAY), min(high, _LAST_DAY)
        steps = [(unit, n) for unit, n in _CALENDAR if last - first <= pieces * n * _DAYS_IN[unit]]
        inside = _dates(first, last, *steps[-1]) if steps and first < last else []
    elif low <= 0 <= high or not 0.099 < low / high < 10.1:
        inside = [0.0, *[power for power in _POWERS if low < power < high][: int(pieces)]]
    else:
        least = max((high - low) / pieces, abs(high) * 1e-14, 1e-290)
        exponent = math.floor(math.log10(least))
        digit = next((n for n in (1, 2, 5) if n * 10.0**exponent >= least), 10)
        step = digit * 10.0**exponent
        multiples = range(math.floor(low / step), math.ceil(high / step))
        inside = [float(f"{multiple * digit}e{exponent}") for multiple in multiples]
    if _is_short(low):
        inside.append(above(low))  # Many people may have this very value.
    return [mark for mark in inside if low < mark < high]


@lru_cache(4096)
def detail(mark: float, *, is_date: bool) -> float:
    """The less, the rounder."""
    if math.isinf(mark) or is_above(mark):
        return math.inf
    if is_date:
        fits = (mark in _dates(mark, mark, *step) for step in _CALENDAR)
        return next((place for place, fit in enumerate(fits) if fit), math.inf)
    digits = f"{abs(mark):.14e}".partition("e")[0].replace(".", "").rstrip("0")
    return len(digits) - digits.endswith("5") / 2 - (digits == "1") * 0.6


def is_above(mark: float) -> bool:
    return _is_short(math.nextafter(mark, -math.inf))


def _is_short(value: float) -> bool:
    return value == 0 or (1e-300 < abs(value) < 1e300 and float(f"{value:.11g}") == value)


def _dates(first: float, last: float, unit: str, every: int) -> list[float]:
    ends = np.array([round(first * 1440), round(last * 1440)], "datetime64[m]")
    start, stop = ends.astype(f"datetime64[{unit}]").astype(np.int64).tolist()
    # Years count from 1970, and weeks start on a Monday.
    start += -(start + {"Y": 1970, "D": 3}.get(unit, 0)) % every
    moments = np.arange(start, stop + 1, every).astype(f"datetime64[{unit}]")
    days, minutes = np.divmod(moments.astype("datetime64[m]").astype(np.int64), 1440)
    return list((days + minutes / 1440).tolist())
