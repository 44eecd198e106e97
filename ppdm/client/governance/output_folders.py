"""Erase people from the output folders that a study was written to, where they still are."""

from __future__ import annotations

import csv
import io
from collections.abc import Callable
from itertools import compress
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ppdm.client.governance.pseudonyms import People, Pseudonyms
from ppdm.client.store.workspace import Workspace
from ppdm.common.basics import progress
from ppdm.common.basics.files import replacing, write_atomically
from ppdm.common.basics.text import csv_safe
from ppdm.common.data.table import Flags


def remember_folder(workspace: Workspace, out: Path) -> None:
    known = workspace.record.output_folders
    if (path := str(out.resolve())) not in known:
        workspace.update(output_folders=(*known, path))


def erase_from_outputs(workspace: Workspace, erased: Pseudonyms) -> None:
    people, id_name = People(workspace.home), workspace.record.table.id_name

    def stay(ids: pa.Array) -> Flags:
        return ~np.isin(people.pseudonyms(ids), erased)

    for folder in map(Path, workspace.record.output_folders):
        for path in filter(Path.is_file, (folder / "released.parquet", folder / "predictions.csv")):
            try:
                if path.suffix == ".csv":
                    _erase_from_csv(path, id_name, stay)
                else:
                    _erase_from_parquet(path, id_name, stay)
            except (OSError, ValueError, csv.Error, pa.ArrowException):
                progress.warn(f"{path} could not be rewritten, and may still hold erased people.")


def _erase_from_parquet(path: Path, id_name: str, stay: Callable[[pa.Array], Flags]) -> None:
    table = pq.read_table(path)
    if table.column_names[:1] != [id_name]:
        raise ValueError("It is no longer as it was written.")
    if not (staying := stay(table.column(0).combine_chunks())).all():
        with replacing(path, private=True) as file:
            pq.write_table(table.filter(staying), file)


def _erase_from_csv(path: Path, id_name: str, stay: Callable[[pa.Array], Flags]) -> None:
    with path.open(encoding="utf-8-sig", newline="") as file:
        header, *rows = filter(None, csv.reader(file))
    if header[0] != csv_safe(id_name):
        raise ValueError("It is no longer as it was written.")
    # An apostrophe may have been put before an ID that looks like a formula.
    ids = [row[0][1:] if csv_safe(row[0][1:]) == row[0] else row[0] for row in rows]
    if not (staying := stay(pa.array(ids, pa.large_string()))).all():
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerows([header, *compress(rows, staying)])
        write_atomically(path, text.getvalue().encode(), private=True)
