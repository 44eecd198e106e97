"""Open a workbook, choose its sheet, and give that as a grid of cells."""

import shutil
import zipfile
from io import BytesIO
from pathlib import Path
from typing import Any

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    PasswordError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from ppdm.common.basics import limits
from ppdm.common.basics.errors import InputError
from ppdm.common.basics.names import quoted
from ppdm.readers.formats.expansion import check_unpacked
from ppdm.readers.formats.sheet_survey import OdsSurveys, Survey, XlsxSurvey
from ppdm.readers.formats.source import chosen_part
from ppdm.readers.formats.streams import Stream, check_bytes

_NO_WORKBOOK = "This is a document, and not a workbook. Save its table as CSV or as a workbook."


class NeverCalculated(float):
    """Stands in a formula's cell. It counts as a number while the table is being found."""


class Sheets:
    def __init__(self, stream: Stream) -> None:
        file, self._stored_bytes = stream.seekable(), stream.stored_bytes
        # From the bytes, as calamine would trust a path's suffix.
        content = file.read_bytes() if isinstance(file, Path) else file.getvalue()
        self._archive = zipfile.ZipFile(BytesIO(content)) if content.startswith(b"PK") else None
        self._ods: dict[str, Survey] = {}
        self._loaded: dict[str, tuple[CalamineSheet, Survey]] = {}
        if self._archive:
            self._check_archive(self._archive)
        elif not any(name.encode("utf-16-le") in content for name in ("ook", "OOK", "Encrypted")):
            raise InputError(_NO_WORKBOOK)  # Its stream is called Workbook, Book or BOOK.
        try:
            self._book = self._open(content)
        except PasswordError:
            raise InputError("This workbook has a password. Save a copy without one.") from None

    def _open(self, content: bytes) -> CalamineWorkbook:
        try:
            return CalamineWorkbook.from_filelike(BytesIO(content))
        except CalamineError as error:
            if self._archive is None or isinstance(error, PasswordError):
                raise
            return CalamineWorkbook.from_filelike(_repacked(self._archive))

    def _check_archive(self, archive: zipfile.ZipFile) -> None:
        size, names = sum(part.file_size for part in archive.infolist()), archive.namelist()
        check_bytes(size, limits.MAX_UNPACKED_BYTES)
        check_unpacked(size, self._stored_bytes)
        if any(name.startswith(("word/", "ppt/")) for name in names):
            raise InputError(_NO_WORKBOOK)
        if "content.xml" not in names:
            return
        if "mimetype" in names and b"spreadsheet" not in archive.read("mimetype"):
            raise InputError(_NO_WORKBOOK)
        manifest = "META-INF/manifest.xml"
        if manifest not in names or b"encryption-data" not in archive.read(manifest):
            self._ods = OdsSurveys(archive).sheets
        for name, survey in self._ods.items():  # All sheets of this format load at once.
            survey.check(name, self._stored_bytes)

    def choose(self, stated: str | None) -> tuple[str, list[str]]:
        """A sheet's name, and a warning if there were others."""
        sheets = [s for s in self._book.sheets_metadata if s.typ == SheetTypeEnum.WorkSheet]
        if not (names := [sheet.name for sheet in sheets]):
            raise InputError("This workbook has no sheet of cells. Give one that holds the table.")
        if stated is not None:
            return names[chosen_part("sheet", stated, names)], []
        visible = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
        if len(visible) == 1:
            return visible[0], []
        # A cover sheet, or one of notes, is seldom more than one column wide.
        tables = (s.name for s, _ in map(self._load, visible) if s.height > 1 and s.width > 1)
        chosen = next(tables, (visible or names)[0])
        others = quoted([name for name in visible if name != chosen])
        return chosen, [f"Sheet {chosen!r} is read. To read another ({others}), give --sheet."]

    def grid(self, name: str) -> list[list[Any]]:
        sheet, survey = self._load(name)
        grid: list[list[Any]] = sheet.to_python(skip_empty_area=False)
        if cells := survey.never_calculated():  # They may lie beyond the last value.
            grid += [[] for _ in range(survey.rows - len(grid))]
            grid = [row + [""] * (survey.columns - len(row)) for row in grid]
            for line, column in cells:
                grid[line][column] = NeverCalculated()
        merges = survey.merges if self._ods else sheet.merged_cell_ranges
        # A cell that is merged down a column stands for each of its rows.
        for (top, left), (bottom, right) in merges or ():
            if left == right and top < len(grid) and left < len(grid[top]):
                for row in grid[top + 1 : bottom + 1]:
                    row[left] = grid[top][left]
        return grid

    def _load(self, name: str) -> tuple[CalamineSheet, Survey]:
        if name not in self._loaded:
            survey = self._ods.get(name, Survey())
            if self._archive and not self._ods:
                survey = XlsxSurvey(self._archive, name)
            survey.check(name, self._stored_bytes)
            sheet = self._book.get_sheet_by_name(name, load_merged_cells=not self._ods)
            self._loaded = {name: (sheet, survey)}
        return self._loaded[name]


def _repacked(archive: zipfile.ZipFile) -> BytesIO:
    """calamine refuses an archive whose two copies of a header differ, if only in their times."""
    packed = BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as copy:
        for name in dict.fromkeys(archive.namelist()):
            with archive.open(name) as part, copy.open(name, "w", force_zip64=True) as target:
                shutil.copyfileobj(part, target)
    packed.seek(0)
    return packed
