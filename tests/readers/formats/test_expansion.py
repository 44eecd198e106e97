"""A small file is read in little memory, or refused before it takes much."""

import gzip

import pytest

from ppdm.common.basics import limits
from ppdm.common.model.options import ColumnRoles
from ppdm.readers import load_dataset
from tests.support import small_files


@pytest.mark.parametrize(
    ("write", "limit"),
    [
        (small_files.constant_parquet, "limit of 20 for each byte"),
        (small_files.cells_gzip, "limit of 20 for each byte"),
        pytest.param(small_files.wide_gzip, "limit of 20 for each byte", marks=pytest.mark.soak),
        (small_files.sparse_arff, "limit of 20 for each byte"),
        (small_files.blank_gzip, "limit of 100 times"),
        (small_files.long_text_xlsx, "limit of 100 times"),
        (small_files.stray_cell_xlsx, "row 1,048,576 and column 90, and so spans more than"),
        (small_files.unplaced_cell_xlsx, "row 1,048,576 and column 90"),
        (small_files.repeated_cell_ods, "row 1,000,000 and column 90"),
    ],
)
def test_the_limit_is_named(tmp_path, refusal, monkeypatch, write, limit):
    # Only so that they are reached sooner.
    monkeypatch.setattr(limits, "CELLS_IN_ANY_FILE", 2_000_000)
    monkeypatch.setattr(limits, "BYTES_IN_ANY_FILE", 2**27)
    write(path := tmp_path / "table")
    assert limit in refusal(path)


def test_a_long_text_in_many_rows_is_held_once(tmp_path, refusal):
    small_files.long_text_parquet(path := tmp_path / "table")
    note = load_dataset(path, ColumnRoles()).features["note"]
    assert len(note) == small_files.ROWS and note.names == (small_files.LONG_TEXT,)
    assert "limit of 100 times" in refusal(path, id="note")


def test_a_far_cell_with_only_a_format_counts_for_nothing(tmp_path, read):
    small_files.formatted_far_cell_xlsx(path := tmp_path / "table")
    assert read(path) == {"note": [1]}


def test_a_large_file_may_unpack_in_proportion(read, monkeypatch):
    monkeypatch.setattr(limits, "CELLS_IN_ANY_FILE", 1)
    monkeypatch.setattr(limits, "BYTES_IN_ANY_FILE", 1)
    content = "a,b\n" + "".join(f"{n},0\n" for n in range(5_000))
    assert len(read(gzip.compress(content.encode()))["a"]) == 5_000
