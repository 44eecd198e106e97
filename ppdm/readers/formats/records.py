"""Cut delimited text into records, each with the line that it starts on."""

import re
from collections.abc import Generator, Iterable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ppdm.common.basics import limits
from ppdm.common.basics.errors import InputError
from ppdm.common.data.table import Flags, Positions

_QUOTE, _NEWLINE = b'"\n'


@dataclass(frozen=True, eq=False)
class Records:
    """The records in a block of text, less the blank ones."""

    data: bytes
    starts: Positions
    ends: Positions
    lines: Positions
    delimiter: str
    regular: bool
    """Every quote opens, closes or is doubled within a cell, so Arrow reads it as we do."""

    def __len__(self) -> int:
        return len(self.starts)

    def part(self, which: slice | Flags) -> "Records":
        return replace(
            self, starts=self.starts[which], ends=self.ends[which], lines=self.lines[which]
        )

    def other_than(self, record: bytes) -> "Records":
        suspects = np.flatnonzero(self.ends - self.starts == len(record))
        characters = np.frombuffer(self.data, np.uint8)
        for offset, character in enumerate(record):
            if not len(
                suspects := suspects[characters[self.starts[suspects] + offset] == character]
            ):
                return self
        return self.part(~np.isin(np.arange(len(self)), suspects))

    def packed(self) -> bytes | memoryview:
        """Just these records, each with its line feed."""
        breaks = np.flatnonzero(self.starts[1:] != self.ends[:-1] + 1)
        firsts, lasts = self.starts[np.r_[0, breaks + 1]], self.ends[np.r_[breaks, -1]]
        runs = [memoryview(self.data)[a : b + 1] for a, b in zip(firsts, lasts, strict=True)]
        return runs[0] if len(runs) == 1 else b"".join(runs)

    def texts(self) -> list[bytes]:
        spans = zip(self.starts.tolist(), self.ends.tolist(), strict=True)
        return [self.data[start:end] for start, end in spans]

    def rows(self) -> list[list[str]]:
        """The slow and forgiving way to split cells."""
        return [split_cells(text.decode(), self.delimiter) for text in self.texts()]


def split_cells(record: str, delimiter: str) -> list[str]:
    if delimiter == " ":
        record = record.strip(" ")
    if '"' not in record:
        return record.split(None if delimiter == " " else delimiter)
    end = " +" if delimiter == " " else re.escape(delimiter)
    cell = rf' *"((?:[^"]++|"")*+)" *?{end}|([^{re.escape(delimiter)}]*){end}'
    found = re.findall(cell, record + delimiter)
    return [bare or quoted.replace('""', '"') for quoted, bare in found]


def records_in(blocks: Iterable[bytes], delimiter: str, first_line: int = 1) -> Generator[Records]:
    line, rest = first_line, b""
    for block in after_lines(blocks, first_line - 1):
        data = rest + block
        characters = np.frombuffer(data, np.uint8)
        newlines = np.flatnonzero(characters == _NEWLINE)
        quotes, regular = _quotes(data, delimiter, line)
        closing = np.arange(len(newlines))
        if len(quotes):
            closing = closing[np.searchsorted(quotes, newlines) % 2 == 0]
        rest = data
        if len(closing):
            ends = newlines[closing]
            starts, lines = np.r_[0, ends[:-1] + 1], line + np.r_[0, closing[:-1] + 1]
            filled = ~_blank(data, starts, ends, delimiter)
            if filled.any():
                yield Records(data, starts[filled], ends[filled], lines[filled], delimiter, regular)
            line, rest = line + int(closing[-1]) + 1, data[ends[-1] + 1 :]
        if len(rest) > limits.MAX_LINE_BYTES:
            break
    if rest:
        raise _unclosed(line)


def after_lines(blocks: Iterable[bytes], skipped: int) -> Generator[bytes]:
    for block in blocks:
        if skipped:
            *passed, block = block.split(b"\n", skipped)
            skipped -= len(passed)
        if block:
            yield block


def up_to_line(blocks: Iterable[bytes], last: int | None) -> Generator[bytes]:
    for block in blocks:
        if last is not None and (last := last - block.count(b"\n")) <= 0:
            yield block.rsplit(b"\n", 1 - last)[0] + b"\n"
            return
        yield block


def _quotes(data: bytes, delimiter: str, line: int) -> tuple[Positions, bool]:
    """Where quoting starts and stops, and whether all quotes are regular."""
    if b'"' not in data:
        return np.empty(0, np.intp), True
    characters = np.frombuffer(data, np.uint8)
    quotes = np.flatnonzero(characters == _QUOTE)
    edge = _one_of(f'{delimiter}\n"')
    # Position -1 is the block's final line feed, which serves for a quote at the very start.
    if edge[characters[quotes[::2] - 1]].all() and edge[characters[quotes[1::2] + 1]].all():
        return quotes, True
    return np.array(_quotes_over_lines(data, delimiter, line), np.intp), False


def _quotes_over_lines(data: bytes, delimiter: str, line: int) -> list[int]:
    mark = re.escape(delimiter.encode())
    cell_end = re.compile(rb" *[%b\n]" % mark)
    found = []
    for cell in re.finditer(rb'(?<![^%b\n]) *+"(?:[^"]++|"")*+("?)' % mark, data):
        if not cell[1]:
            found.append(cell.start())
        elif b"\n" in cell[0]:
            if not cell_end.match(data, cell.end()):
                raise _unclosed(line + data.count(b"\n", 0, cell.start()))
            found += [cell.start(), cell.end() - 1]
    return found


def _blank(data: bytes, starts: Positions, ends: Positions, delimiter: str) -> Flags:
    filler = f'{delimiter} \t\n"'
    characters, is_filler = np.frombuffer(data, np.uint8), _one_of(filler)
    suspects = np.flatnonzero(is_filler[characters[starts]])
    for step in (1, 2, 3):
        ahead = np.minimum(starts[suspects] + step, ends[suspects])
        suspects = suspects[is_filler[characters[ahead]]]
    blank = starts == ends
    for record in suspects[~blank[suspects]]:
        blank[record] = not data[starts[record] : ends[record]].strip(filler.encode())
    return np.asarray(blank)


def _one_of(characters: str) -> NDArray[np.bool_]:
    table = np.zeros(256, bool)
    table[list(characters.encode())] = True
    return table


def _unclosed(line: int) -> InputError:
    return InputError(
        f"A quote that opens in the row on line {line} is never closed. Close it, or double it "
        "within a quoted cell."
    )
