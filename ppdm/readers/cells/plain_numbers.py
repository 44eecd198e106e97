"""The fast way from text to numbers. It declines any batch that needs a closer look.

On a table of floats it takes a ninth of the time that `numerals` does, and half the memory.
"""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ppdm.common.data.cells import flags
from ppdm.common.data.table import Floats
from ppdm.readers.cells import missing_values

_GROUPED = r"^-?[1-9][0-9]{0,2}\.[0-9]{3}$"
_MISSING = pa.array(("", *missing_values.AMONG_VALUES))
_ZERO, _NINE, _PLUS = b"09+"


@dataclass(frozen=True, eq=False)
class PlainNumbers:
    values: Floats
    mark: str | None = None
    """What was taken for the decimal mark, if a cell had one."""
    proven: bool = False
    """Some cell, such as 0.5, shows that the mark does not group thousands."""
    has_na: bool = False

    @property
    def proven_mark(self) -> str | None:
        return self.mark if self.proven else None

    @property
    def has_decimal_commas(self) -> bool:
        return self.mark == ","

    @property
    def has_na_among_numbers(self) -> bool:
        return self.has_na and not np.isnan(self.values).all()


def plain_numbers(cells: pa.Array, above: PlainNumbers) -> PlainNumbers | None:
    """A batch's values, with what it and the batches `above` it show of the column.

    None for words, grouped digits, leading zeros, too many digits, or a change of decimal mark.
    """
    numbers, mark, has_na = _cast(cells), ".", above.has_na
    if numbers is None:
        cells = pc.ascii_trim_whitespace(cells)
        has_na |= bool(pc.any(pc.equal(cells, "NA")).as_py())
        # Taking, unlike masking, leaves no bytes behind under the nulls.
        cells = cells.take(pa.array(np.arange(len(cells)), mask=flags(pc.is_in(cells, _MISSING))))
        if b"," in (data := _bytes(cells)) and b"." not in data:
            cells, mark = pc.replace_substring(cells, ",", "."), ","
        numbers = _cast(cells)
    if numbers is None:
        return None
    values, data = numbers.to_numpy(zero_copy_only=False), _bytes(cells)
    if _padded_or_signed(cells, data) or (np.abs(values) >= 1e15).any():
        return None
    if b"." not in data:
        return PlainNumbers(values, above.mark, above.proven, has_na)
    proven = above.proven or _proves_mark(cells[:16]) or _proves_mark(cells)
    return PlainNumbers(values, mark, proven, has_na) if above.mark in (None, mark) else None


def has_two_spellings(cells: pa.Array) -> bool:
    """Whether a fraction is written both as 345.1 and as 345.10, as two codes would be."""
    dotted = pc.unique(cells.filter(pc.match_substring(cells, ".")))
    return len(pc.unique(pc.ascii_rtrim(dotted, "0"))) < len(dotted)


def _cast(cells: pa.Array) -> pa.Array | None:
    with suppress(pa.ArrowInvalid):
        # Arrow words an error for every cell that fails, so find out on a few first.
        cells[:16].cast(pa.float64())
        return cells.cast(pa.float64())
    return None


def _bytes(cells: pa.Array) -> bytes:
    return bytes(cells.buffers()[2] or b"")


def _padded_or_signed(cells: pa.Array, data: bytes) -> bool:
    """007 and +4930123456 parse as numbers, and may be none."""
    offsets = np.frombuffer(cells.buffers()[1], np.int32, len(cells) + 1, cells.offset * 4)
    characters, starts = np.frombuffer(data + b"  ", np.uint8), offsets[:-1].astype(np.intp)
    first, second = characters.take(starts), characters[1:].take(starts)
    suspect = (first == _PLUS) | ((first == _ZERO) & (second >= _ZERO) & (second <= _NINE))
    return bool((suspect & (offsets[1:] - offsets[:-1] > 1)).any())


def _proves_mark(cells: pa.Array) -> bool:
    marked = cells.filter(pc.match_substring(cells, "."))
    return pc.all(pc.match_substring_regex(marked, _GROUPED)).as_py() is False
