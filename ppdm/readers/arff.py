"""Weka's ARFF files, dense or sparse."""

import re
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from ppdm.common.basics.errors import InputError
from ppdm.common.data.cells import Texts
from ppdm.common.data.table import Numbers
from ppdm.common.model.options import ReaderOptions
from ppdm.readers.decoding import TextFile
from ppdm.readers.plain import plain_numbers
from ppdm.readers.source import (
    Cells,
    Detected,
    RawColumn,
    Source,
    Wanted,
    check_size,
    column_name,
)
from ppdm.readers.streams import Stream

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\S.*)", re.IGNORECASE)
_CELL = re.compile(rf" *+({_QUOTED}|[^,\t]*+) *+(?:,\s*|\t\s*|%.*)")
_SPARSE_CELL = re.compile(rf"(\d+)\s+({_QUOTED}|[^,}}]*)")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}


@dataclass(frozen=True)
class _Attribute:
    name: str
    kind: str
    """numeric, nominal or text."""
    zero: str
    """What a sparse row means by leaving it out."""


class ArffFile(Source):
    def __init__(self, stream: Stream, options: ReaderOptions) -> None:
        self._text = TextFile(stream, options.encoding)
        with closing(self._lines()) as lines:
            self._attributes = _read_header(lines)
        super().__init__([each.name for each in self._attributes], Detected(format="arff"))

    def _lines(self) -> Generator[tuple[int, str]]:
        lines = (line for block in self._text.blocks() for line in block.decode().split("\n")[:-1])
        for number, line in enumerate(lines, 1):
            if (line := line.strip()) and not line.startswith("%"):
                yield number, line

    def read(self, wanted: Wanted) -> Cells:
        numbers, rows = [], []
        with closing(self._lines()) as lines:
            _read_header(lines)
            for number, line in lines:
                numbers.append(number)
                rows.append(self._row(number, line))
                check_size(len(rows), len(self.names))
        self.detected = self.detected.replace(encoding=self._text.encoding)
        needed = set(wanted.names)
        cells = {
            each.name: (each, pa.array([row[place] for row in rows], pa.string()))
            for place, each in enumerate(self._attributes)
            if each.name in needed
        }
        ids = None if wanted.id is None else cells.pop(wanted.id)[1].cast(pa.large_string())
        columns = {name: _column(*found) for name, found in cells.items()}
        return Cells(columns, len(rows), ids, np.array(numbers, np.intp))

    def _row(self, number: int, line: str) -> list[str | None]:
        width = len(self._attributes)
        if line.startswith("{"):
            given = {int(place): cell for place, cell in _SPARSE_CELL.findall(line)}
            cells = [given.pop(place, each.zero) for place, each in enumerate(self._attributes)]
            cells += given.values()
        else:
            cells = _split(line.rstrip(","))
            if len(cells) == width + 1 and cells[-1].startswith("{"):  # The row's weight.
                cells.pop()
        if len(cells) != width:
            raise InputError(
                f"The row on line {number} has {len(cells)} cells where {width} are expected. "
                "Correct or remove that line."
            )
        return [None if cell == "?" else _unquoted(cell) for cell in cells]


def _read_header(lines: Iterator[tuple[int, str]]) -> list[_Attribute]:
    attributes: list[_Attribute] = []
    for number, line in lines:
        if line.lower().startswith("@data"):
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
        elif kind.lower().startswith(("string", "date")):
            attributes.append(_Attribute(name, "text", "?"))
        else:
            attributes.append(_Attribute(name, "numeric", "0"))
    raise InputError("The ARFF header is not followed by @data. Export the file again.")


def _split(line: str) -> list[str]:
    cells = _CELL.findall(line + ",") if re.search("['\"\t]", line) else line.split(",")
    return [cell.strip() for cell in cells]


def _unquoted(cell: str) -> str:
    if len(cell) < 2 or cell[0] not in "'\"" or cell[-1] != cell[0]:
        return cell
    return re.sub(r"\\(.)", lambda found: _ESCAPES.get(found[1], found[1]), cell[1:-1])


def _column(attribute: _Attribute, cells: pa.Array) -> RawColumn:
    if attribute.kind == "numeric" and len(cells) and (plain := plain_numbers(cells)):
        return Numbers(plain.values)
    return replace(Texts.of(cells, declared=attribute.kind == "nominal"), decimal=".")
