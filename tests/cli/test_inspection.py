import io

from rich.console import Console

from ppdm.cli.inspection import inspect_file
from ppdm.cli.inspection_summary import show_inspection
from ppdm.common.model.options import ColumnRoles, ReaderOptions


def test_inspection(tmp_path):
    (path := tmp_path / "a.csv").write_bytes(
        "id;größe;[red]seen\x1b[2J;mail\n7;1,5;2020-01-02;a@example.org\n7;;2020-01-03;?\n".encode(
            "cp1252"
        )
    )
    inspection = inspect_file(path, ReaderOptions(), ColumnRoles(id="ID"))
    found = inspection.model_dump(mode="json")
    assert found["rows"] == 2
    assert [(column["kind"], column["missing"]) for column in found["columns"]] == [
        ("category", 0),
        ("number", 1),
        ("date", 0),
        ("category", 1),
    ]
    detected = inspection.detected
    assert (detected.encoding, detected.delimiter, detected.decimal) == ("cp1252", ";", ",")

    show_inspection(inspection, Console(file=(screen := io.StringIO()), width=200))
    shown = screen.getvalue()
    assert "[red]seen\\x1b[2J" in shown and "e-mail" in shown and "duplicate ID" in shown
    assert "example.org" not in shown + inspection.model_dump_json()
