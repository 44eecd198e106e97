"""Build a column from the batches in which it is read."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from ppdm.common.data.cells import Texts, texts_of
from ppdm.common.data.table import MISSING, Numbers
from ppdm.readers.cells.plain_numbers import PlainNumbers, has_two_spellings, plain_numbers

_MANY = 1_000


class ColumnBuilder:
    """From cells of text. It grows in place: joining batches would need its memory twice."""

    def __init__(self, *, may_be_numbers: bool = False) -> None:
        self.has_given_up = False
        """It began as plain numbers and met something else, so it must be read again as text."""
        self._numbers = PlainNumbers(np.empty(0)) if may_be_numbers else None
        self._values_or_codes = bytearray()
        self._spellings = [pa.array([], pa.large_string())]
        self._spelling_count = 0
        self._seldom_repeats = False

    def add(self, cells: pa.Array) -> None:
        if self.has_given_up:
            return
        if seen := self._numbers:
            is_first = not self._values_or_codes
            part = plain_numbers(cells, seen)
            if part and not (is_first and has_two_spellings(cells)):
                self._values_or_codes += part.values.data
                self._numbers = replace(part, values=seen.values)
                return
            self._numbers, self._values_or_codes = None, bytearray()
            self.has_given_up = not is_first
        if self._seldom_repeats:  # Merging within the batch would save nothing.
            spellings = cells.fill_null("").cast(pa.large_string())
            self.add_texts(Texts(np.arange(len(cells), dtype=np.int32), spellings))
        else:
            self.add_texts(Texts.of(cells))

    def add_texts(self, part: Texts) -> None:
        codes = np.where(part.codes < 0, MISSING, part.codes + self._spelling_count)
        self._values_or_codes += codes.data
        self._spellings.append(part.spellings)
        self._spelling_count += len(part.spellings)
        self._seldom_repeats |= len(part.spellings) > max(_MANY, 0.9 * len(part))

    def result(self) -> PlainNumbers | Texts:
        if self._numbers:
            return replace(self._numbers, values=np.frombuffer(self._values_or_codes))
        return self.texts()

    def texts(self) -> Texts:
        codes = np.frombuffer(self._values_or_codes, np.int32)
        spellings = pa.concat_arrays(self._spellings)
        self._values_or_codes, self._spellings = bytearray(), []
        return Texts(codes, spellings).respelled(spellings)


def joined(parts: list[Numbers | Texts]) -> Numbers | Texts:
    """Text, unless all are numbers or all are dates. A batch of missing values fits either."""
    numbers = [part for part in parts if isinstance(part, Numbers)]
    are_dates = {part.is_date for part in numbers if not part.missing.all()}
    if len(numbers) == len(parts) and len(are_dates) < 2:
        values = np.concatenate([np.empty(0), *(part.values for part in numbers)])
        return Numbers(values, is_date=True in are_dates)
    builder = ColumnBuilder()
    for part in parts:
        builder.add_texts(part if isinstance(part, Texts) else texts_of(part))
    return builder.texts()
