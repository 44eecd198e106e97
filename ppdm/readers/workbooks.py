"""Excel and OpenDocument workbooks."""

import re
import zipfile
from dataclasses import replace
from io import BytesIO
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from python_calamine import CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from ppdm.common.basics import limits
from ppdm.common.basics.errors import InputError
from ppdm.common.basics.names import find_column, quoted, unknown
from ppdm.common.data.cells import Texts, text_of
from ppdm.common.model.options import ReaderOptions
from ppdm.readers.footers import TAIL_ROWS, footer_rows, footer_warning
from ppdm.readers.headers import SAMPLE_ROWS, find_layout
from ppdm.readers.in_memory import SeriesSource
from ppdm.readers.source import Detected, RawColumn
from ppdm.readers.streams import Stream, check_bytes
from ppdm.readers.tidying import PADDING


class Workbook(SeriesSource):
    largest_exact_id = 1e15  # Spreadsheets keep 15 digits.

    def __init__(self, stream: Stream, options: ReaderOptions) -> None:
        file = stream.seekable()
        _check_unpacked_size(file)
        # From the bytes, as calamine would trust a path's suffix.
        content = BytesIO(file.read_bytes() if isinstance(file, Path) else file.getvalue())
        with CalamineWorkbook.from_filelike(content) as book:
            sheet, warnings = _choose_sheet(book, options.sheet)
            grid = _grid_of(book.get_sheet_by_name(sheet))
        numbered = islice(enumerate(grid, 1), (options.header_row or 1) - 1, None)
        lines = [line for line, row in numbered if any(map(_is_filled, row))]
        layout = find_layout(_as_text(grid, lines[:SAMPLE_ROWS]), lines, options.header_row)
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
                        "Give that column a heading, or clear the cell."
                    )

    def _rows(self) -> int:
        return len(self._grid)

    def _series(self, name: str) -> "pd.Series[Any]":
        place = self._positions[name]
        series = pd.Series([row[place] for row in self._grid], dtype=object, name=name)
        series = series.mask(series == "")
        if pd.api.types.infer_dtype(series) in ("mixed", "mixed-integer"):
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


def _grid_of(sheet: CalamineSheet) -> list[list[Any]]:
    grid = sheet.to_python(skip_empty_area=False)
    # A cell that is merged down a column stands for each of its rows.
    for (top, left), (bottom, right) in sheet.merged_cell_ranges or ():
        if left == right and top < len(grid) and left < len(grid[top]):
            for row in grid[top + 1 : bottom + 1]:
                row[left] = grid[top][left]
    return grid


def _as_text(grid: list[list[Any]], lines: list[int]) -> list[list[str]]:
    return [[text_of(cell) for cell in grid[line - 1]] for line in lines]


def _is_filled(cell: object) -> bool:
    return not isinstance(cell, str) or bool(cell.strip(PADDING))


def _choose_sheet(book: CalamineWorkbook, stated: str | None) -> tuple[str, list[str]]:
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    names = [sheet.name for sheet in sheets]
    if stated is not None:
        found = find_column(stated, names)
        if found is None and stated.isdecimal() and 1 <= int(stated) <= len(names):
            found = names[int(stated) - 1]
        if found is None:
            raise unknown("sheet", stated, names)
        return found, []
    visible = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    if len(visible) == 1:
        return visible[0], []
    # A cover sheet, or one of notes, is seldom more than one column wide.
    tables = (name for name in visible if _holds_table(book, name))
    chosen = next(tables, (visible or names)[0])
    others = quoted([name for name in visible if name != chosen])
    return chosen, [f"Sheet {chosen!r} is read. To read another ({others}), give --sheet."]


def _holds_table(book: CalamineWorkbook, name: str) -> bool:
    sheet = book.get_sheet_by_name(name)
    return sheet.height > 1 and sheet.width > 1


def _check_unpacked_size(file: Path | BytesIO) -> None:
    """A sheet is loaded as a full grid, so one far-off cell could take all memory."""
    if not zipfile.is_zipfile(file):
        return
    with zipfile.ZipFile(file) as archive:
        check_bytes(sum(part.file_size for part in archive.infolist()), limits.MAX_UNPACKED_BYTES)
        for name in archive.namelist():
            if re.fullmatch(r"xl/worksheets/[^/]+\.xml", name):
                with archive.open(name) as part:
                    _check_extent(part.read(4096))


def _check_extent(head: bytes) -> None:
    if found := re.search(rb'dimension ref="\w+:([A-Z]{1,3})(\d{1,9})"', head):
        columns = sum((letter - 64) * 26**power for power, letter in enumerate(found[1][::-1]))
        if columns * int(found[2]) > limits.MAX_SHEET_CELLS:
            raise InputError(
                f"A sheet spans more than the limit of {limits.MAX_SHEET_CELLS:,} cells. Delete "
                "the unused rows and columns, or save it as CSV."
            )
