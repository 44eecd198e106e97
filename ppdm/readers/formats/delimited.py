"""CSV, TSV and their kin, read block by block so that memory stays near the result's size."""

from __future__ import annotations

import os
import re
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from ppdm.common.basics.errors import InputError
from ppdm.common.basics.text import counted
from ppdm.common.data.table import Positions
from ppdm.common.model.options import ReaderOptions
from ppdm.readers.cells.normalization import PADDING, tidy_text
from ppdm.readers.cells.plain import has_two_spellings, plain_numbers
from ppdm.readers.formats.collecting import Collector, IdCollector, NumberCollector, TextCollector
from ppdm.readers.formats.decoding import TextFile
from ppdm.readers.formats.delimiters import find_delimiter, stated_delimiter
from ppdm.readers.formats.expansion import check_cells
from ppdm.readers.formats.footers import TAIL_ROWS, footer_rows, footer_warning
from ppdm.readers.formats.headers import SAMPLE_ROWS, find_layout
from ppdm.readers.formats.records import Records, after_lines, records_in, up_to_line
from ppdm.readers.formats.source import Detected, RawTable, Source, Wanted, check_size
from ppdm.readers.formats.streams import Stream

if TYPE_CHECKING:
    from ppdm.readers.formats.unquoted import UnquotedBlock

BLOCK_BYTES = 2**22
MIN_COMPILED_BYTES, _WORTH_LOADING = 2**25, 2**28
_HEAD_BYTES = 2**18
_THREADS = 4
_NO_ROWS = "It has a header and no rows. Check the export, or --header-row."

Item = TypeVar("Item")
Result = TypeVar("Result")


class DelimitedFile(Source):
    is_laid_out = True
    takes = ("skip_lines", "last_row")

    def __init__(self, stream: Stream, options: ReaderOptions) -> None:
        self._text = TextFile(stream, options.encoding)
        self._bytes = stream.stored_bytes
        self._skipped, self._last_row = options.skip_lines, options.last_row
        self._delimiter, top = self._find_delimiter(options)
        sample = self._sample(top)
        rows = [row for records in sample for row in records.rows()]
        lines = [line for records in sample for line in records.lines.tolist()]
        layout = find_layout(rows, lines, options)
        if layout.first_row == len(rows):
            raise InputError(_NO_ROWS)
        self._positions, self._first_line = layout.positions, lines[layout.first_row]
        texts = [text for records in sample for text in records.texts()]
        self._header = texts[lines.index(layout.header_line)] if layout.header_line else None
        self._width = max(layout.positions.values(), default=0) + 1
        self._fields = max(len(rows[layout.first_row]), self._width)
        self._unnamed = sorted(set(range(self._fields)) - set(layout.positions.values()))
        detected = Detected(
            format="delimited", delimiter=self._delimiter, header_row=layout.header_line
        )
        super().__init__(list(layout.positions), detected)
        self.warnings += layout.warnings
        self.header_is_certain = layout.certain

    def _find_delimiter(self, options: ReaderOptions) -> tuple[str, int]:
        """The delimiter, and the first line that may belong to the table."""
        top = options.header_row or 1
        with closing(self._text.blocks(_HEAD_BYTES)) as blocks:
            head = b"".join(islice(after_lines(up_to_line(blocks, self._last_row), top - 1), 4))
        numbered = enumerate(head.split(b"\n", SAMPLE_ROWS)[:SAMPLE_ROWS], top)
        text = b"\n".join(line for n, line in numbered if n not in self._skipped).decode()
        stated = options.delimiter
        if hint := re.match(r'"?sep=(.)"?[,;\t]*\n', text, re.IGNORECASE):  # Excel's own hint.
            stated, top = stated or hint[1], top + 1
        return stated_delimiter(stated) if stated else find_delimiter(text), top

    def _records(self, blocks: Iterable[bytes], first_line: int) -> Iterator[Records]:
        found = records_in(up_to_line(blocks, self._last_row), self._delimiter, first_line)
        if not self._skipped:
            return found
        return filter(len, (each.part(~np.isin(each.lines, self._skipped)) for each in found))

    def _sample(self, top: int) -> list[Records]:
        sample: list[Records] = []
        with closing(self._text.blocks(_HEAD_BYTES)) as blocks:
            for records in islice(self._records(blocks, top), 8):
                sample.append(records.part(slice(SAMPLE_ROWS - sum(map(len, sample)))))
                if sum(map(len, sample)) == SAMPLE_ROWS:
                    break
        return sample

    def read(self, wanted: Wanted) -> RawTable:
        collectors = self._collectors(wanted)
        lines = self._collect(collectors)
        # A late surprise in a column of numbers is rare, and costs one more pass.
        again: dict[str, Collector] = {
            name: TextCollector()
            for name, collector in collectors.items()
            if isinstance(collector, NumberCollector) and collector.declined
        }
        if again and len(self._collect(again)) != len(lines):
            raise InputError("It changed while it was being read. Try again.")
        self.detected = self.detected.replace(encoding=self._text.encoding)
        self.warnings += self._text.warnings
        results = {name: each.result() for name, each in (collectors | again).items()}
        ids = None if wanted.id is None else results.pop(wanted.id)
        return RawTable(results, len(lines), ids, lines)

    def _collectors(self, wanted: Wanted) -> dict[str, Collector]:
        """The first rows show which columns are worth trying as plain numbers."""
        with closing(self._text.blocks(_HEAD_BYTES)) as blocks:
            first = next(self._body(blocks))
        collectors: dict[str, Collector] = {name: TextCollector() for name in wanted.text}
        expected = self._bytes * len(first) // len(first.data)
        for name, cells in self._columns(first, wanted.inferred).items():
            is_plain = plain_numbers(cells) and not has_two_spellings(cells)
            collectors[name] = NumberCollector(expected) if is_plain else TextCollector()
        if wanted.id is not None:
            collectors[wanted.id] = IdCollector()
        return collectors

    def _collect(self, collectors: dict[str, Collector]) -> Positions:
        split = self._compiled_split()

        def prepare(records: Records) -> tuple[Positions, dict[str, object]]:
            parts: dict[str, object] = {}
            if block := split and split(records, self._fields):
                for name, collector in collectors.items():
                    is_numeric = isinstance(collector, NumberCollector) and not collector.declined
                    if is_numeric and (numbers := block.numbers(self._positions[name])):
                        parts[name] = numbers
            columns = self._columns(records, [n for n in collectors if n not in parts], block)
            parts |= {name: collectors[name].prepare(cells) for name, cells in columns.items()}
            return records.lines, parts

        lines = bytearray()
        # Each column costs a fixed time in each block, so wide tables get larger blocks.
        size = BLOCK_BYTES * min(8, 1 + len(collectors) // 128)
        with closing(self._text.blocks(size)) as blocks:
            within_limits = self._within_limits(self._body(blocks), len(collectors))
            for block_lines, parts in _on_threads(prepare, within_limits):
                lines += block_lines.data
                for name, part in parts.items():
                    collectors[name].add(part)
        return np.frombuffer(lines, np.intp)

    def _compiled_split(self) -> Callable[[Records, int], UnquotedBlock | None] | None:
        """None where it would not repay the half second that numba takes to load."""
        if self._bytes < (MIN_COMPILED_BYTES if "numba" in sys.modules else _WORTH_LOADING):
            return None
        from ppdm.readers.formats.unquoted import UnquotedBlock

        return UnquotedBlock.of

    def _within_limits(self, body: Iterable[Records], columns: int) -> Iterator[Records]:
        """Checked before a block's cells take any memory."""
        rows = 0
        for records in body:
            check_size(rows := rows + len(records), columns)
            check_cells(rows * columns, self._text.stored_bytes_read)
            yield records

    def _body(self, blocks: Iterable[bytes]) -> Iterator[Records]:
        all_records = self._records(blocks, self._first_line)
        if (header := self._header) is not None:  # Exports that were joined repeat it.
            all_records = filter(len, (records.other_than(header) for records in all_records))
        if (last := next(all_records, None)) is None:
            raise InputError(_NO_ROWS)
        for records in all_records:
            yield last
            last = records
        tail = last.part(slice(-TAIL_ROWS, None))
        if footer := footer_rows(tail.rows(), tail.lines.tolist()):
            self.warnings.append(footer_warning(last.lines[-footer]))
        yield last.part(slice(len(last) - footer))

    def _columns(
        self, records: Records, names: Iterable[str], block: UnquotedBlock | None = None
    ) -> dict[str, pa.Array]:
        places = {name: self._positions[name] for name in names}
        needed = [*places.values(), *self._unnamed]
        if block:
            columns = {place: block.texts(place) for place in needed}
        else:
            columns = self._split_quickly(records, needed) or self._split_slowly(records, needed)
        for place in self._unnamed:
            stray = pc.index(pc.not_equal(pc.utf8_trim(columns[place], PADDING), ""), True).as_py()
            if stray >= 0:
                raise self._ragged(records.lines[stray], f"a value in unnamed column {place + 1}")
        return {name: columns[place] for name, place in places.items()}

    def _split_quickly(self, records: Records, places: list[int]) -> dict[int, pa.Array] | None:
        if not records.regular or self._delimiter == " ":
            return None
        data, names = records.packed(), [str(place) for place in places or [0]]
        with suppress(pa.ArrowInvalid):
            table = csv.read_csv(
                pa.BufferReader(data),
                csv.ReadOptions(
                    use_threads=False,
                    block_size=len(data) + 1,
                    column_names=[*map(str, range(self._fields))],
                ),
                csv.ParseOptions(delimiter=self._delimiter, newlines_in_values=True),
                csv.ConvertOptions(
                    check_utf8=False,
                    column_types=dict.fromkeys(names, pa.string()),
                    include_columns=names,
                    null_values=[""],
                    strings_can_be_null=True,
                ),
            )
            if table.num_rows == len(records):
                return {int(name): _one_array(table[name]) for name in names}
        return None

    def _split_slowly(self, records: Records, places: list[int]) -> dict[int, pa.Array]:
        rows = records.rows()
        for line, row in zip(records.lines, rows, strict=True):
            if len(row) < self._width or "".join(row[self._width :]).strip(PADDING):
                raise self._ragged(line, f"{counted(len(row), 'cell')}, not {self._width}")
            row += [""] * (self._fields - len(row))
        return {p: pa.array([row[p] or None for row in rows], pa.string()) for p in places}

    def _ragged(self, line: int, fault: str) -> InputError:
        return InputError(
            f"The row on line {line} has {fault}. Correct or remove that line, put quotes round "
            f"cells that hold {self._delimiter!r}, or give --delimiter or --header-row. If "
            f"it is no person's, give --skip-lines {line}, or --last-row {line - 1} to end there."
        )


def text_rows(path: Path) -> list[list[str]]:
    """The cells of a small file that has no header and no types."""
    blocks = list(TextFile(Stream.of(path), None).blocks())
    delimiter = find_delimiter(b"".join(blocks[:1]).decode())
    rows = (row for records in records_in(blocks, delimiter) for row in records.rows())
    return [[tidy_text(cell) for cell in row] for row in rows]


def _one_array(column: pa.ChunkedArray) -> pa.Array:
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def _on_threads(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Map in order, with only a few items in memory at a time."""
    threads = min(_THREADS, os.cpu_count() or 1)
    with ThreadPoolExecutor(threads) as pool:
        running: deque[Future[Result]] = deque()
        for item in items:
            running.append(pool.submit(work, item))
            if len(running) > threads:
                yield running.popleft().result()
        yield from (future.result() for future in running)
