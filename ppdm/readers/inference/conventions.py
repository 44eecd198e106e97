"""How a file writes numbers, dates and missing values: as the flags say, or as its columns show."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from ppdm.common.basics.errors import InputError
from ppdm.common.data.table import Numbers
from ppdm.common.model.options import ReaderOptions
from ppdm.readers.cells import missing_values
from ppdm.readers.cells.dates import read_dates, strptime_format
from ppdm.readers.cells.normalization import tidy_text
from ppdm.readers.cells.numerals import other_mark

_MARKS = {".": ".", "point": ".", "dot": ".", ",": ",", "comma": ","}
_NO_GROUPING = ("", "none")
_SPACERS = (" ", "space", "'", "’", "\xa0", "\u202f")


@dataclass(frozen=True)
class Conventions:
    stated_mark: str | None = None
    grouping: bool = True
    missing: tuple[str, ...] = ()
    date_format: str | None = None
    finds_serial_dates: bool = True
    finds_negative_codes: bool = True
    delimiter: str | None = None
    is_laid_out: bool = False
    shown_mark: str | None = None
    """The decimal mark of every column that leaves no doubt, if they agree."""
    writes_na: bool = False
    """Some column of numbers spells its missing values NA."""

    @classmethod
    def of(cls, options: ReaderOptions) -> "Conventions":
        date_format = None if options.date_format == "none" else options.date_format
        return cls(
            stated_mark=_stated_mark(options.decimal, options.thousands),
            grouping=options.thousands not in _NO_GROUPING,
            missing=tuple(map(tidy_text, options.missing)),
            date_format=date_format and strptime_format(date_format),
            finds_serial_dates=options.date_format != "none",
            finds_negative_codes="" not in options.missing,
        )

    @property
    def missing_among_words(self) -> tuple[str, ...]:
        """An empty --missing says that no word is missing unless it is given too."""
        return self.missing if "" in self.missing else (*self.missing, *missing_values.ANYWHERE)

    @property
    def missing_numbers(self) -> list[float]:
        """So that --missing=-999 also finds -999.0, and a workbook's number cells."""
        numbers = []
        for text in self.missing:
            with suppress(ValueError):
                numbers.append(float(text.replace(",", ".")))
        return numbers

    def without_stated_missing(self, column: Numbers) -> Numbers:
        """--missing 9999-12-31 finds that day however it is written or stored."""
        if not self.missing:
            return column
        absent = np.isin(column.values, self.missing_numbers)
        if column.is_date:
            dates = read_dates(pa.array(self.missing, pa.large_string()))
            days = dates.day_first[dates.day_first == dates.month_first]
            absent = np.isin(np.floor(column.values), np.floor(days))
        return Numbers(np.where(absent, np.nan, column.values), is_date=column.is_date)

    @property
    def mark(self) -> str | None:
        return self.stated_mark or self.shown_mark


def _stated_mark(decimal: str | None, thousands: str | None) -> str | None:
    if decimal is not None and decimal not in _MARKS:
        raise InputError("Give --decimal as '.' or ','.")
    if thousands is not None and thousands not in (*_MARKS, *_NO_GROUPING, *_SPACERS):
        raise InputError("Give --thousands as ',', '.', an apostrophe, space or none.")
    mark, group = _MARKS.get(decimal or ""), _MARKS.get(thousands or "")
    if mark and mark == group:
        raise InputError("--decimal and --thousands cannot be the same.")
    return mark or (group and other_mark(group))
