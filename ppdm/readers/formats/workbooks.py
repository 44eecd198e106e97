"""Excel and OpenDocument workbooks.

Hidden rows are read, and number formats are not applied. A formula gives its saved result.
"""

from dataclasses import replace
from datetime import time, timedelta
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from ppdm.common.basics.errors import InputError
from ppdm.common.data.cells import Texts, text_of
from ppdm.common.model.options import ReaderOptions
from ppdm.readers.cells.normalization import PADDING
from ppdm.readers.formats.footers import TAIL_ROWS, footer_rows, footer_warning
from ppdm.readers.formats.headers import SAMPLE_ROWS, find_layout
from ppdm.readers.formats.in_memory import SeriesSource
from ppdm.readers.formats.sheets import Sheets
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
        self._refuse_strays(body, sorted(set(range(len(grid[0]))) - set(layout.positions.values())))

    def _refuse_strays(self, lines: list[int], unnamed: list[int]) -> None:
        for place in unnamed:
            for line, row in zip(lines, self._grid, strict=True):
                if _is_filled(row[place]):
                    raise InputError(
                        f"The row on line {line} has a value in unnamed column {place + 1}. "
                        "Give that column a heading, clear the cell, or end the table with "
                        f"--last-row {line - 1}."
                    )

    def _rows(self) -> int:
        return len(self._grid)

    def _series(self, name: str) -> "pd.Series[Any]":
        place = self._positions[name]
        series = pd.Series([row[place] for row in self._grid], dtype=object, name=name)
        series = series.mask(series == "")
        if pd.api.types.infer_dtype(series) in ("mixed", "mixed-integer"):
            has_durations = any(isinstance(cell, timedelta) for cell in series)
            series = series.map(_as_duration) if has_durations else series
            # True equals 1, and would be merged with it.
            return series.map(lambda cell: text_of(cell) if isinstance(cell, bool) else cell)
        return series

    def _column(self, name: str) -> RawColumn:
        column = super()._column(name)
        if isinstance(column, Texts):
            place = self._positions[name]
            if any(isinstance(row[place], float) and row[place] % 1 for row in self._grid):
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
