"""Split lines into cells: by Arrow where they are regular, and otherwise by the csv module.

Arrow is five times as fast. A block of rows is an Arrow batch, with a column of text for each
field, in which an empty cell is null, and then each row's "line" and "width".
"""

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import chain, zip_longest

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from ppdm.common.basics import limits
from ppdm.common.basics.errors import InputError
from ppdm.common.data.cells import matches
from ppdm.readers.cells.normalization import PADDING

Row = tuple[int, list[str]]
"""The line that it starts on, and its cells."""

csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_LINE_BYTES))


class _UnclosedQuote(InputError):
    def __init__(self, line: int) -> None:
        super().__init__(
            f"A quote that opens in the row on line {line} is never closed. Close it, or double "
            "it within a quoted cell."
        )
        self.line = line


def blocks_in(
    texts: Iterable[str], first: int, delimiter: str, fields: int
) -> Iterator[pa.RecordBatch]:
    """From texts of whole lines, numbered from `first`. A quoted cell may run on into the next."""
    pending = ""
    for more in chain(texts, [""]):
        pending += more
        if not pending or ('"' in more and pending.count('"') % 2 and len(pending) < 2 * len(more)):
            continue  # It probably ends within a cell, and would take the slow way.
        text, pending = pending, ""
        if (block := _regular_block(text, first, delimiter, fields)) is None:
            rows: list[Row] = []
            try:
                rows.extend(rows_in(enumerate(text.split("\n"), first), delimiter))
            except _UnclosedQuote as fault:
                pending = text.split("\n", fault.line - first)[-1]
                if not more or len(pending) > limits.MAX_LINE_BYTES:
                    raise
            block = _block_of(rows, fields)
        first += text.count("\n") - pending.count("\n")
        yield block


def rows_in(lines: Iterable[tuple[int, str]], delimiter: str) -> Iterator[Row]:
    """All but the blank ones."""
    taken: dict[int, str] = {}

    def fed() -> Iterator[str]:
        for number, text in lines:
            taken[number] = text.strip() if delimiter == " " else text
            yield taken[number] + "\n"

    reader = csv.reader(fed(), delimiter=delimiter, skipinitialspace=True, strict=True)
    while True:
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            cells = _with_loose_quotes("\n".join(taken.values()), delimiter)
            if not cells or "expected after" not in str(error):
                raise _UnclosedQuote(min(taken)) from None
        if "".join(cells).strip(PADDING):
            yield min(taken), cells
        taken.clear()


def _with_loose_quotes(row: str, delimiter: str) -> list[str]:
    """Where something follows a closing quote: padding, or the rest of a cell like "Big" Joe."""
    mark = re.escape(delimiter)
    found = re.findall(rf' *"((?:[^"]++|"")*+)" *?{mark}| *([^{mark}]*){mark}', row + delimiter)
    if any("\n" in bare for _, bare in found):
        return []
    return [bare or quoted.replace('""', '"') for quoted, bare in found]


def _block_of(rows: list[Row], fields: int) -> pa.RecordBatch:
    cut = [[""] * fields, *(cells[:fields] for _, cells in rows)]
    texts = [pa.array(column[1:], pa.string()) for column in zip_longest(*cut, fillvalue="")]
    # Empty cells beyond the last field count for nothing.
    widths = [
        len(cells) if "".join(cells[fields:]).strip(PADDING) else min(len(cells), fields)
        for _, cells in rows
    ]
    columns = [pc.if_else(pc.equal(each, ""), None, each) for each in texts]
    return _block(columns, [line for line, _ in rows], widths)


def _regular_block(text: str, first: int, delimiter: str, fields: int) -> pa.RecordBatch | None:
    """None unless each row has just so many cells, and each quote is where RFC 4180 has it."""
    data, mark = text.encode(), rf"\x{ord(delimiter):02x}"
    regular = rf'(("([^"]|"")*"|[^"\n{mark}]*)[\n{mark}])*'
    if delimiter == " " or (b'"' in data and not matches(pa.array([data]), regular)[0]):
        return None
    names = [*map(str, range(fields))]
    try:
        table = arrow_csv.read_csv(
            pa.BufferReader(data),
            arrow_csv.ReadOptions(use_threads=False, block_size=len(data) + 1, column_names=names),
            arrow_csv.ParseOptions(
                delimiter=delimiter, newlines_in_values=True, ignore_empty_lines=False
            ),
            arrow_csv.ConvertOptions(
                check_utf8=False,
                column_types=dict.fromkeys(names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
    except pa.ArrowInvalid:
        return None
    columns, spans = table.to_batches()[0].columns, np.ones(table.num_rows, np.intp)
    if b'"' in data and table.num_rows < data.count(b"\n"):
        spans += sum(pc.count_substring(each, "\n").fill_null(0).to_numpy() for each in columns)
    return _block(columns, first + np.cumsum(spans) - spans, np.full(len(spans), fields))


def _block(columns: list[pa.Array], lines: object, widths: object) -> pa.RecordBatch:
    numbers = [pa.array(each, pa.int64()) for each in (lines, widths)]
    return pa.record_batch([*columns, *numbers], [*map(str, range(len(columns))), "line", "width"])
