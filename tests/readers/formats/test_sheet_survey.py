"""A formula counts only if it was calculated."""

import openpyxl
import pytest
import xlsxwriter
from odf.opendocument import OpenDocumentSpreadsheet
from odf.table import Table, TableCell, TableRow

from ppdm.common.model.options import ColumnRoles
from ppdm.readers import load_dataset


def with_results(path, results, *, as_excel=False):
    with xlsxwriter.Workbook(path) as book:
        book.calc_on_load = not as_excel
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["a", "total"])
        for row, result in enumerate(results, 1):
            sheet.write(row, 0, row)
            sheet.write_formula(row, 1, f"=A{row + 1}*2", None, result)
    return path


def without_results(path, rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(path)
    return path


def test_formulas_with_no_result_or_only_0_are_refused(tmp_path, refusal):
    rows = [["a", "total"], [1, 2], [2, "=A3*2"], ["=1+2", "=A4*2"]]
    for path, lines in (
        (with_results(tmp_path / "a.xlsx", [0, 0, 0]), "lines 2, 3 and 4"),
        (without_results(tmp_path / "b.xlsx", rows[:3]), "line 3"),
        (without_results(tmp_path / "c.xlsx", rows), "line 4"),
    ):
        assert "never calculated" in (message := refusal(path)) and lines in message


def test_calculated_formulas_are_read(tmp_path, read):
    assert read(with_results(tmp_path / "a.xlsx", [0, 4]))["total"] == [0, 4]
    assert read(with_results(tmp_path / "b.xlsx", [0, 0], as_excel=True))["total"] == [0, 0]


def test_formulas_outside_what_is_read_stop_nothing(tmp_path, read):
    rows = [["=TODAY()"], [], ["id", "a", "b"], ["x", 1, 3], ["y", 2, 4], ["Total", "=SUM(B4:B5)"]]
    assert read(without_results(tmp_path / "a.xlsx", rows))["a"] == [1, 2]
    path = with_results(tmp_path / "b.xlsx", [0, 0])
    assert list(load_dataset(path, ColumnRoles(drop=("total",))).features) == ["a"]


@pytest.mark.parametrize("result", [None, 0, 2])
def test_opendocument(tmp_path, read, refusal, result):
    book, sheet = OpenDocumentSpreadsheet(), Table(name="S")
    saved = {} if result is None else {"valuetype": "float", "value": result}
    for cells in (
        [TableCell(valuetype="string", stringvalue=name) for name in ("a", "total")],
        [TableCell(valuetype="float", value=1), TableCell(formula="of:=[.A2]*2", **saved)],
    ):
        sheet.addElement(row := TableRow())
        for cell in cells:
            row.addElement(cell)
    book.spreadsheet.addElement(sheet)
    book.save(path := tmp_path / "a.ods")
    assert read(path)["total"] == [2] if result else "never calculated" in refusal(path)
