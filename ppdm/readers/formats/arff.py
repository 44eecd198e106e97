"""Weka's ARFF files, dense or sparse."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice, starmap

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ppdm.common.basics.errors import InputError
from ppdm.common.data.cells import EXACT_INTEGERS, Texts
from ppdm.common.data.table import Numbers, Positions
from ppdm.common.model.options import ReaderOptions
from ppdm.readers.cells.dates import read_formatted
from ppdm.readers.cells.places import place
from ppdm.readers.formats.batches import ColumnBuilder
from ppdm.readers.formats.decoding import TextFile
from ppdm.readers.formats.expansion import check_cells
from ppdm.readers.formats.source import (
    Detected,
    RawColumn,
    RawTable,
    Source,
    Wanted,
    check_size,
    column_name,
)
from ppdm.readers.formats.streams import Stream

_BATCH_CELLS = 1_000_000
_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\S.*)", re.IGNORECASE)
# Files that were not written by Weka leave the likes of 50% unquoted.
_BEFORE_COMMENT = re.compile(rf"(?:{_QUOTED}|(?<=\d)%(?=\s*(?:[,}}]|$)|[-\w])|[^%])*+")
_CELL = re.compile(rf" *+({_QUOTED}|[^,\t]*+) *+(?:,\s*|\t\s*)")
_SPARSE_CELL = re.compile(rf"(\d+)\s+({_QUOTED}|[^,}}]*)")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}
_JAVA_DATE_CODES = {
    **{"yyyy": "%Y", "yy": "%y", "MMMM": "%B", "MMM": "%b", "MM": "%m", "M": "%m", "dd": "%d"},
    **{"d": "%d", "HH": "%H", "H": "%H", "hh": "%I", "h": "%I", "mm": "%M", "m": "%M", "ss": "%S"},
    **{"s": "%S", "SSS": "%f", "a": "%p", "EEEE": "%A", "EEE": "%a", "Z": "%z", "XXX": "%z"},
}


@dataclass(frozen=True)
class _Attribute:
    name: str
    kind: str
    """numeric, nominal, string or date."""
    zero: str = "?"
    """What a sparse row means by leaving it out."""
    date_format: str | None = None


class ArffFile(Source):
    def __init__(self, stream: Stream, options: ReaderOptions) -> None:
        self._text, self._stored_bytes = TextFile(stream, options.encoding), stream.stored_bytes
        self._attributes = _read_header(self._lines())
        super().__init__([each.name for each in self._attributes], Detected(format="arff"))
        self._zeros = [_cell(each.zero) for each in self._attributes]
        self._places = {name: position for position, name in enumerate(self.names)}

    def is_text(self, name: str) -> bool:
        return self._attributes[self._places[name]].kind == "string"

    def _lines(self) -> Iterator[tuple[int, str]]:
        for number, line in self._text.lines():
            if "%" in line and (kept := _BEFORE_COMMENT.match(line)):
                line = kept[0]
            if line := line.strip():
                yield number, line

    def read(self, wanted: Wanted) -> RawTable:
        _read_header(data := self._lines())
        numbers: list[int] = []
        builders = {name: ColumnBuilder() for name in wanted.names}
        while batch := list(islice(data, 1 + _BATCH_CELLS // len(self.names))):
            numbers += [number for number, _ in batch]
            # A few bytes of a sparse row stand for thousands of cells.
            check_cells(len(numbers) * len(self.names), self._stored_bytes)
            check_size(len(numbers), len(self.names))
            by_place = list(zip(*starmap(self._row, batch), strict=True))
            for name, builder in builders.items():
                builder.add(pa.array(by_place[self._places[name]], pa.string()))
        self.detected = self.detected.replace(encoding=self._text.encoding)
        self.warnings += self._text.warnings
        lines = np.array(numbers, np.intp)
        ids = None if wanted.id is None else builders.pop(wanted.id).texts().cells()
        columns = {
            name: _column(self._attributes[self._places[name]], builder.texts(), lines)
            for name, builder in builders.items()
        }
        return RawTable(columns, len(lines), ids, lines)

    def _row(self, number: int, line: str) -> list[str | None]:
        width = len(self._attributes)
        if line.startswith("{"):
            row = self._zeros.copy()
            for position, cell in _SPARSE_CELL.findall(line):
                row[int(position) : int(position) + 1] = [_cell(cell.strip())]
        else:
            cells = _split(line.rstrip(","))
            if len(cells) == width + 1 and cells[-1].startswith("{"):  # The row's weight.
                cells.pop()
            row = list(map(_cell, cells))
        if len(row) != width:
            raise InputError(
                f"The row on line {number} has {len(row)} cells where {width} are expected. "
                "Correct or remove that line."
            )
        return row


def _read_header(lines: Iterator[tuple[int, str]]) -> list[_Attribute]:
    attributes: list[_Attribute] = []
    for number, line in lines:
        if line.lower().startswith("@data") and attributes:
            return attributes
        if line.lower().startswith("@relation"):
            continue
        found = _ATTRIBUTE.fullmatch(line)
        if not found or found[2].lower().startswith("relational"):
            raise InputError(
                f"The ARFF header has something on line {number} that is not a numeric, nominal, "
                "string or date attribute. Correct that line."
            )
        name, kind = column_name(_unquoted(found[1]), len(attributes)), found[2]
        if kind.startswith("{"):
            attributes.append(_Attribute(name, "nominal", _split(kind.strip("{}"))[0]))
        elif kind.lower().startswith("string"):
            attributes.append(_Attribute(name, "string"))
        elif kind.lower().startswith("date"):
            stated = _strptime_format(_unquoted(kind[len("date") :].strip()))
            attributes.append(_Attribute(name, "date", date_format=stated))
        else:
            attributes.append(_Attribute(name, "numeric", "0"))
        check_size(0, len(attributes))
    raise InputError("The ARFF header is not followed by @data. Export the file again.")


def _strptime_format(java_format: str) -> str | None:
    """None without a format, or for one with rarer codes. The dates are then found as in CSV."""
    try:
        translated = re.sub(
            r"'([^']*)'|([A-Za-z])\2*",
            lambda found: _JAVA_DATE_CODES[found[0]] if found[2] else found[1],
            java_format.replace("%", "%%"),
        )
    except KeyError:
        return None
    return translated if re.search("%[Yy]", translated) else None


def _split(line: str) -> list[str]:
    cells = _CELL.findall(line + ",") if re.search("['\"\t]", line) else line.split(",")
    return [cell.strip() for cell in cells]


def _cell(text: str) -> str | None:
    return None if text == "?" else _unquoted(text)


def _unquoted(cell: str) -> str:
    if len(cell) < 2 or cell[0] not in "'\"" or cell[-1] != cell[0]:
        return cell
    return re.sub(r"\\(.)", lambda found: _ESCAPES.get(found[1], found[1]), cell[1:-1])


def _column(attribute: _Attribute, texts: Texts, lines: Positions) -> RawColumn:
    if attribute.date_format:
        days = read_formatted(texts.spellings, attribute.date_format)
        if len(rows := np.flatnonzero(texts.per_row(np.isnan(days), False))):
            raise InputError(
                f"Column {attribute.name!r} has a date that does not fit the format in the header: "
                f"{place(lines, rows)}. Correct either."
            )
        return Numbers(texts.per_row(days, np.nan), is_date=True)
    if attribute.kind == "numeric":
        with suppress(pa.ArrowInvalid):  # A word among them is then refused by its line.
            values = texts.spellings.cast(pa.float64()).to_numpy()
            long = texts.spellings.filter(np.abs(values) >= EXACT_INTEGERS)
            if not pc.any(pc.ascii_is_decimal(long)).as_py():
                return Numbers(texts.per_row(values, np.nan))
    return replace(texts, declared=attribute.kind == "nominal", decimal=".")
