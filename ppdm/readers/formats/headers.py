"""Find the table in a grid of cells: below any titles, with or without a header.

Words above numbers or dates are a header. A table of nothing but words gives little evidence, so
its first row is taken as one unless its cells recur below.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice, pairwise

import numpy as np
import pyarrow as pa

from ppdm.common.basics.errors import InputError
from ppdm.common.model.options import ReaderOptions
from ppdm.readers.cells import missing_values
from ppdm.readers.cells.normalization import tidy_text
from ppdm.readers.cells.places import place as place_of
from ppdm.readers.formats.second_headers import second_header_rows
from ppdm.readers.formats.source import check_size, checked_names, column_name

SAMPLE_ROWS = 200
_JUDGED_COLUMNS = 300
_MAX_TITLES = 50
_VALUE = re.compile(
    r"[-+−(]?[$€£¥]? ?-?[.,]?\d[\d.,'’\s/:T+-]*([eE][-+]?\d+|Z|[AP]M)?\s?[$€£¥%)]?"
    r"|\d\d?[ -]?[a-z]{3,9}[ -]?\d{4}|[a-z]{3,9} \d\d?, \d{4}|true|false",
    re.IGNORECASE,
)
_MISSING = frozenset(("", *missing_values.AMONG_VALUES))


@dataclass(frozen=True)
class Layout:
    positions: dict[str, int]
    """Each column's place in a row. The other places must stay empty."""
    header_line: int
    """0 where there is no header."""
    first_row: int
    """Where the data starts among the rows that were sampled."""
    certain: bool = True
    warnings: tuple[str, ...] = ()


def find_layout(cells: list[list[str]], lines: Sequence[int], options: ReaderOptions) -> Layout:
    """From the first rows that are neither blank nor skipped, starting at any --header-row."""
    header_row = options.header_row
    if header_row and (not cells or lines[0] != header_row):
        raise InputError(f"There is nothing on line {header_row}. Check --header-row.")
    if not cells:
        raise InputError("It is empty. Give a file with a header and rows.")
    rows = _Sample(cells, lines, options.skip_lines)
    if header_row is not None:
        return rows.layout(0, has_header=header_row > 0)
    top = rows.first_of_table()
    has_header = rows.is_header(top)
    if has_header is None or (top and not has_header):
        raise InputError(
            f"It is not clear whether line {lines[top]} is the header. Give the header's line "
            "with --header-row (0 if there is none), and check --delimiter."
        )
    return rows.layout(top, has_header, stated=False)


class _Sample:
    def __init__(
        self, cells: list[list[str]], lines: Sequence[int], skipped: Sequence[int]
    ) -> None:
        check_size(0, max(sum(map(bool, row)) for row in cells))
        self._rows = [[cell and tidy_text(cell) for cell in row] for row in cells]
        self._lines = lines
        # A skipped line is no blank one, which would set the row above it apart.
        self._steps = [
            below - line - sum(line < each < below for each in set(skipped))
            for line, below in pairwise(lines[: len(cells)])
        ]
        self._filled = [sum(map(bool, row)) for row in self._rows]
        usual = Counter(map(len, reversed(cells))).most_common(1)[0][0]
        pairs = zip(self._filled, cells, strict=True)
        self._full = max(filled for filled, row in pairs if len(row) == usual)

    def first_of_table(self) -> int:
        last = min(len(self._rows) - 1, _MAX_TITLES)
        top = next((row for row in range(last) if not self._is_title(row)), last)
        # A wider title shows only by the unmistakable header below it.
        for row in range(top, last):
            words, values = self._over_values(row)
            if words and not values and self._filled[row] >= self._full:
                follows = self._over_values(row + 1)
                if follows[1] or not follows[0] or not self._stands_apart(row):
                    return row
            elif self._filled[row] >= self._full and not self._stands_apart(row):
                break
        return top

    def _is_title(self, row: int) -> bool:
        cells, filled = self._rows[row], self._filled[row]
        if filled > self._full / 2:
            return False
        # pandas leaves the heading of its index empty.
        return bool(cells[0]) or filled < self._full - 1 or self._over_values(row + 1)[1] == 0

    def _stands_apart(self, row: int) -> bool:
        return (
            self._steps[row] > 1
            or len(self._rows[row]) != len(self._rows[row + 1])
            or self._rows[row][0].startswith("#")
        )

    def is_header(self, top: int) -> bool | None:
        """None where the evidence points both ways."""
        words, values = self._over_values(top)
        cells = self._rows[top][:_JUDGED_COLUMNS]
        if words and not values:
            return True
        alike = sum(self._fits_its_column(top, place) for place in range(len(cells)))
        if values:
            if not alike and (words >= values or self._numbers_columns(top)):
                return True
            return None if words else False
        if alike > len(cells) / 2:
            return False
        return True if alike < len(cells) / 4 and not self._may_be_title(top) else None

    def _may_be_title(self, top: int) -> bool:
        """The only row with a blank line below it."""
        steps = self._steps[top : top + 3]
        return len(steps) > 1 and steps[0] > max(steps[1:])

    def _below(self, top: int, place: int, most: int | None = None) -> list[str]:
        """A column's cells from the bottom up, less missing ones and repeats of the row itself."""
        rows = (row for row in self._rows[:top:-1] if place < len(row) and row != self._rows[top])
        return list(islice((row[place] for row in rows if row[place] not in _MISSING), most))

    def _over_values(self, top: int) -> tuple[int, int]:
        """How many of a row's cells above numbers or dates are words, and how many are not."""
        words = values = 0
        for place, cell in enumerate(self._rows[top][:_JUDGED_COLUMNS]):
            if cell not in _MISSING and self._holds_values(top, place):
                values += is_value(cell)
                words += not is_value(cell)
        return words, values

    def _fits_its_column(self, top: int, place: int) -> bool:
        """Whether a word looks like those below it: the same, or a code of the same shape."""
        cell, below = self._rows[top][place], self._below(top, place)
        if is_value(cell) or not below:
            return False
        if cell in below or re.fullmatch(r"\S+@\S+\.\w+", cell):
            return True
        shape = re.sub(r"\d+", "0", cell)
        return "0" in shape and all(re.sub(r"\d+", "0", other) == shape for other in below[:20])

    def _numbers_columns(self, top: int) -> bool:
        """Headings such as 0, 1, 2 or 2019, 2020."""
        cells = self._rows[top]
        if not all(re.fullmatch(r"[0-9]{1,4}", cell) for cell in cells if is_value(cell)):
            return False
        run = [int(cell) for cell in cells if is_value(cell)]
        if len(run) < 2 or any(b != a + 1 for a, b in pairwise(run)):
            return False
        if 1900 <= run[0] <= 2100:
            below = self._below(top, cells.index(str(run[0])))
            return not all(re.fullmatch(r"(19|20)\d\d", cell) for cell in below)
        return (run[0] == 0 and len(run) > 2) or self._over_values(top)[0] > 0

    def layout(self, top: int, has_header: bool, *, stated: bool = True) -> Layout:
        headings = self._rows[top] if has_header else []
        width, first = len(self._rows[top]), top + has_header
        extra = self._second_headers(top) if has_header else 0
        body = self._rows[first + extra :]
        used = [
            place
            for place in range(width)
            if (has_header and headings[place]) or self._has_data(body, place, has_header)
        ]
        names = [column_name(headings[p] if has_header else "", p) for p in used]
        warnings = [] if stated else self._warnings(top, has_header)
        warnings += [
            f"Column {place + 1} has no heading, and is read as {name!r}."
            for place, name in zip(used, names, strict=True)
            if has_header and not headings[place]
        ][:3]
        if extra:
            where = place_of(np.array(self._lines[first : first + extra]), range(extra))
            warnings.append(
                f"What stands on {where} describes the columns and is no person, so it is skipped."
            )
        words, values = self._over_values(top)
        return Layout(
            dict(zip(checked_names(names), used, strict=True)),
            self._lines[top] if has_header else 0,
            first + extra,
            stated or not has_header or (words > 0 and not values),
            tuple(warnings),
        )

    def _second_headers(self, top: int) -> int:
        # A spelling of "missing" is no unit.
        body = [["" if cell in _MISSING else cell for cell in row] for row in self._rows[top + 1 :]]
        places = range(min(len(self._rows[top]), _JUDGED_COLUMNS))
        return second_header_rows(body, [self._holds_values(top + 1, place) for place in places])

    def _holds_values(self, top: int, place: int) -> bool:
        below = self._below(top, place, 20) if top < len(self._rows) else []
        return bool(below) and sum(map(is_value, below)) >= len(below) / 2

    @staticmethod
    def _has_data(body: list[list[str]], place: int, has_header: bool) -> bool:
        """Without a header, an empty column counts too, unless it trails."""
        end = place + 1 if has_header else None
        return any(any(row[place:end]) for row in body)

    def _warnings(self, top: int, has_header: bool) -> list[str]:
        if not has_header:
            return [
                "The first row looks like data, so the columns are named column1, column2 and so "
                f"on. If it is a header, give --header-row {self._lines[top]}."
            ]
        if top:
            return [
                f"The header is on line {self._lines[top]}, and what stands above it is skipped. "
                "--header-row overrides this."
            ]
        return []


def is_value(cell: str) -> bool:
    return _VALUE.fullmatch(cell) is not None


def look_like_values(spellings: pa.Array) -> bool:
    some = spellings[:200].to_pylist()
    return len(some) > 20 and sum(map(is_value, some)) > 0.9 * len(some)
