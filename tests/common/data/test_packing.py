"""One byte for each cell of a column of few values."""

import io
import json

import numpy as np
import pyarrow as pa
import pytest

from ppdm.common.basics.errors import InputError
from ppdm.common.data.blanking import blank_rows
from ppdm.common.data.table import Categories, Numbers, Table
from ppdm.common.data.table_file import TableFile, write_table

ROWS = 3000


def stored(tmp_path, table, *, pack=True):
    with (path := tmp_path / "table").open("wb") as file:
        write_table(file, table, pack=pack)
    return path


@pytest.mark.parametrize(("distinct", "width"), [(0, 1), (2, 1), (255, 1), (256, 8), (ROWS, 8)])
def test_every_cell_comes_back_exactly(tmp_path, distinct, width):
    rng = np.random.default_rng(distinct)
    # Sorted, so that the first rows do not show how many values there are.
    codes = np.sort(np.arange(ROWS, dtype=np.int32) % (distinct + 1) - 1)
    values = np.append(
        rng.normal(size=distinct) * 10.0 ** rng.integers(-300, 300, distinct), np.nan
    )
    names = tuple(f"c{code}" for code in range(distinct))
    table = Table({"n": Numbers(values[codes], is_date=True), "c": Categories(codes, names)})
    file = TableFile.untrusted(stored(tmp_path, table))
    assert [column.dtype.itemsize for column in file.layout.columns] == [width, min(width, 4)]
    wanted = rng.permutation(ROWS)[:2000]
    for read, rows in ((file.read(wanted), wanted), (next(file.parts()), slice(None))):
        np.testing.assert_array_equal(read["n"].values, values[codes][rows])
        np.testing.assert_array_equal(read["c"].codes_in(names), codes[rows])
        assert read["n"].kind == "date"


def test_a_table_that_is_not_packed_has_the_header_of_release_1(tmp_path):
    path = stored(tmp_path, Table({"n": Numbers(np.zeros(ROWS))}), pack=False)
    layout = json.loads(pa.ipc.open_stream(path.read_bytes()).schema.metadata[b"layout"])
    assert layout == {"rows": ROWS, "columns": [{"name": "n", "kind": "number", "categories": []}]}


def test_an_erased_persons_value_leaves_the_header(tmp_path):
    path = stored(tmp_path, Table({"n": Numbers(np.append(4321.125, np.ones(ROWS)))}))
    assert TableFile(path).columns["n"].levels == (1, 4321.125)
    blank_rows(path, np.arange(1))
    assert TableFile(path).columns["n"].levels == (1,)
    assert b"4321.125" not in path.read_bytes()


@pytest.mark.parametrize(
    "column",
    [
        {"kind": "number", "levels": [1.0]},
        {"kind": "number", "levels": [1.0, float("inf")]},
        {"kind": "number", "levels": list(range(256))},
        {"kind": "number", "categories": ["a", "b"]},
        {"kind": "category", "categories": ["a"]},
        {"kind": "category", "categories": ["a", "b"], "levels": [1.0]},
        {"kind": "category", "categories": list(map(str, range(300)))},
    ],
)
def test_a_byte_without_a_meaning_is_refused(tmp_path, column):
    layout = {"rows": 2, "columns": [{"name": "x", "is_packed": True, **column}]}
    schema = pa.schema([pa.field("x", pa.uint8(), False)], {"layout": json.dumps(layout)})
    with pa.ipc.new_stream(sink := io.BytesIO(), schema) as writer:
        writer.write_batch(pa.record_batch([pa.array([0, 1], pa.uint8())], schema=schema))
    (tmp_path / "table").write_bytes(sink.getvalue())
    with pytest.raises(InputError, match=r"header is not valid|unknown category"):
        TableFile.untrusted(tmp_path / "table")
