"""A block of delimited text that has no quotes, split and parsed by compiled loops.

They take a third of Arrow's time. Whatever is not a short, plain number is left to `plain_numbers`.
"""

from __future__ import annotations

import numpy as np
import pyarrow as pa

from ppdm.common.basics.kernels import kernel
from ppdm.common.data.packing import Bytes
from ppdm.common.data.table import Codes, Floats
from ppdm.readers.cells.plain import PlainNumbers
from ppdm.readers.formats.records import Records

_NEWLINE, _MINUS, _POINT, _ZERO, _E = b"\n-.0e"
_POWERS = np.array([float(10**power) for power in range(23)])
"""These and every number of 15 digits are exact as floats, so a quotient is rounded rightly."""
_MAX_DIGITS = 15
_DECLINED, _WHOLE, _POINTED, _PROVEN = range(4)


class UnquotedBlock:
    def __init__(self, data: Bytes, ends: Codes, fields: int) -> None:
        """`ends` has -1, and then the place of the delimiter or line feed after each cell."""
        self._data, self._ends, self._fields = data, ends, fields
        self._rows = (len(ends) - 1) // fields

    @classmethod
    def of(cls, records: Records, fields: int) -> UnquotedBlock | None:
        """None unless every record is just so many cells without quotes."""
        delimiter = records.delimiter
        if b'"' in records.data or delimiter == " " or not delimiter.isascii() or not records:
            return None
        data = np.frombuffer(records.packed(), np.uint8)
        ends = np.empty(len(records) * fields + 1, np.int32)
        if not _split(data, ord(delimiter), ends):
            return None
        # There is a line feed for each record, so if these are they, no row is ragged.
        return cls(data, ends, fields) if (data[ends[fields::fields]] == _NEWLINE).all() else None

    def texts(self, place: int) -> pa.Array:
        """An empty cell is null."""
        lengths = self._ends[place + 1 :: self._fields] - self._ends[place : -1 : self._fields] - 1
        offsets = np.zeros(self._rows + 1, np.int32)
        np.cumsum(lengths, out=offsets[1:])
        text = np.empty(offsets[-1], np.uint8)
        _gather(self._data, self._ends[place:], self._fields, offsets, text)
        is_filled = np.packbits(lengths > 0, bitorder="little")
        buffers = [pa.py_buffer(each) for each in (is_filled, offsets, text)]
        return pa.Array.from_buffers(pa.string(), self._rows, buffers)

    def numbers(self, place: int) -> PlainNumbers | None:
        """Where this gives any, `plain_numbers` gives the same."""
        values = np.empty(self._rows)
        found = _parse(self._data, self._ends[place:], self._fields, values)
        if found == _DECLINED:
            return None
        return PlainNumbers(values, None if found == _WHOLE else ".", found == _PROVEN)


@kernel
def _split(data: Bytes, delimiter: int, ends: Codes) -> bool:
    """Whether the cells are as many as `ends` has room for."""
    ends[0], found = -1, np.uintp(1)
    for place in range(len(data)):
        if found == len(ends):
            return False
        ends[found] = place  # Written every time and kept at an end, so there is no branch.
        found += np.uintp((data[place] == delimiter) | (data[place] == _NEWLINE))
    return bool(found == len(ends))


@kernel
def _gather(data: Bytes, ends: Codes, fields: int, offsets: Codes, text: Bytes) -> None:
    for row in range(len(offsets) - 1):
        shift = ends[row * fields] + 1 - offsets[row]
        for place in range(offsets[row], offsets[row + 1]):
            text[np.uintp(place)] = data[np.uintp(place + shift)]


@kernel
def _parse(data: Bytes, ends: Codes, fields: int, values: Floats) -> int:
    """Cells such as 12, -0.5 and 4e-05, or empty ones. Gives what they show of a decimal point."""
    shown = _WHOLE
    for row in range(len(values)):
        start, stop = ends[row * fields] + 1, ends[row * fields + 1]
        if start == stop:
            values[row] = np.nan
            continue
        is_negative = data[np.uintp(start)] == _MINUS
        start += is_negative
        digits, point, end = 0, -1, stop
        for place in range(start, stop):
            digit = int(data[np.uintp(place)]) - _ZERO
            if np.uintp(digit) <= 9:
                digits = 10 * digits + digit
            elif digit == _POINT - _ZERO and point < 0:
                point = place
            else:
                end = place
                break
        before = (end if point < 0 else point) - start
        after = 0 if point < 0 else end - point - 1
        is_padded = before > 1 and data[np.uintp(start)] == _ZERO
        if not before or is_padded or point == end - 1 or before + after > _MAX_DIGITS:
            return _DECLINED
        power = after
        if end < stop:
            if not 3 <= stop - end <= 4 or data[end] != _E or data[end + 1] != _MINUS:
                return _DECLINED
            exponent = 0
            for place in range(end + 2, stop):
                digit = int(data[place]) - _ZERO
                exponent = 10 * exponent + digit if np.uintp(digit) <= 9 else len(_POWERS)
            power += exponent
            if power >= len(_POWERS):
                return _DECLINED
        values[row] = (1 - 2.0 * is_negative) * (digits / _POWERS[np.uintp(power)])
        if point >= 0 and shown != _PROVEN:
            may_group = after == 3 and before <= 3 and end == stop and data[start] != _ZERO
            shown = _POINTED if may_group else _PROVEN
    return shown
