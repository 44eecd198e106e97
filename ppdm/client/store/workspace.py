"""What a party keeps of one study, so that it can stop at any point and go on later."""

from __future__ import annotations

import shutil
from collections.abc import Container, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, get_args

import numpy as np
import pyarrow as pa
from filelock import FileLock, Timeout

from ppdm.client.entry.column_choice import as_categories, select_columns
from ppdm.client.store.label_bands import LabelBands
from ppdm.client.store.record import Record, Sent
from ppdm.common.basics.documents import load_document
from ppdm.common.basics.errors import InputError
from ppdm.common.basics.files import (
    checked_folder,
    discard,
    private_folder,
    replacing,
    sweep_unfinished,
    write_atomically,
)
from ppdm.common.basics.integrity import Damaged, check_file, damage_in, damage_to
from ppdm.common.data.blanking import blank_rows
from ppdm.common.data.cells import Texts, flags
from ppdm.common.data.dataset import Dataset
from ppdm.common.data.no_record import with_no_record
from ppdm.common.data.table import Categories, Flags, Positions, Table
from ppdm.common.data.table_file import TableFile, write_table
from ppdm.common.protocol.steps import KINDS
from ppdm.measures.anonymity.small_classes import classes_to_keep, pooled_but, refuse_small_classes

_TABLE, _IDS, _FIELDS = "table.arrows", "ids.arrows", "match-fields.arrows"
SOURCE_DIGEST = "source.sha256"
"""Of a batch's IDs and cells. It goes with the copy, as one person's could be guessed from it."""
MEASURED = "harmless.json"
"""Which columns predictions may read."""
RowList = Literal["token_order", "matched", "unlabelled", "scored"]


class Busy(InputError):
    """Another command holds the study's lock."""


class Workspace:
    def __init__(self, home: Path, uid: str) -> None:
        self.home, self.uid, self.folder = home, uid, home / "studies" / uid
        self.release_file = self.folder / "release.arrows"
        self._record_file = self.folder / "study.json"
        self.table_file = self.folder / _TABLE
        self._record: Record | None = None

    @classmethod
    def all_in(cls, home: Path) -> list[Workspace]:
        return [cls(home, path.name) for path in sorted(home.glob("studies/*")) if path.is_dir()]

    @property
    def trained(self) -> Workspace:
        """For a batch, that of the study whose models score it. For a study, its own."""
        return Workspace(self.home, uid) if (uid := self.record.model_from_uid) else self

    @property
    def has_ids(self) -> bool:
        return self.record.table_deleted is None and self._checked(_IDS).exists()

    @property
    def has_table(self) -> bool:
        return self.has_ids and self._checked(_TABLE).exists()

    @property
    def holds_rows(self) -> bool:
        return any(
            path.exists() for path in (self.table_file, self.folder / _IDS, self.release_file)
        )

    @property
    def exists(self) -> bool:
        return self._record_file.exists() or self._checked(self._record_file.name).exists()

    @property
    def record(self) -> Record:
        if self._record is None:
            self._record = load_document(Record, self._checked(self._record_file.name))
        return self._record

    def sent(self, sha256: bytes) -> Sent | None:
        """The stored release, if it is the one that the server holds."""
        release = self.record.release if self.exists else None
        return release if release and release.sha256 == sha256.hex() else None

    @contextmanager
    def locked(self, seconds: float = 2) -> Iterator[None]:
        """Two submits at once could each make a release."""
        private_folder(self.folder.parent)
        try:
            with FileLock(checked_folder(self.folder) / "lock", seconds):
                self._record = None  # Whoever held the lock may have changed it.
                sweep_unfinished(self.folder)
                yield
        except Timeout:
            raise Busy("Another `ppdm-client submit` is at work on this study.") from None

    def check(self) -> None:
        """Raise if any stored file is damaged, but for one that may never be needed again."""
        found = [each for each in damage_in(self.folder) if each.path.name != "token_order.npy"]
        is_whole = not found and self.exists and not self.record.erasure.places
        if is_whole and (sent := self.record.release):
            lost = damage_to(self.release_file, [sent.sha256])  # Release 1 kept this digest too.
            found += [lost] if lost and self.release_file.exists() else []
        if found:
            raise self._with_remedy(found[0])

    def save(self, record: Record) -> None:
        write_atomically(self._record_file, record.model_dump_json().encode(), private=True)
        self._record = record

    def update(self, **changes: Any) -> None:
        self.save(self.record.replace(**changes))

    def store_table(self, dataset: Dataset) -> None:
        discard(self._record_file)
        discard(self.folder / MEASURED)
        for which in get_args(RowList):
            discard(self.folder / f"{which}.npy")
        with replacing(self.table_file, private=True) as file:
            write_table(file, dataset.labelled())
        self._store_ids(dataset.ids)
        discard(self.folder / _FIELDS)
        if dataset.match_fields:
            self._store_texts(_FIELDS, {n: c.cells() for n, c in dataset.match_fields.items()})

    def blank(self, rows: Positions) -> None:
        """Erase these rows of the copy. They stay as empty rows, with no ID."""
        if self.has_table:
            if not self.has_rows("unlabelled"):
                self.store_rows("unlabelled", self.unlabelled())
            blank_rows(self._checked(_TABLE), rows)
        discard(self.folder / _FIELDS)  # Tokens are never made again from a copy with gaps.
        kept = np.arange(self.record.table.rows)
        self._store_ids(self.ids().take(pa.array(kept, mask=np.isin(kept, rows))))

    def delete_table(self) -> None:
        for name in (_TABLE, _IDS, _FIELDS, SOURCE_DIGEST, "token_order.npy", "unlabelled.npy"):
            discard(self.folder / name)
        self.delete_leftovers()

    def delete_release(self) -> None:
        discard(self.release_file)

    def delete_leftovers(self) -> None:
        """Uploads and downloads that were cut short."""
        uploads = {step.upload.name for steps in KINDS.values() for step in steps if step.upload}
        for path in self.folder.iterdir():
            if path.is_dir() and path.name.startswith("tmp"):
                shutil.rmtree(path)
            elif path.name.partition(".")[0] in uploads and path.suffix not in (".json", ".arrows"):
                discard(path)

    def is_present(self, rows: Positions | None = None) -> Flags:
        """False for a row that was erased, or of which the party has no record."""
        is_present = flags(self.ids().is_valid())
        if rows is None:
            return is_present
        return np.append(is_present, False).take(rows, mode="clip")

    def is_erased(self, rows: Positions) -> Flags:
        return ~self.is_present(rows) & self.has_record(rows)

    def has_record(self, rows: Positions) -> Flags:
        return rows < self.record.table.rows

    def unlabelled(self) -> Positions:
        """The rows that had no label when the copy was taken."""
        if self.has_rows("unlabelled"):
            return self.rows("unlabelled")
        label = self.label()
        return np.arange(0) if label is None else np.flatnonzero(label.missing)

    def _store_ids(self, ids: pa.Array) -> None:
        self._store_texts(_IDS, {"id": ids})

    def _store_texts(self, name: str, columns: Mapping[str, pa.Array]) -> None:
        table = pa.table(columns)
        with (
            replacing(self.folder / name, private=True) as file,
            pa.ipc.new_stream(pa.PythonFile(file, "w"), table.schema) as writer,
        ):
            writer.write_table(table)

    def ids(self, rows: Positions | None = None) -> pa.Array:
        with pa.OSFile(str(self._checked(_IDS))) as file:
            parts = pa.ipc.open_stream(file).read_all()["id"]
        ids = parts.chunk(0) if parts.num_chunks == 1 else parts.combine_chunks()
        return ids if rows is None else ids.take(pa.array(rows, mask=rows >= len(ids)))

    def match_fields(self) -> dict[str, Texts]:
        if not self._checked(_FIELDS).exists():
            raise InputError("People were erased from this party's copy. A new study is needed.")
        with pa.OSFile(str(self.folder / _FIELDS)) as file:
            fields = pa.ipc.open_stream(file).read_all()
        return {name: Texts.of(fields[name]) for name in fields.column_names}

    def cells(self, rows: Positions, names: Iterable[str] | None = None) -> Table:
        stored = TableFile(self._checked(_TABLE))
        return with_no_record(lambda own: stored.read(own, names), rows, self.record.table.rows)

    def dataset(self, rows: Positions, only: Container[str] | None = None) -> Dataset:
        """These rows of the copy, without their IDs. `only` limits the features that are read."""
        copy, names = self.record.table, None
        if only is not None:
            stored = TableFile(self._checked(_TABLE)).columns
            names = [name for name in stored if name in only or name == copy.label_name]
        table = self.cells(rows, names)
        return Dataset(
            table.select(name for name in table if name != copy.label_name),
            copy.label_name,
            None
            if copy.label_name is None
            else self._as_it_leaves(table.categories[copy.label_name]),
            id_name=copy.id_name,
            all_columns=copy.all_columns,
            has_record=self.has_record(rows) if self.record.is_optional else None,
        )

    def offered(self, rows: Positions, needed: Iterable[str] | None = None) -> Dataset:
        """The copy under the present options.

        `needed` are features for a release. Others may be left unread, and the withheld stay out.
        """
        options, only = self.record.options, None
        if needed is not None and not options.keep:
            # A sensitive column is protected even where it stays at home.
            only = {*needed, *select_columns(self.dataset(rows[:1]), options).protected}
        dataset = select_columns(self.dataset(rows, only), options)
        if needed is None or not (withheld := self.record.withheld):
            return dataset
        return dataset.releasing_only(name for name in dataset.features if name not in withheld)

    def released_original(self, rows: Positions) -> Dataset:
        """These rows of the columns that left, as they were before sanitizing."""
        sent = self.record.release
        assert sent is not None
        dataset = self.dataset(rows, sent.kinds)
        codes = [name for name, kind in sent.kinds.items() if kind == "category"]
        features = as_categories(dataset.features.select(sent.kinds), codes)
        return replace(dataset, features=features, sensitive=sent.sensitive)

    def label(self) -> Categories | None:
        """As it leaves."""
        label = self.label_as_read()
        return None if label is None else self._as_it_leaves(label)

    def _as_it_leaves(self, label: Categories) -> Categories:
        if bands := self.record.label_bands:
            return bands.banded(label)
        return pooled_but(label, kept) if (kept := self.record.kept_classes) else label

    def store_matched(self, rows: Positions) -> None:
        """The label is cut or pooled on these people, who are the same at each of its holders."""
        self.store_rows("matched", rows)
        if (label := self.label_as_read()) is None:
            return
        own, least = label.take(rows[self.has_record(rows)]), self.record.least_class(len(rows))
        if self.record.label_bands:
            self.update(label_bands=LabelBands.of(own, self.record.config))
            refuse_small_classes(self._as_it_leaves(own), least)
        elif (kept := classes_to_keep(own, least)) != self.record.kept_classes:
            self.update(kept_classes=kept)

    def label_as_read(self) -> Categories | None:
        name = self.record.table.label_name
        if name is None:
            return None
        return TableFile(self._checked(_TABLE)).read(None, [name]).categories[name]

    def rows(self, which: RowList) -> Positions:
        """Rows of the copy, in token order: all of them, or those that every party holds."""
        return np.asarray(np.load(self._checked(f"{which}.npy"), allow_pickle=False), np.intp)

    def has_rows(self, which: RowList) -> bool:
        return (self.folder / f"{which}.npy").exists()

    def store_rows(self, which: RowList, rows: Positions) -> None:
        with replacing(self.folder / f"{which}.npy", private=True) as file:
            np.save(file, rows.astype(np.int32), allow_pickle=False)

    def _checked(self, name: str) -> Path:
        try:
            check_file(self.folder / name)
        except Damaged as damage:
            raise self._with_remedy(damage) from None
        return self.folder / name

    def _with_remedy(self, damage: Damaged) -> Damaged:
        return Damaged(
            damage.path,
            damage.fault,
            "Restore it from a backup. Without one, move its whole folder away and run the command "
            "again: ppdm then goes on without it, or says that a new study is needed.",
        )
