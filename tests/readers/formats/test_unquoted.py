"""The compiled way through a large file gives what the usual way does."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import ppdm
from ppdm.readers.cells.plain import plain_numbers
from ppdm.readers.formats import delimited
from ppdm.readers.formats.records import records_in
from ppdm.readers.formats.unquoted import UnquotedBlock

ODD = ["007", "+49", "-", ".", "1.", ".5", "-.5", "1e5", "1E-5", "1e-", "1e-x", "1e-1x", "1e-x1"]
ODD += ["1.2.3", "1-2", "--1", " 1", "1 ", "NA", "é", "1e-23", "1.e-5", "1" * 16, "0." + "3" * 17]


def block_of(text, fields, delimiter=";"):
    (records,) = records_in([text.encode()], delimiter)
    return UnquotedBlock.of(records, fields)


def assert_read_alike(cells):
    """Gives what the kernel found."""
    block = block_of("".join(f"x;{cell};y\n" for cell in cells), 3)
    assert block.texts(1).to_pylist() == [cell or None for cell in cells]
    if found := block.numbers(1):
        usual = plain_numbers(pa.array([cell or None for cell in cells], pa.string()))
        assert list(map(repr, found.values)) == list(map(repr, usual.values))
        assert (found.mark, found.proven, found.has_na) == (usual.mark, usual.proven, usual.has_na)
    return found


def test_plain_numbers_are_read_to_the_last_bit():
    rng, cells = np.random.default_rng(0), ["", "0", "-0", "-0.0", "9" * 15, "5e-7", "1.25e-05"]
    for _ in range(5000):
        before = rng.integers(1, 15)
        whole, after = rng.integers(10**before), rng.integers(16 - before)
        fraction = "".join(map(str, rng.integers(10, size=after)))
        cells.append(rng.choice(["", "-"]) + f"{whole}.{fraction}".rstrip("."))
    assert assert_read_alike(cells)


@pytest.mark.parametrize(
    "cell", ["1", "", "1.234", "-999.000", "0.234", "1234.567", "1.23", "1.234e-5"]
)
def test_only_a_point_that_cannot_group_thousands_is_proof(cell):
    assert assert_read_alike(["12", cell, "7"])


@pytest.mark.parametrize("cell", ODD)
def test_any_other_cell_is_left_to_the_usual_way(cell):
    assert assert_read_alike(["1.5", cell, "2"]) is None


def test_random_characters_are_never_read_otherwise():
    rng = np.random.default_rng(0)
    cells = {"".join(rng.choice(list("0019.-e+"), rng.integers(1, 7))) for _ in range(1500)}
    assert sum(bool(assert_read_alike([cell])) for cell in sorted(cells)) > 50


@pytest.mark.parametrize("text", ["a;b\nc\n", "a;b;c\nd\n", "a\nb;c;d\n", "a;b;c\n", '"a";b\n'])
def test_a_ragged_or_quoted_block_is_left_too(text):
    assert block_of(text, 2) is None


@pytest.mark.parametrize(
    "surprise", ["", "9;NA;1,5;;", '9;1;2;"a;b";', "9;word;2;x;", "9;1;2;x;stray", "9;1"]
)
def test_a_file_reads_the_same_either_way(tmp_path, monkeypatch, surprise):
    lines = [f"{i:04};{i / 8};{i % 7 or ''};{'äbc'[: i % 4]};" for i in range(600)]
    lines[400:400] = [surprise, "id;x;n;town;"]
    (file := tmp_path / "table.csv").write_text("\r\n".join(["id;x;n;town;", *lines]))
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 1000)

    def read(min_bytes):
        monkeypatch.setattr(delimited, "MIN_COMPILED_BYTES", min_bytes)
        try:
            return ppdm.read_table(file, id="id")
        except ppdm.InputError as error:
            return pd.DataFrame([str(error)])

    pd.testing.assert_frame_equal(read(0), read(10**9))
