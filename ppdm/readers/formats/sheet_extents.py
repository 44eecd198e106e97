"""Measure a workbook's sheets before they are loaded.

calamine builds a full grid and copies a shared text into each of its cells. So one far-off cell,
or one long text in many rows, could take all memory.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from xml.parsers import expat
from zipfile import ZipFile

import numpy as np

from ppdm.common.basics import limits
from ppdm.common.basics.errors import InputError
from ppdm.readers.formats.expansion import cell_limit, check_unpacked

Merge = tuple[tuple[int, int], tuple[int, int]]
"""The row and column of the first cell and of the last, from 0."""

_CELL_WEIGHT = 4
"""A sheet's cell takes so many times the memory of a number in a column."""
_SHORT_TEXT = 500
"""A cell takes 20 bytes of XML, whose size is limited, so shorter texts cannot add much."""
_FILLED_CELL = re.compile(rb"""[<:]c\s(?:[^>]*?\s)?r=["']([A-Za-z]+)(\d+)["'][^>]*+(?<!/)>""")
_UNPLACED_CELL = re.compile(rb"<(?:\w+:)?c(?:\s(?![^>]*\br=)[^>]*)?/?>")
_ROW = re.compile(rb"""<(?:\w+:)?row\b(?:[^>]*?\sr=["'](\d+))?""")
_SHARED_CELL = re.compile(rb"""\st=["']s["'][^>]*>\s*<(?:\w+:)?v>\s*(\d+)""")


@dataclass
class Extent:
    rows: int = 0
    columns: int = 0
    text_bytes: int = 0
    merges: list[Merge] = field(default_factory=list)

    def check(self, sheet: str, stored_bytes: int) -> None:
        limit = min(limits.MAX_SHEET_CELLS, cell_limit(stored_bytes) // _CELL_WEIGHT)
        if self.rows * self.columns > limit:
            raise InputError(
                f"Sheet {sheet!r} reaches row {self.rows:,} and column {self.columns:,}, and so "
                f"spans more than the limit of {limit:,} cells for a file of its size. Clear any "
                "stray cell there, or save it as CSV."
            )
        check_unpacked(self.text_bytes, stored_bytes)


def xlsx_extent(archive: ZipFile, sheet: str) -> Extent:
    lengths = _shared_text_lengths(archive)
    extent, row = Extent(), 0
    for part in _parts_of(archive, sheet):
        for piece in _pieces(archive, part, b"row>"):
            if cells := _FILLED_CELL.findall(piece):
                letters, numbers = zip(*cells, strict=True)
                extent.columns = max(extent.columns, *map(_column_number, set(letters)))
                extent.rows = max(extent.rows, *map(int, set(numbers)))
            if _has_unplaced_cells(piece):
                _, *rows = _ROW.split(piece)
                for number, content in zip(rows[::2], rows[1::2], strict=True):
                    row = int(number) if number else row + 1
                    if b"v>" in content or b"is>" in content:
                        extent.rows = max(extent.rows, row)
                        extent.columns = max(extent.columns, len(_UNPLACED_CELL.findall(content)))
            if lengths.max() > _SHORT_TEXT:
                used = np.array(list(map(int, _SHARED_CELL.findall(piece))), np.intp)
                extent.text_bytes += int(lengths.take(used, mode="clip").sum())
    return extent


def _has_unplaced_cells(piece: bytes) -> bool:
    """Some writers give a cell no address, and let it follow the last."""
    all_placed = piece.count(b"<c") == piece.count(b'<c r="') and b":c" not in piece
    return not all_placed and _UNPLACED_CELL.search(piece) is not None


def _parts_of(archive: ZipFile, sheet: str) -> list[str]:
    """The sheet's own part, or every sheet's where the workbook does not show which that is."""
    parts = [name for name in archive.namelist() if re.search(r"(?i)sheets/[^/]+\.xml$", name)]
    links = {
        value
        for each in _elements(archive, "xl/workbook.xml")
        for key, value in each.items()
        if each.get("name") == sheet and key.endswith(":id")
    }
    targets = tuple(
        "/" + each.get("Target", "").rpartition("/")[2]
        for each in _elements(archive, "xl/_rels/workbook.xml.rels")
        if each.get("Id") in links
    )
    return [part for part in parts if part.endswith(targets)] or parts


def _elements(archive: ZipFile, part: str) -> list[dict[str, str]]:
    found: list[dict[str, str]] = []
    if part in archive.namelist():
        parser = expat.ParserCreate()
        parser.StartElementHandler = lambda _, attributes: found.append(attributes)
        parser.Parse(archive.read(part), True)
    return found


def _shared_text_lengths(archive: ZipFile) -> np.typing.NDArray[np.intp]:
    """With their markup, which errs on the safe side."""
    lengths: list[int] = []
    for part in archive.namelist():
        if part.lower().endswith("sharedstrings.xml"):
            for piece in _pieces(archive, part, b"si>"):
                lengths += map(len, re.split(rb"</(?:\w+:)?si>|<(?:\w+:)?si\s*/>", piece)[:-1])
    return np.array(lengths or [0], np.intp)


def _pieces(archive: ZipFile, part: str, tag_end: bytes) -> Iterator[bytes]:
    """A part's XML, cut only after a closing tag."""
    closing, rest = re.compile(rb"(?s:.*)</(?:\w+:)?" + tag_end), b""
    with archive.open(part) as file:
        while block := file.read(2**22):
            if found := closing.match(block):
                yield rest + block[: found.end()]
                rest = block[found.end() :]
            else:
                rest += block
    yield rest


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**power for power, letter in enumerate(letters.upper()[::-1]))


def ods_extents(archive: ZipFile) -> dict[str, Extent]:
    """Also the merged cells, which calamine does not give for this format."""
    walk, parser = _OdsWalk(), expat.ParserCreate()
    parser.StartElementHandler, parser.CharacterDataHandler = walk.start, walk.text
    with archive.open("content.xml") as file:
        parser.ParseFile(file)
    return walk.sheets


class _OdsWalk:
    def __init__(self) -> None:
        self.sheets: dict[str, Extent] = {}
        self._sheet = Extent()
        self._row = self._next_row = self._next_column = self._copies = 0

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        if tag == "table:table":
            self._sheet = self.sheets.setdefault(attributes.get("table:name", ""), Extent())
            self._next_row = 0
        elif tag == "table:table-row":
            self._row, self._next_column = self._next_row, 0
            self._next_row += int(attributes.get("table:number-rows-repeated", 1))
        elif tag in ("table:table-cell", "table:covered-table-cell"):
            self._cell(attributes)
        elif tag == "text:s":
            self._sheet.text_bytes += self._copies * int(attributes.get("text:c", 1))

    def text(self, text: str) -> None:
        self._sheet.text_bytes += self._copies * len(text)

    def _cell(self, attributes: dict[str, str]) -> None:
        sheet, column = self._sheet, self._next_column
        self._next_column += int(attributes.get("table:number-columns-repeated", 1))
        self._copies = 0
        if not any(key.startswith("office:") for key in attributes):
            return
        self._copies = (self._next_row - self._row) * (self._next_column - column)
        self.text(attributes.get("office:string-value", ""))
        sheet.rows, sheet.columns = self._next_row, max(sheet.columns, self._next_column)
        if (height := int(attributes.get("table:number-rows-spanned", 1))) > 1:
            width = int(attributes.get("table:number-columns-spanned", 1))
            last = (self._row + height - 1, column + width - 1)
            sheet.merges.append(((self._row, column), last))
