"""CSV, TSV and their kin, read block by block so that memory stays near the result's size."""

import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice, zip_longest
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ppdm.common.basics.errors import InputError
from ppdm.common.basics.text import counted
from ppdm.common.data.cells import flags
from ppdm.common.data.table import Flags, Positions
from ppdm.common.model.options import ReaderOptions
from ppdm.readers.cells.normalization import PADDING, tidy_text
from ppdm.readers.formats.batches import ColumnBuilder
from ppdm.readers.formats.decoding import TextFile
from ppdm.readers.formats.delimiters import find_delimiter, stated_delimiter
from ppdm.readers.formats.expansion import check_cells
from ppdm.readers.formats.footers import TAIL_ROWS, footer_rows, footer_warning
from ppdm.readers.formats.headers import SAMPLE_ROWS, find_layout
from ppdm.readers.formats.source import Detected, RawTable, Source, Wanted, check_size
from ppdm.readers.formats.splitting import blocks_in, rows_in
from ppdm.readers.formats.streams import Stream

_NO_ROWS = "It has a header and no rows. Check the export, or --header-row."


class DelimitedFile(Source):
    is_laid_out = True
    takes = ("skip_lines", "last_row")

    def __init__(self, stream: Stream, options: ReaderOptions) -> None:
        self._text = TextFile(stream, options.encoding)
        self._skipped, self._last_row = options.skip_lines, options.last_row
        self._delimiter, top = self._find_delimiter(options)
        rows = rows_in(self._text.lines(top, self._last_row), self._delimiter)
        sample = dict(islice((row for row in rows if row[0] not in self._skipped), SAMPLE_ROWS))
        layout = find_layout(list(sample.values()), list(sample), options)
        if layout.first_row == len(sample):
            raise InputError(_NO_ROWS)
        self._positions, self._first_line = layout.positions, list(sample)[layout.first_row]
        self._header = sample.get(layout.header_line, [])
        self._width = max(layout.positions.values(), default=0) + 1
        self._fields = max(len(sample[self._first_line]), self._width)
        detected = Detected(
            format="delimited", delimiter=self._delimiter, header_row=layout.header_line
        )
        super().__init__(list(layout.positions), detected)
        self.warnings += layout.warnings
        self.header_is_certain = layout.certain

    def _find_delimiter(self, options: ReaderOptions) -> tuple[str, int]:
        """The delimiter, and the first line that may belong to the table."""
        top, stated = options.header_row or 1, options.delimiter
        lines = islice(self._text.lines(top, self._last_row), SAMPLE_ROWS)
        text = "\n".join(line for number, line in lines if number not in self._skipped)
        if hint := re.match(r'"?sep=(.)"?[,;\t]*\n', text, re.IGNORECASE):  # Excel's own hint.
            stated, top = stated or hint[1], top + 1
        return stated_delimiter(stated) if stated else find_delimiter(text), top

    def read(self, wanted: Wanted) -> RawTable:
        builders = {name: ColumnBuilder(may_be_numbers=True) for name in wanted.inferred}
        builders |= {name: ColumnBuilder() for name in wanted.text}
        lines, ids = self._fill(builders, wanted.id)
        # A late surprise in a column of numbers is rare, and costs one more pass.
        again = {name: ColumnBuilder() for name, each in builders.items() if each.has_given_up}
        if again and len(self._fill(again, None)[0]) != len(lines):
            raise InputError("It changed while it was being read. Try again.")
        self.detected = self.detected.replace(encoding=self._text.encoding)
        self.warnings += self._text.warnings
        columns = {name: builder.result() for name, builder in (builders | again).items()}
        return RawTable(dict(columns), len(lines), ids, lines)

    def _fill(
        self, builders: dict[str, ColumnBuilder], id_name: str | None
    ) -> tuple[Positions, pa.Array | None]:
        """Gives each row's line and ID."""
        lines, ids, rows = [], [], 0
        with ThreadPoolExecutor(min(4, pa.cpu_count())) as pool:
            for block in self._body():
                check_size(rows := rows + len(block), len(builders))
                check_cells(rows * len(builders), self._text.stored_bytes_read)
                self._refuse_ragged(block)
                columns = [block.column(self._positions[name]) for name in builders]
                list(pool.map(ColumnBuilder.add, builders.values(), columns))
                lines.append(block["line"].to_numpy())
                if id_name is not None:
                    ids.append(block.column(self._positions[id_name]).cast(pa.large_string()))
        return np.concatenate(lines), pa.concat_arrays(ids) if ids else None

    def _body(self) -> Iterator[pa.RecordBatch]:
        """The people's rows. A block is held back until it is known not to hold the footer."""
        # Each column costs a fixed time in each block, so wide tables get larger blocks.
        scale = min(8, 1 + self._fields // 128)
        texts = self._text.blocks(self._first_line, self._last_row, scale=scale)
        held = None
        for block in blocks_in(texts, self._first_line, self._delimiter, self._fields):
            # Exports that were joined repeat the header.
            unwanted = self._rows_like(block, []) | self._rows_like(block, self._header)
            unwanted |= np.isin(block["line"], self._skipped)
            block = block.filter(~unwanted) if unwanted.any() else block
            if held and len(block) >= TAIL_ROWS:
                yield held
            elif held:
                block = pa.concat_batches([held, block]) if block else held
            held = block
        if not held:
            raise InputError(_NO_ROWS)
        *cells, lines, _ = (column.to_pylist() for column in held[-TAIL_ROWS:].columns)
        tail = [[cell or "" for cell in row] for row in zip(*cells, strict=True)]
        if footer := footer_rows(tail, lines):
            self.warnings.append(footer_warning(lines[-footer]))
        yield held.take(np.arange(len(held) - footer)) if footer else held

    def _rows_like(self, block: pa.RecordBatch, cells: list[str]) -> Flags:
        """Those that hold these cells, and nothing else."""
        alike: Flags = block["width"].to_numpy() <= self._fields
        for place, cell in zip_longest(range(self._fields), cells[: self._fields]):
            alike &= _holds(block.column(place), cell or "")
            if not alike.any():
                break
        return alike

    def _refuse_ragged(self, block: pa.RecordBatch) -> None:
        widths = block["width"].to_numpy()
        ragged = (widths < self._width) | (widths > self._fields)
        for place in set(range(self._fields)) - set(self._positions.values()):
            ragged |= ~_holds(block.column(place), "")
        if not ragged.any():
            return
        line, width = block["line"][ragged.argmax()].as_py(), widths[ragged.argmax()]
        fault = f"{counted(width, 'cell')}, not {self._width}"
        if self._width <= width <= self._fields:
            fault = "a value in a column that has no heading"
        raise InputError(
            f"The row on line {line} has {fault}. Correct or remove that line, put quotes round "
            f"cells that hold {self._delimiter!r}, or give --delimiter or --header-row. If "
            f"it is no person's, give --skip-lines {line}, or --last-row {line - 1} to end there."
        )


def _holds(column: pa.Array, cell: str) -> Flags:
    return flags(pc.equal(pc.utf8_trim(column.fill_null(""), PADDING), cell.strip(PADDING)))


def text_rows(path: Path) -> list[list[str]]:
    """The cells of a small file that has no header and no types."""
    lines = list(TextFile(Stream.of(path), None).lines())
    delimiter = find_delimiter("\n".join(line for _, line in lines))
    return [[tidy_text(cell) for cell in cells] for _, cells in rows_in(lines, delimiter)]
