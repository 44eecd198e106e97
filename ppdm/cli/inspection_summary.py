"""An inspection, for the terminal."""

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from ppdm.cli.inspection import InspectedColumn, Inspection
from ppdm.common.basics.text import counted, printable
from ppdm.readers.formats.source import Detected


def show_inspection(inspection: Inspection, console: Console) -> None:
    size = f"{counted(inspection.rows, 'row')}, {counted(len(inspection.columns), 'column')}"
    console.print(Text(size, style="bold"))
    console.print(Text(printable(_described(inspection.detected))))
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    table.add_column("Column", overflow="fold")
    table.add_column("Kind")
    table.add_column("Missing", justify="right")
    table.add_column("Distinct", justify="right")
    table.add_column("")
    for column in inspection.columns:
        name = Text(printable(column.name))
        table.add_row(
            name, column.kind, f"{column.missing:,}", f"{column.distinct:,}", _note(column)
        )
    console.print(table)
    for warning in inspection.warnings:
        console.print(Text(printable(warning), style="yellow"))
    if any(column.identifier for column in inspection.columns):
        advice = "A direct identifier stops a release until it is named in --id, --drop or --keep."
        console.print(Text(advice, style="yellow"))


def _note(column: InspectedColumn) -> Text:
    return Text("the ID") if column.is_id else Text(column.identifier or "", style="yellow")


def _described(detected: Detected) -> str:
    header = f"header on line {detected.header_row}" if detected.header_row else "no header"
    parts = (
        f"Format: {detected.format}",
        detected.compression,
        detected.sheet and f"sheet {detected.sheet!r}",
        detected.table and f"table {detected.table!r}",
        detected.encoding,
        detected.delimiter and f"delimiter {detected.delimiter!r}",
        detected.decimal and f"decimal mark {detected.decimal!r}",
        None if detected.header_row is None else header,
    )
    return ", ".join(part for part in parts if part)
