import inspect
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import ppdm
from ppdm.common.model.options import ColumnRoles, ReaderOptions
from ppdm.readers import load_dataset
from ppdm.readers.people.ids import matching_ids

TABLE = "Person ID,Age,broken,Outcome\n007,30,1,1.0\n008,41,oops,0\n009,52,3,NA\n"


def ids_of(source, id_matching="exact"):
    return matching_ids(load_dataset(source, ColumnRoles(id="id")), id_matching).to_pylist()


def test_read_table_has_a_keyword_for_each_reader_option():
    assert set(ReaderOptions.model_fields) < set(inspect.signature(ppdm.read_table).parameters)


def test_the_frame_can_be_changed(saved):
    frame = ppdm.read_table(saved("a,b\n1.5,x\nNA,y\n"))
    frame.loc[0, "a"] = 2.0
    assert frame["a"][0] == 2.0


@pytest.mark.parametrize("choice", [{"drop": ("BROKEN",)}, {"keep": ("age",)}])
def test_roles_forgive_case_and_a_column_left_out_stops_nothing(saved, choice):
    roles = ColumnRoles(id="personid", label="outcome", sensitive=("outcome", "AGE"), **choice)
    dataset = load_dataset(saved(TABLE), roles)
    assert list(dataset.features) == ["Age"] and dataset.sensitive == ("Age", "Outcome")
    assert dataset.ids.to_pylist() == ["007", "008", "009"]
    assert dataset.label.names == ("0", "1") and dataset.label.codes.tolist() == [1, 0, -1]
    assert dataset.all_columns == ("Person ID", "Age", "broken", "Outcome")


def test_absent_names(saved):
    roles = ColumnRoles(label="other", drop=("broken", "agee"))
    with pytest.raises(ppdm.InputError, match="Did you mean 'Age'"):
        load_dataset(saved(TABLE), roles)
    assert load_dataset(saved(TABLE), roles, lenient=True).label is None
    with pytest.raises(ppdm.InputError, match="--id"):
        load_dataset(saved(TABLE), ColumnRoles(id="key"), lenient=True)


def test_a_row_that_may_be_data_is_not_listed_as_names(refusal):
    message = refusal("Ada,Leeds\nAlan,York\n", id="id")
    assert "--header-row" in message and "Ada" not in message


@pytest.mark.parametrize(
    ("cells", "values"),
    [(["1.0", "0.0", "?"], [1, 0, None]), (["TRUE", "FALSE", "NA"], [True, False, None])],
)
def test_label_holders_agree_across_formats(saved, tmp_path, cells, values):
    frame = pd.DataFrame({"n": range(3), "y": values})
    frame.to_excel(tmp_path / "a.xlsx", index=False)
    text = "n,y\n" + "".join(f"{n},{cell}\n" for n, cell in enumerate(cells))
    sources = (saved(text), tmp_path / "a.xlsx", frame, frame.assign(y=cells))
    labels = [load_dataset(source, ColumnRoles(label="y")).label for source in sources]
    assert len({label.names for label in labels}) == 1
    assert all(label.codes.tolist() == [1, 0, -1] for label in labels)


@pytest.mark.parametrize(
    ("cell", "encoding"),
    [
        ("Zoë-1", "utf-8-sig"),
        ("Zoe\u0308-1", "utf-8"),
        ("Zoë-1", "cp1252"),
        (" Zoë-1\xa0", "utf-16"),
    ],
)
def test_ids_that_look_the_same_match(saved, cell, encoding):
    assert ids_of(saved(f"id,age\n{cell},30\n".encode(encoding))) == ["Zoë-1"]


def test_id_matching(saved):
    path = saved('id,age\n="007",1\n0,2\n1234567890123456789012,3\n8.0,4\n')
    assert ids_of(path) == ["007", "0", "1234567890123456789012", "8.0"]
    assert ids_of(path, "number") == ["7", "0", "1234567890123456789012", "8"]
    assert ids_of(saved("id,age\nStraße,1\nAB,2\n"), "casefold") == ["strasse", "ab"]
    path = saved("id,age\n414 258 7166,1\nNHS-007/1,2\n12.0,3\n")
    assert ids_of(path, "digits") == ["4142587166", "0071", "12"]


@pytest.mark.parametrize(
    ("ids", "id_matching", "expected"),
    [
        (["1", "2", "2", "3"], "exact", "1 duplicate ID, in 2 rows: lines 3 and 4"),
        (["1", "", " "], "exact", "empty in 2 rows: lines 3 and 4"),
        (["007", "7"], "number", "lines 2 and 3"),
        (["SECRET", "secret"], "casefold", "lines 2 and 3"),
        (["1", "SECRET"], "number", "line 3"),
        (["1", "SECRET", "7\u0663"], "digits", "lines 3 and 4"),
        (["SECRET-1", "B1"], "digits", "lines 2 and 3"),
        (["1", "1.23457E+18"], "exact", "scientific notation"),
    ],
)
def test_bad_ids_are_counted_and_placed(saved, ids, id_matching, expected):
    with pytest.raises(ppdm.InputError, match=expected) as caught:
        ids_of(saved("id,age\n" + "".join(f"{each},30\n" for each in ids)), id_matching)
    assert "SECRET" not in str(caught.value)


def test_a_frames_ids():
    assert ids_of(pd.DataFrame({"id": [2**62 + 1, 7]})) == [str(2**62 + 1), "7"]
    assert ids_of(pd.DataFrame({"id": [7.0, 8.0]})) == ["7", "8"]
    assert ids_of(pd.DataFrame({"x": [1, 2]}, pd.Index(["a", "b"], name="id"))) == ["a", "b"]
    for ids, expected in (([7, np.nan], "empty in 1 row: row 2"), ([2.0**60], "lost digits")):
        with pytest.raises(ppdm.InputError, match=expected):
            ids_of(pd.DataFrame({"id": ids}))


def test_a_frames_text_is_taken_as_it_is(caplog):
    frame = pd.DataFrame({"a": ["TRUE", "?", "1.0"] * 10, "b": map(str, range(30))})
    assert load_dataset(frame, ColumnRoles()).features["a"].names == ("1.0", "?", "TRUE")
    assert "'b' holds numbers or dates as text" in caplog.text


def test_a_small_csv_file_loads_no_library_that_it_does_not_need(saved):
    code = "import ppdm, sys; ppdm.read_table(sys.argv[1]); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code, saved("a,b\n1,x\n")], text=True)
    heavy = {"numba", "scipy", "sklearn", "sqlalchemy", "chardet", "python_calamine", "pyreadstat"}
    assert "pyarrow" in loaded.split() and heavy.isdisjoint(loaded.split())
