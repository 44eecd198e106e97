"""What a file says of itself wins over guessing, and a refusal names its own cause."""

import zipfile
from datetime import datetime, time, timedelta

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest
from odf.opendocument import OpenDocumentSpreadsheet
from odf.table import CoveredTableCell, Table, TableCell, TableRow
from odf.text import P

from ppdm.common.model.options import ColumnRoles, ReaderOptions
from ppdm.readers import load_dataset

CODES = {"dx": ["250.0", "250.00", "401.9"], "zip": ["90210", "10001", "PC 17"]}
CODES["day"] = ["2020-01-01", "2020-01-02", "2020-01-03"]


def write_arff(frame, path):
    header = "".join(f"@attribute {name} string\n" for name in frame)
    path.write_text(f"@relation r\n{header}@data\n{frame.to_csv(index=False, header=False)}")


@pytest.mark.parametrize(
    "write",
    [
        pd.DataFrame.to_parquet,
        lambda f, p: f.to_parquet(p, use_dictionary=False, column_encoding="DELTA_BYTE_ARRAY"),
        lambda frame, path: frame.to_parquet(path, row_group_size=2),
        lambda frame, path: frame.to_stata(path, write_index=False),
        lambda frame, path: pyreadstat.write_sav(frame, str(path)),
        write_arff,
    ],
)
def test_declared_text_stays_text(tmp_path, read, write):
    write(pd.DataFrame(CODES), path := tmp_path / "table")
    assert read(path) == read(path, categorical=list(CODES)) == read(path, id="zip") == CODES
    dated = load_dataset(path, ColumnRoles(), ReaderOptions(date_format="%Y-%m-%d"))
    assert dated.features["day"].kind == "date"


def test_a_label_that_is_stored_as_text_is_named_as_in_csv(tmp_path):
    pd.DataFrame({"y": ["1.0", "0.0"]}).to_parquet(path := tmp_path / "a.parquet")
    assert load_dataset(path, ColumnRoles(label="y")).label.names == ("0", "1")


def test_sparks_timestamps_reach_the_year_9999(tmp_path, read, caplog):
    table = pa.table({"end": [datetime(2023, 5, 1), datetime(9999, 12, 31)]})
    path = tmp_path / "a.parquet"
    pq.write_table(table, path, use_deprecated_int96_timestamps=True, store_schema=False)
    assert read(path)["end"] == ["2023-05-01", "9999-12-31"] and "--missing" in caplog.text
    assert read(path, missing="9999-12-31")["end"] == ["2023-05-01", None]


def test_a_range_index_with_a_name_is_a_column(tmp_path, read):
    frame = pd.DataFrame({"x": [1.5, 2.5]}, index=pd.RangeIndex(1001, 1005, 2, name="id"))
    frame.to_parquet(path := tmp_path / "a.parquet")
    assert read(path, id="id") == {"x": [1.5, 2.5], "id": ["1001", "1003"]}
    pq.write_table(pq.read_table(path)[1:], path)  # The note now belongs to other rows.
    assert read(path) == {"x": [2.5]}


def test_parquets_rarer_types(tmp_path, read):
    columns = {
        "uuid": pa.array([bytes(15) + b"\1"], pa.uuid()),
        "bytes": pa.array([b"ab"]),
        "time": pa.array([time(6)]),
        "json": pa.array(['"a"'], pa.json_()),
        "none": pa.array([None], pa.string()),
    }
    pq.write_table(pa.table(columns), path := tmp_path / "a.parquet")
    assert read(path) == {
        "uuid": ["00000000-0000-0000-0000-000000000001"],
        **{"bytes": ["ab"], "time": [0.25], "json": ['"a"'], "none": [None]},
    }


def test_arff_comments_and_date_formats(read, refusal):
    content = (
        "@relation r\n@attribute c {yes,no,'5 %',50%} % the class\n"
        '@attribute x date "MM/dd/yyyy"\n@attribute y date yyyyMMdd\n'
        "@attribute z date \"yyyy-MM-dd'T'HH:mm\"\n@attribute n numeric\n@data\n"
        "no,01/02/2020,20200102,2020-01-02T06:30,007 % checked, it's right\n"
        "'5 %',?,?,?,8\n50%,?,?,?,9\n"
    )
    assert read(content) == {
        "c": ["no", "5 %", "50%"],
        **{name: ["2020-01-02", None, None] for name in "xy"},
        "z": ["2020-01-02 06:30:00", None, None],
        "n": [7, 8, 9],
    }
    assert "line 11" in refusal(content + "no,13/02/2020,?,?,1\n")


def test_a_merged_cell_fills_its_rows_in_opendocument(tmp_path, read):
    def cell(text, **how):
        made = TableCell(valuetype="string", **how)
        made.addElement(P(text=text))
        return made

    book, sheet = OpenDocumentSpreadsheet(), Table(name="S")
    sheet.addElement(TableRow(numberrowsrepeated=2))
    for cells in (
        [cell("id"), cell("ward")],
        [cell("p1"), cell("A", numberrowsspanned=2)],
        [cell("p2"), CoveredTableCell()],
        [cell("p3"), cell("B")],
    ):
        sheet.addElement(row := TableRow())
        row.addElement(TableCell(numbercolumnsrepeated=2))
        for each in cells:
            row.addElement(each)
    sheet.firstChild.addElement(TableCell())
    book.spreadsheet.addElement(sheet)
    book.save(path := tmp_path / "a.ods")
    assert read(path) == {"id": ["p1", "p2", "p3"], "ward": ["A", "A", "B"]}


def test_a_workbooks_times_and_durations_are_days(tmp_path, read):
    book = openpyxl.Workbook()
    for row in (["at", "stay"], [time(6), time(12)], [time(18), timedelta(hours=36)]):
        book.active.append(row)
    book.save(path := tmp_path / "a.xlsx")
    assert read(path, header_row=1) == {"at": [0.25, 0.75], "stay": [0.5, 1.5]}


def test_a_workbook_whose_headers_differ_in_their_times_is_not_damaged(tmp_path, read, refusal):
    pd.DataFrame({"id": ["a", "b"], "n": [1, 2]}).to_excel(path := tmp_path / "a.xlsx", index=False)
    content = bytearray(path.read_bytes())
    for part in zipfile.ZipFile(path).infolist():
        content[part.header_offset + 10] ^= 1
    assert read(bytes(content)) == {"id": ["a", "b"], "n": [1, 2]}
    sheet = zipfile.ZipFile(path).getinfo("xl/worksheets/sheet1.xml")
    content[sheet.header_offset + 100] ^= 255
    assert "damaged" in refusal(bytes(content))


def archive(path, *names):
    with zipfile.ZipFile(path, "w") as packed:
        for name in names:
            packed.writestr(name, "<a/>")
    return path


def test_only_a_damaged_file_is_called_damaged(tmp_path, refusal):
    word = archive(tmp_path / "a.docx", "[Content_Types].xml", "word/document.xml")
    for content, cause in (
        (word, "not a workbook"),
        (archive(tmp_path / "a.odt", "mimetype", "content.xml"), "not a workbook"),
        (b"\xd0\xcf\x11\xe0" + "WordDocument".encode("utf-16-le"), "not a workbook"),
        (b"\x1c" + bytes(7) + b"ENCRYPTEDSAV\x15" + bytes(40), "password"),
        (b"PARE\x20\x01\0\0" + bytes(40), "encrypted"),
        (b"**COMPRESSED** " * 5, "CPORT"),
        (b"\x28\xb5\x2f\xfd\0\1", "Zstandard"),
    ):
        assert cause in (message := refusal(content)) and "damaged" not in message


def test_parquets_categories_of_numbers_stay_categories(tmp_path, read):
    frame = pd.DataFrame({"region": pd.Categorical([3, None, 10])})
    frame.to_parquet(by_pandas := tmp_path / "a.parquet")
    regions = pa.array([3, None, 10]).dictionary_encode()
    pq.write_table(pa.table({"region": regions}), by_arrow := tmp_path / "b.parquet")
    assert read(by_pandas) == read(by_arrow) == {"region": ["3", None, "10"]}


@pytest.mark.parametrize("cells", [[0x0102030405060708], ["\x08\x07\x06\x05"]])
def test_a_parquet_page_that_fails_its_checksum_is_refused(tmp_path, refusal, cells):
    how = {"write_page_checksum": True, "compression": "none", "write_statistics": False}
    pq.write_table(pa.table({"x": cells}), path := tmp_path / "a.parquet", **how)
    assert "damaged" in refusal(path.read_bytes().replace(b"\x08\x07\x06", b"\x08\x07\x07"))
