import gzip
import json
import zipfile
from datetime import date

import openpyxl
import pandas as pd
import pytest
import xlwt

import ppdm
from ppdm.common.model.options import ColumnRoles
from ppdm.readers import load_dataset

FRAME = pd.DataFrame(
    {
        "id": ["007", "1234567890123456789", "Zoe"],
        "weight": [70.1, None, 0.0],
        "town": ["Köln", "Leeds", None],
        "seen": pd.to_datetime(["1950-03-04", None, "2020-12-25"]),
        "outcome": [1.0, 0.0, None],
    }
)


def write_xls(frame, path):
    sheet = (book := xlwt.Workbook()).add_sheet("data")
    dated = xlwt.easyxf(num_format_str="yyyy-mm-dd")
    for row, cells in enumerate([frame.columns, *frame.itertuples(index=False)]):
        for place, cell in enumerate(cells):
            if not pd.isna(cell):
                sheet.write(row, place, cell, *[dated] * isinstance(cell, date))
    book.save(path)


def write_zip(frame, path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("table.csv", frame.to_csv(index=False))


WRITERS = {
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "zip": write_zip,
    "parquet": lambda frame, path: frame.set_axis([9, 4, 6]).to_parquet(path),
    "xlsx": lambda frame, path: frame.to_excel(path, index=False, startrow=2, startcol=1),
    "ods": lambda frame, path: frame.to_excel(path, index=False),
    "xls": write_xls,
    "dta": lambda frame, path: frame.astype({"weight": "float32"}).to_stata(
        path, write_index=False, version=118
    ),
    "sav": lambda frame, path: pytest.importorskip("pyreadstat").write_sav(frame, str(path)),
}


@pytest.fixture(params=WRITERS)
def written(request, tmp_path):
    WRITERS[request.param](FRAME, path := tmp_path / f"table.{request.param}")
    return path


@pytest.mark.parametrize("disguise", [bytes, gzip.compress])
def test_every_format_gives_the_same_table_whatever_its_name(written, disguise, read):
    content = written.read_bytes()
    assert read(
        content if written.suffix == ".zip" else disguise(content), id="id", categorical="outcome"
    ) == {
        "id": ["007", "1234567890123456789", "Zoe"],
        "weight": [70.1, None, 0.0],
        "town": ["Köln", "Leeds", None],
        "seen": ["1950-03-04", None, "2020-12-25"],
        "outcome": ["1", "0", None],
    }


def test_a_file_that_is_cut_short_is_refused(written, refusal):
    written.write_bytes(written.read_bytes()[:40])
    assert refusal(written)


def test_files_as_published(shared):
    folder = shared / "data" / "as-published"
    for name, expected in json.loads((folder / "expected.json").read_text("utf-8")).items():
        if name.endswith(".sav"):
            pytest.importorskip("pyreadstat")
        frame = ppdm.read_table(folder / name)
        numeric = [place for place, kind in enumerate(frame.dtypes) if kind.kind in "if"]
        assert frame.shape == (expected["rows"], expected["columns"]), name
        assert numeric == expected["numeric_column_positions"], name
        assert frame.isna().sum().sum() == expected["missing_cells"], name
        assert expected["column_names"] in (None, list(frame)), name


def test_na_is_a_category_in_census_income(shared):
    roles = ColumnRoles(keep=("hispanic_origin", "age"))
    origin = load_dataset(shared / "data/census-income.csv.gz", roles).features["hispanic_origin"]
    assert "NA" in origin.names and not origin.missing.any()


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_sheets(tmp_path, read, refusal, caplog):
    path = workbook(
        tmp_path / "a.xlsx", Cover=[["Notes"]], Old=[["a", "b"], [1, 2]], New=[["a", "b"], [3, 4]]
    )
    assert read(path)["a"] == [1] and "--sheet" in caplog.text
    assert read(path, sheet="new")["a"] == read(path, sheet=3)["a"] == [3]
    assert "Did you mean 'New'" in refusal(path, sheet="Nwe")


def test_a_workbooks_mixed_cells(tmp_path, read, refusal):
    rows = [["id", "x", "y"], [7, 1.234, True], ["008", "NA", "FALSE"], [9.0, "5", False]]
    assert read(workbook(tmp_path / "a.xlsx", data=[*rows, ["Total", 6.234]]), id="id") == {
        "id": ["7", "008", "9"],
        "x": [1.234, None, 5],
        "y": ["true", "false", "false"],
    }
    path = workbook(tmp_path / "b.xlsx", data=[*rows, [], [1234567890123456789, 1, True]])
    assert "lost digits at this length: line 6" in refusal(path, id="id")


def test_a_far_off_cell_is_refused_before_the_sheet_is_loaded(tmp_path, refusal):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["ZZ200000"] = "id", 1
    book.save(path := tmp_path / "a.xlsx")
    assert "limit" in refusal(path)


def test_value_labels(tmp_path, read, refusal):
    frame = pd.DataFrame({"sex": [1, 2] * 10, "age": [*range(20, 39), 99]})
    labels = {"sex": {1: "male", 2: "female"}, "age": {99: "refused"}}
    frame.to_stata(path := tmp_path / "a.dta", write_index=False, value_labels=labels)
    assert "row 20" in refusal(path)
    table = read(path, missing="refused")
    assert table["sex"][:2] == ["male", "female"] and table["age"][-2:] == [38, None]


def test_sas_transport(tmp_path, read):
    frame = pd.DataFrame({"N": [0.0, 2.5, None], "TOWN": ["Leeds", "York", ""]})
    path = tmp_path / "a.xpt"
    pytest.importorskip("pyreadstat").write_xport(frame, str(path), file_format_version=5)
    assert read(path) == {"N": [0, 2.5, None], "TOWN": ["Leeds", "York", None]}


def test_parquet_keeps_long_integers_and_its_own_categories(tmp_path, read):
    long = pd.array([2**62 + 1, None], "Int64")
    frame = pd.DataFrame({"a": long, "b": long, "c": pd.Categorical(["1", "2"]), "d": [[1], [2]]})
    frame.drop(columns="d").to_parquet(path := tmp_path / "a.parquet")
    digits = [str(2**62 + 1), None]
    assert read(path, id="a") == {"a": digits, "b": digits, "c": ["1", "2"]}
    frame.to_parquet(path)
    with pytest.raises(ppdm.InputError, match="'d'"):
        read(path)
    assert len(load_dataset(path, ColumnRoles(drop=("d",))).features) == 3


def test_arff(read, refusal):
    content = (
        "% about\n@RELATION r\n@attribute 'a b' REAL\n@attribute c{1,2}\n@attribute s string\n"
        "@attribute d date 'yyyy-MM-dd'\n@data\n1.234, 2, 'it\\'s, ok', 2020-01-02\n"
        '% note\n?,1,"x",?,{3}\n{2 y}\n'
    )
    assert read(content) == {
        "a b": [1.234, None, 0],
        "c": ["2", "1", "1"],
        "s": ["it's, ok", "x", "y"],
        "d": ["2020-01-02", None, None],
    }
    assert "line 12" in refusal(content + "1,2\n")
