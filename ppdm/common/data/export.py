"""Write a sanitized table for someone else's tools: CSV, Parquet or a workbook."""

from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import BinaryIO

import pandas as pd

from ppdm.common.basics.errors import InputError
from ppdm.common.data.frames import write_csv

_SHEET_ROWS, _SHEET_COLUMNS, _CELL_CHARACTERS = 1_048_575, 16_384, 32_767
_FIRST_SHEET_DAY = pd.Timestamp("1900-03-01")
"""Spreadsheets disagree about the days before it, or have none."""


def check_place(out: Path, suffixes: Sequence[str]) -> None:
    if out.suffix.lower() not in suffixes or out.is_dir():
        endings = f"{', '.join(suffixes[:-1])} or {suffixes[-1]}"
        raise InputError(f"Cannot write a table to {out}. Name a file that ends in {endings}.")
    if not out.parent.is_dir():
        raise InputError(f"Cannot write {out}: its folder does not exist. Create it first.")


def check_size(out: Path, rows: int, columns: int) -> None:
    if out.suffix.lower() == ".xlsx" and (rows > _SHEET_ROWS or columns > _SHEET_COLUMNS):
        raise InputError(
            f"A sheet holds {_SHEET_ROWS:,} rows and {_SHEET_COLUMNS:,} columns, and this table "
            f"has {rows:,} and {columns:,}. Write .csv or .parquet."
        )


def write_frame(frame: pd.DataFrame, file: BinaryIO, suffix: str) -> None:
    if suffix.lower() == ".csv":
        write_csv(frame, Path(file.name))
    elif suffix.lower() == ".xlsx":
        _write_workbook(frame, file)
    else:
        frame.to_parquet(file, index=False)


def _write_workbook(frame: pd.DataFrame, file: BinaryIO) -> None:
    """Cell by cell and by type, as pandas would write some texts as formulas or links."""
    from xlsxwriter import Workbook

    book = Workbook(file, {"constant_memory": True, "use_zip64": True})
    book.set_properties({"created": datetime(2000, 1, 1)})  # So that one table gives one file.
    sheet, styles = book.add_worksheet(), {}
    for place, (name, series) in enumerate(frame.items()):
        sheet.write_string(0, place, str(name))
        if series.dtype.kind == "M":
            has_times = (series.dropna().dt.normalize() != series.dropna()).any()
            spelling = "yyyy-mm-dd hh:mm:ss" if has_times else "yyyy-mm-dd"
            styles[place] = book.add_format({"num_format": spelling})
            sheet.set_column(place, place, len(spelling) + 1)
    cells = frame.astype(object).where(frame.notna(), None)
    for row, values in enumerate(cells.itertuples(index=False, name=None), start=1):
        for place, value in enumerate(values):
            if isinstance(value, pd.Timestamp) and value >= _FIRST_SHEET_DAY:
                sheet.write_datetime(row, place, value.to_pydatetime(), styles[place])
            elif isinstance(value, pd.Timestamp):
                sheet.write_string(row, place, value.isoformat(" ").removesuffix(" 00:00:00"))
            elif isinstance(value, str):
                if len(value) > _CELL_CHARACTERS:
                    raise InputError(
                        f"{frame.columns[place]!r} has a text too long for a sheet's cell. "
                        "Drop the column, or write .csv or .parquet."
                    )
                sheet.write_string(row, place, value)
            elif value is not None:
                sheet.write_number(row, place, value)
    book.close()
