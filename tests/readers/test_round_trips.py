"""A table comes back unchanged, however it was spelled and wherever its blocks end."""

import csv
import gzip
import io
from datetime import date
from itertools import pairwise
from unittest.mock import patch

import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from ppdm.readers.cells.normalization import PADDING
from ppdm.readers.formats.splitting import blocks_in

WORDS = ["Köln", "a, b", "x;y", 'say "hi"', "two\nlines", "tab\there", "it's", "p|q", "€uro", "=A1"]
DATES = ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %b %Y", "%B %d, %Y"]
MARKS = [(".", ""), (",", ""), (".", ","), (",", "."), (",", " "), (".", "'")]
CELLS = {
    "count": st.integers(-6, 5_000_000),
    "amount": st.integers(-800, 10**8).map(lambda cents: cents / 100),
    "ratio": st.floats(1e-20, 1e12),
    "größe (m)": st.sampled_from(WORDS),
    "seen": st.dates(date(1950, 1, 1), date(2030, 1, 1)),
}
one_of = st.sampled_from


def seeded(examples):
    quiet = list(HealthCheck)
    return settings(
        max_examples=examples, derandomize=True, deadline=None, suppress_health_check=quiet
    )


@st.composite
def tables(draw):
    """One share, and every other date, leave no doubt about the dialect."""
    rows = draw(st.integers(5, 40))
    table = {"id": [f"{(row + 1) * 7**19:019d}" for row in range(rows)], "share": [0.25] * rows}
    for name in draw(st.lists(one_of(sorted(CELLS)), min_size=1, unique=True)):
        some = draw(st.lists(CELLS[name], min_size=1, max_size=8)) + [None] * draw(st.booleans())
        table[name] = (some * rows)[:rows]
    if "seen" in table:
        table["seen"][::2] = [date(1980 + row, 12, 25) for row in range(0, rows, 2)]
    return {name: table[name] for name in draw(st.permutations(sorted(table)))}


def as_read(table):
    def cell(value):
        return value.isoformat() if isinstance(value, date) else value

    return {name: list(map(cell, values)) for name, values in table.items()}


def in_some_dialect(table, draw):
    (mark, group), dates = draw(one_of(MARKS)), draw(one_of(DATES))
    gap = draw(one_of(["", "?", "N/A", "null", "#N/A"]))
    pad, trailing = draw(one_of(["", " "])), draw(one_of([[], ["", ""]]))
    blank_after = draw(st.sets(st.integers(1, 40), max_size=3))

    def written(cell):
        if isinstance(cell, int | float):
            return f"{cell:,}".translate({ord(","): group, ord("."): mark})
        return gap if cell is None else cell.strftime(dates) if isinstance(cell, date) else cell

    text = io.StringIO(newline="")
    quoting = draw(one_of([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]))
    writer = csv.writer(text, delimiter=draw(one_of(",;\t|")), quoting=quoting)
    writer.writerows(draw(one_of([[], [["Export of Monday"], []]])))
    writer.writerow([*table, *trailing])
    for number, row in enumerate(zip(*table.values(), strict=True)):
        writer.writerow([pad + written(cell) + pad for cell in row] + trailing)
        writer.writerows([[]] * (number in blank_after))
    content = text.getvalue().replace("\r\n", draw(one_of(["\n", "\r\n", "\r"])))
    data = content.encode(draw(one_of(["utf-8", "utf-8-sig", "utf-16", "cp1252"])))
    return draw(one_of([bytes, gzip.compress]))(data)


@seeded(100)
@given(table=tables(), data=st.data(), block_bytes=one_of([2**22, 2**22, 601]))
def test_text_in_any_dialect(read, table, data, block_bytes):
    with patch("ppdm.readers.formats.decoding.BLOCK_BYTES", block_bytes):
        assert read(in_some_dialect(table, data.draw), id="id") == as_read(table)


@pytest.mark.parametrize("suffix", ["parquet", "xlsx"])
@seeded(12)
@given(table=tables())
def test_typed_formats(read, tmp_path, suffix, table):
    table.pop("ratio", None)  # A workbook keeps 15 digits.
    frame, path = pd.DataFrame(table), tmp_path / f"table.{suffix}"
    frame = frame.replace("=A1", "A1")  # It would be a formula.
    (frame.to_parquet if suffix == "parquet" else frame.to_excel)(path, index=False)
    expected = {
        n: ["A1" if c == "=A1" else c for c in cells] for n, cells in as_read(table).items()
    }
    assert read(path, id="id") == expected


@seeded(200)
@given(
    rows=st.lists(st.lists(st.text('a,"\n é', max_size=4), min_size=2, max_size=2), max_size=6),
    cuts=st.sets(st.integers(1, 12), max_size=4),
)
def test_cells_and_lines_are_the_same_wherever_a_block_ends(rows, cuts):
    text, expected = io.StringIO(), []
    for row in rows:
        expected.append((text.getvalue().count("\n") + 1, *(cell.strip(PADDING) for cell in row)))
        csv.writer(text, lineterminator="\n").writerow(row)
    lines, ends = text.getvalue().splitlines(keepends=True), [0, *sorted(cuts), None]
    texts = filter(None, ("".join(lines[a:b]) for a, b in pairwise(ends)))
    found = [
        (row["line"], *((row[place] or "").strip(PADDING) for place in "01"))
        for block in blocks_in(texts, 1, ",", 2)
        for row in block.to_pylist()
    ]
    assert [row for row in found if any(row[1:])] == [row for row in expected if any(row[1:])]
