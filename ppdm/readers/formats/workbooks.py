"""Excel and OpenDocument workbooks.

Hidden rows are read, and number formats are not applied. A formula gives its saved result.
"""

from dataclasses import replace
from datetime import time, timedelta
from itertools import islice
from operator import itemgetter
from typing import Any

import numpy as np
import pandas as pd

from ppdm.common.basics.errors import InputError
from ppdm.common.data.cells import Texts, text_of
from ppdm.common.model.options import ReaderOptions
from ppdm.readers.cells.normalization import PADDING
from ppdm.readers.cells.places import place
from ppdm.readers.formats.footers import TAIL_ROWS, footer_rows, footer_warning
from ppdm.readers.formats.headers import SAMPLE_ROWS, find_layout
from ppdm.readers.formats.in_memory import SeriesSource
from ppdm.readers.formats.sheets import NeverCalculated, Sheets
from ppdm.readers.formats.source import Detected, RawColumn
from ppdm.readers.formats.streams import Stream


class Workbook(SeriesSource):
    is_laid_out = True
    takes = ("skip_lines", "last_row")
    largest_exact_id = 1e15  # Spreadsheets keep 15 digits.

    def __init__(self, stream: Stream, options: ReaderOptions) -> None:
        sheets = Sheets(stream)
        sheet, warnings = sheets.choose(options.sheet)
        grid, skipped = sheets.grid(sheet), set(options.skip_lines)
        numbered = islice(enumerate(grid, 1), (options.header_row or 1) - 1, options.last_row)
        lines = [n for n, row in numbered if n not in skipped and any(map(_is_filled, row))]
        layout = find_layout(_as_text(grid, lines[:SAMPLE_ROWS]), lines, options)
        detected = Detected(format="workbook", sheet=sheet, header_row=layout.header_line)
        super().__init__(list(layout.positions), detected)
        self.warnings += [*warnings, *layout.warnings]
        self.header_is_certain = layout.certain
        body = lines[layout.first_row :]
        if footer := footer_rows(_as_text(grid, body[-TAIL_ROWS:]), body[-TAIL_ROWS:]):
            self.warnings.append(footer_warning(body[-footer]))
            del body[-footer:]
        self.lines = np.array(body, np.intp)
        self._grid = [grid[line - 1] for line in body]
        self._positions = layout.positions
        for column in sorted(set(range(len(grid[0]))) - set(layout.positions.values())):
            if strays := [line for line in body if _is_filled(grid[line - 1][column])]:
                raise InputError(
                    f"The row on line {strays[0]} has a value in unnamed column {column + 1}. "
                    "Give that column a heading, clear the cell, or end the table with "
                    f"--last-row {strays[0] - 1}."
                )

    def _rows(self) -> int:
        return len(self._grid)

    def _series(self, name: str) -> "pd.Series[Any]":
        cells = list(map(itemgetter(self._positions[name]), self._grid))
        types = set(map(type, cells))
        if NeverCalculated in types:
            rows = [row for row, cell in enumerate(cells) if isinstance(cell, NeverCalculated)]
            raise InputError(
                f"Column {name!r} has formulas that were never calculated, so they hold nothing "
                f"or only 0: {place(self.lines, rows)}. Open the workbook in a spreadsheet, "
                "recalculate all of it and save it, or replace the formulas by their values."
            )
        if timedelta in types:
            cells = list(map(_as_duration, cells))
        if bool in types:  # True equals 1, and would be merged with it.
            cells = [text_of(cell) if isinstance(cell, bool) else cell for cell in cells]
        series = pd.Series(cells, dtype=object, name=name)
        return series.mask(series == "")

    def _column(self, name: str) -> RawColumn:
        column, cells = super()._column(name), map(itemgetter(self._positions[name]), self._grid)
        if isinstance(column, Texts) and any(isinstance(c, float) and c % 1 for c in cells):
            return replace(column, decimal=".")
        return column


def _as_duration(cell: object) -> object:
    if isinstance(cell, time):  # A duration comes as a time of day until it reaches 24 hours.
        return timedelta(0, cell.second, cell.microsecond, 0, cell.minute, cell.hour)
    return cell


def _as_text(grid: list[list[Any]], lines: list[int]) -> list[list[str]]:
    return [[text_of(cell) for cell in grid[line - 1]] for line in lines]


def _is_filled(cell: object) -> bool:
    return not isinstance(cell, str) or bool(cell.strip(PADDING))
