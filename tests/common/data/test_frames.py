import csv
from datetime import date
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from ppdm.common.basics.errors import InputError
from ppdm.common.data.frames import categories_from, frame_from_table, table_from_frame, write_csv


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        (pd.array([1, None], "Int64"), "number"),
        (pd.array([1.5, None], "double[pyarrow]"), "number"),
        ([Decimal("1.5"), None], "number"),
        (pd.to_timedelta([1, None], "D"), "number"),
        ([date(1500, 1, 1), None], "date"),
        (pd.to_datetime(["2020-01-01", None], utc=True), "date"),
        (pd.array([True, None]), "category"),
        (pd.Categorical([1, None], [2, 1]), "category"),
        (["a", None], "category"),
    ],
)
def test_kinds_and_gaps(values, kind):
    column = table_from_frame(pd.DataFrame({0: values}))["0"]
    assert column.kind == kind and column.missing.tolist() == [False, True]


def test_a_frame_comes_back():
    seen = pd.to_datetime(["1950-01-02 03:04:05", None]).as_unit("us")
    frame = pd.DataFrame({"n": [0.1, None], "c": pd.Categorical(["b", "a"]), "d": seen})
    pd.testing.assert_frame_equal(frame_from_table(table_from_frame(frame)), frame)


def test_one_name_for_one_value():
    for values in ([2, 1], [2.0, 1.0], np.array([2, 1], np.float32), ["2", 1.0]):
        column = categories_from(values)
        assert column.names == ("1", "2") and column.codes.tolist() == [1, 0]


@pytest.mark.parametrize(
    "frame",
    [
        [1, 2],
        [[np.inf]],
        [[1j]],
        pd.DataFrame({"a": [[1]]}),
        pd.DataFrame([[1, 2]], columns=[1, "1"]),
    ],
)
def test_what_is_no_table(frame):
    with pytest.raises(InputError):
        table_from_frame(frame)


def test_written_text_cannot_run(tmp_path):
    frame = pd.DataFrame({"=1+1": ["@SUM(A1)", "-5", "a\x1b[2J", None], "n": [-1, 2, 3, 4]})
    write_csv(frame, path := tmp_path / "out.csv")
    assert list(csv.reader(path.read_text().splitlines())) == [
        ["'=1+1", "n"],
        ["'@SUM(A1)", "-1"],
        ["-5", "2"],
        ["a\\x1b[2J", "3"],
        ["", "4"],
    ]
