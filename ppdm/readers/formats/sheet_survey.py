"""Look through a sheet's XML before it is loaded, for what calamine does not tell.

It builds a full grid and copies a shared text into each of its cells, so one far-off cell, or one
long text in many rows, could take all memory. And it gives a formula's result, calculated or not.
"""

from collections.abc import Callable
from functools import cache
from xml.parsers import expat
from zipfile import ZipFile

from ppdm.common.basics import limits
from ppdm.common.basics.errors import InputError
from ppdm.readers.formats.expansion import cell_limit, check_unpacked

Cell = tuple[int, int]
"""A row and a column, from 0."""
Attributes = dict[str, str]

_CELL_WEIGHT = 4
"""A sheet's cell takes so many times the memory of a number in a column."""


class Survey:
    def __init__(self) -> None:
        self.rows = self.columns = self.text_bytes = 0
        self.merges: list[tuple[Cell, Cell]] = []
        self.formulas: dict[Cell, str | None] = {}
        """Each one's saved result."""
        self.is_by_excel = self.asks_for_calculation = False

    def check(self, sheet: str, stored_bytes: int) -> None:
        limit = min(limits.MAX_SHEET_CELLS, cell_limit(stored_bytes) // _CELL_WEIGHT)
        if self.rows * self.columns > limit:
            raise InputError(
                f"Sheet {sheet!r} reaches row {self.rows:,} and column {self.columns:,}, and so "
                f"spans more than the limit of {limit:,} cells for a file of its size. Clear any "
                "stray cell there, or save it as CSV."
            )
        check_unpacked(self.text_bytes, stored_bytes)

    def never_calculated(self) -> list[Cell]:
        """A program that writes formulas gives them no result, or 0, which LibreOffice keeps."""
        worked = {column for (_, column), saved in self.formulas.items() if saved != "0"}
        trusts_zeros = not self.asks_for_calculation and (self.is_by_excel or worked)
        return [
            cell
            for cell, saved in self.formulas.items()
            if saved is None or not (trusts_zeros or cell[1] in worked)
        ]


def _parse(
    archive: ZipFile,
    part: str,
    on_element: Callable[[str, Attributes], None],
    on_text: Callable[[str], None] | None = None,
) -> None:
    """Element by element, as a tree of them would take ten times the memory."""
    for name in archive.namelist():
        if name.lower() == part.lower():
            parser = expat.ParserCreate()
            parser.StartElementHandler, parser.CharacterDataHandler = on_element, on_text
            parser.buffer_text = True
            with archive.open(name) as file:
                parser.ParseFile(file)


class XlsxSurvey(Survey):
    def __init__(self, archive: ZipFile, sheet: str) -> None:
        super().__init__()
        self._row = self._column = 0
        self._tag, self._type = "", ""
        self._shared_lengths: list[int] = []
        about: list[Attributes] = []
        for part in ("xl/workbook.xml", "xl/_rels/workbook.xml.rels"):
            _parse(archive, part, lambda _, attributes: about.append(attributes))
        self.asks_for_calculation = any(a.get("fullCalcOnLoad") in ("1", "true") for a in about)
        self.is_by_excel = not any(a.get("appName") == "Calc" for a in about)
        links = [
            v for a in about if a.get("name") == sheet for k, v in a.items() if k[-3:] == ":id"
        ]
        targets = [each["Target"] for each in about if each.get("Id") in links]
        for part in ("sharedStrings.xml", *targets):
            path = "xl/" + part.removeprefix("/").removeprefix("xl/")
            _parse(archive, path, self._element, self._text)

    def _element(self, tag: str, attributes: Attributes) -> None:
        self._tag = tag = tag.rpartition(":")[2]
        if tag == "c":  # A cell with no address follows the last.
            self._type, self._column = attributes.get("t", ""), self._column + 1
            if address := attributes.get("r"):
                letters = address.rstrip("0123456789")
                self._row, self._column = int(address[len(letters) :]), _column_number(letters)
        elif tag in ("v", "is", "f"):
            self.rows, self.columns = max(self.rows, self._row), max(self.columns, self._column)
            if tag == "f":
                self.formulas[self._row - 1, self._column - 1] = None
            elif self._type in ("str", "inlineStr"):  # Text may be empty, and yet calculated.
                self._save("")
        elif tag == "row":
            self._row, self._column = int(attributes.get("r", self._row + 1)), 0
        elif tag == "si":
            self._shared_lengths.append(0)

    def _text(self, text: str) -> None:
        if self._tag == "t" and not self._row:
            self._shared_lengths[-1] += len(text)
        elif self._tag == "v" and (text := text.strip()):
            if self._type == "s":
                self.text_bytes += self._shared_lengths[int(text)]
            if self.formulas:
                self._save(text)

    def _save(self, result: str) -> None:
        if (cell := (self._row - 1, self._column - 1)) in self.formulas:
            self.formulas[cell] = result


@cache
def _column_number(letters: str) -> int:
    return sum((ord(each) - 64) * 26**power for power, each in enumerate(letters.upper()[::-1]))


class OdsSurveys:
    """Of all sheets, with the merged cells, which calamine does not give for this format."""

    def __init__(self, archive: ZipFile) -> None:
        self.sheets: dict[str, Survey] = {}
        self._sheet = Survey()
        self._row = self._column = self._next_row = self._next_column = self._copies = 0
        _parse(archive, "content.xml", self._element, self._text)

    def _element(self, tag: str, attributes: Attributes) -> None:
        if tag == "table:table":
            self._sheet = self.sheets.setdefault(attributes.get("table:name", ""), Survey())
            self._next_row = 0
        elif tag == "table:table-row":
            self._row, self._next_column = self._next_row, 0
            self._next_row += int(attributes.get("table:number-rows-repeated", 1))
        elif tag in ("table:table-cell", "table:covered-table-cell"):
            self._cell(attributes)
        elif tag == "text:s":
            self._sheet.text_bytes += self._copies * int(attributes.get("text:c", 1))
        elif tag == "text:p" and self._sheet.formulas.get((self._row, self._column), "") is None:
            self._sheet.formulas[self._row, self._column] = ""

    def _text(self, text: str) -> None:
        self._sheet.text_bytes += self._copies * len(text)

    def _cell(self, attributes: Attributes) -> None:
        sheet, self._column, self._copies = self._sheet, self._next_column, 0
        self._next_column += int(attributes.get("table:number-columns-repeated", 1))
        if "table:formula" in attributes:
            saved = (v for k, v in attributes.items() if k[:7] == "office:" and k[-5:] == "value")
            sheet.formulas[self._row, self._column] = next(saved, None)
        elif not any(key.startswith("office:") for key in attributes):
            return
        self._copies = (self._next_row - self._row) * (self._next_column - self._column)
        self._text(attributes.get("office:string-value", ""))
        sheet.rows, sheet.columns = self._next_row, max(sheet.columns, self._next_column)
        if (height := int(attributes.get("table:number-rows-spanned", 1))) > 1:
            width = int(attributes.get("table:number-columns-spanned", 1))
            last = (self._row + height - 1, self._column + width - 1)
            sheet.merges.append(((self._row, self._column), last))
