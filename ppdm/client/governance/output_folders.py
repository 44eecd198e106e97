"""The folders that a party has written to: each holds one study, and an erasure reaches them."""

from __future__ import annotations

import csv
import hashlib
import io
import os
from collections.abc import Callable
from contextlib import suppress
from itertools import compress
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ppdm.client.governance.pseudonyms import People, Pseudonyms
from ppdm.client.store.workspace import Workspace
from ppdm.common.basics import progress
from ppdm.common.basics.errors import InputError
from ppdm.common.basics.files import UNFINISHED, private_folder, replacing, write_atomically
from ppdm.common.basics.text import csv_safe
from ppdm.common.data.table import Flags
from ppdm.report.folder_owner import refuse_other_study

_WITH_IDS = ("released.parquet", "predictions.csv")
_PREVIEWS = "previews"


def check_folder(home: Path, study: str, out: Path) -> None:
    """Before anything is spent. A study and its batches may share a folder."""
    out.mkdir(parents=True, exist_ok=True)
    study = study.partition("/")[0]
    if refuse_other_study(out, study) or not any((out / name).exists() for name in _WITH_IDS):
        return
    for workspace in Workspace.all_in(home):
        with suppress(InputError):  # A damaged folder is reported when its turn comes.
            is_own = workspace.exists and workspace.record.config.name.partition("/")[0] == study
            if is_own and str(out.resolve()) in workspace.record.output_folders:
                return
    raise InputError(
        f"{out} holds rows or predictions that {study!r} did not write, and nothing in it was "
        "changed. Give another folder in --out."
    )


def remember_folder(workspace: Workspace, out: Path) -> None:
    """Before anything is written there, so that an erasure reaches what a kill leaves."""
    check_folder(workspace.home, workspace.record.config.name, out)
    _sweep_drafts(out)
    known = workspace.record.output_folders
    if (path := str(out.resolve())) not in known:
        workspace.update(output_folders=(*known, path))


def remember_preview(home: Path, out: Path) -> None:
    _sweep_drafts(out)
    path = os.fsencode(out.resolve())
    try:
        notes = private_folder(private_folder(home) / _PREVIEWS)
        write_atomically(notes / hashlib.sha256(path).hexdigest(), path, private=True)
    except OSError:
        progress.warn(f"{home} cannot be written to, so `erase` will not find this preview.")


def delete_previews(home: Path) -> list[Path]:
    """A preview's page shows a few true rows, and does not say whose."""
    deleted = []
    for note in home.glob(f"{_PREVIEWS}/[!.]*"):
        page = Path(os.fsdecode(note.read_bytes())) / "report.html"
        try:
            _sweep_drafts(page.parent)
            if page.is_file() and b'<section id="rows">' in page.read_bytes():
                page.unlink()
                deleted.append(page)
            note.unlink()
        except OSError:
            progress.warn(f"{page} could not be deleted, and may still show erased people.")
    return deleted


def _sweep_drafts(folder: Path) -> None:
    """Not in its subfolders, which are the user's."""
    for draft in folder.glob(f".*{UNFINISHED}"):
        draft.unlink(missing_ok=True)


def erase_from_outputs(workspace: Workspace, erased: Pseudonyms) -> None:
    people, id_name = People(workspace.home), workspace.record.table.id_name

    def stay(ids: pa.Array) -> Flags:
        return ~np.isin(people.pseudonyms(ids), erased)

    for folder in map(Path, workspace.record.output_folders):
        drafts = folder.glob(f".*{UNFINISHED}")
        for path in filter(Path.is_file, (*drafts, *(folder / name for name in _WITH_IDS))):
            try:
                if path.suffix == UNFINISHED:
                    path.unlink(missing_ok=True)
                elif path.suffix == ".csv":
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
