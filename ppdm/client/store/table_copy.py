"""A study's own copy of the party's table, with its IDs and its lists of rows."""

from __future__ import annotations

from collections.abc import Container, Iterable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Literal, get_args

import numpy as np
import pyarrow as pa

from ppdm.client.store.label_bands import LabelBands
from ppdm.client.store.selection import as_categories, select_columns
from ppdm.common.basics.errors import InputError
from ppdm.common.basics.files import (
    discard,
    replacing,
)
from ppdm.common.data.blanking import blank_rows
from ppdm.common.data.cells import Texts, flags
from ppdm.common.data.dataset import Dataset
from ppdm.common.data.no_record import with_no_record
from ppdm.common.data.table import Categories, Flags, Positions, Table
from ppdm.common.data.table_file import TableFile, write_table
from ppdm.measures.anonymity.small_classes import classes_to_keep, pooled_but, refuse_small_classes

if TYPE_CHECKING:
    from ppdm.client.store.workspace import Workspace

_TABLE, _IDS, _FIELDS = "table.arrows", "ids.arrows", "match-fields.arrows"
SOURCE_DIGEST = "source.sha256"
"""Of a batch's IDs and cells. It goes with the copy, as one person's could be guessed from it."""
MEASURED = "harmless.json"
"""Which columns predictions may read."""
RowList = Literal["token_order", "matched", "unlabelled", "scored"]


class TableCopy:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._folder = workspace, workspace.folder
        self.file = self._folder / _TABLE

    @property
    def is_on_disk(self) -> bool:
        return self.file.exists() or (self._folder / _IDS).exists()

    def delete(self) -> None:
        for name in (_TABLE, _IDS, _FIELDS, SOURCE_DIGEST, "token_order.npy", "unlabelled.npy"):
            discard(self._folder / name)

    @property
    def has_ids(self) -> bool:
        return (
            self._workspace.record.table_deleted is None and self._workspace.checked(_IDS).exists()
        )

    @property
    def is_whole(self) -> bool:
        return self.has_ids and self._workspace.checked(_TABLE).exists()

    def store(self, dataset: Dataset) -> None:
        discard(self._workspace.record_file)
        discard(self._folder / MEASURED)
        for which in get_args(RowList):
            discard(self._folder / f"{which}.npy")
        with replacing(self.file, private=True) as file:
            write_table(file, dataset.labelled())
        self._store_ids(dataset.ids)
        discard(self._folder / _FIELDS)
        if dataset.match_fields:
            self._store_texts(_FIELDS, {n: c.cells() for n, c in dataset.match_fields.items()})

    def blank(self, rows: Positions) -> None:
        """Erase these rows of the copy. They stay as empty rows, with no ID."""
        if self.is_whole:
            if not self.has_rows("unlabelled"):
                self.store_rows("unlabelled", self.unlabelled())
            blank_rows(self._workspace.checked(_TABLE), rows)
        discard(self._folder / _FIELDS)  # Tokens are never made again from a copy with gaps.
        kept = np.arange(self._workspace.record.table.rows)
        self._store_ids(self.ids().take(pa.array(kept, mask=np.isin(kept, rows))))

    def is_present(self, rows: Positions | None = None) -> Flags:
        """False for a row that was erased, or of which the party has no record."""
        is_present = flags(self.ids().is_valid())
        if rows is None:
            return is_present
        return np.append(is_present, False).take(rows, mode="clip")

    def is_erased(self, rows: Positions) -> Flags:
        return ~self.is_present(rows) & self.has_record(rows)

    def has_record(self, rows: Positions) -> Flags:
        return rows < self._workspace.record.table.rows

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
            replacing(self._folder / name, private=True) as file,
            pa.ipc.new_stream(pa.PythonFile(file, "w"), table.schema) as writer,
        ):
            writer.write_table(table)

    def ids(self, rows: Positions | None = None) -> pa.Array:
        with pa.OSFile(str(self._workspace.checked(_IDS))) as file:
            parts = pa.ipc.open_stream(file).read_all()["id"]
        ids = parts.chunk(0) if parts.num_chunks == 1 else parts.combine_chunks()
        return ids if rows is None else ids.take(pa.array(rows, mask=rows >= len(ids)))

    def match_fields(self) -> dict[str, Texts]:
        if not self._workspace.checked(_FIELDS).exists():
            raise InputError("People were erased from this party's copy. A new study is needed.")
        with pa.OSFile(str(self._folder / _FIELDS)) as file:
            fields = pa.ipc.open_stream(file).read_all()
        return {name: Texts.of(fields[name]) for name in fields.column_names}

    def cells(self, rows: Positions, names: Iterable[str] | None = None) -> Table:
        stored = TableFile(self._workspace.checked(_TABLE))
        return with_no_record(
            lambda own: stored.read(own, names), rows, self._workspace.record.table.rows
        )

    def dataset(self, rows: Positions, only: Container[str] | None = None) -> Dataset:
        """These rows of the copy, without their IDs. `only` limits the features that are read."""
        copy, names = self._workspace.record.table, None
        if only is not None:
            stored = TableFile(self._workspace.checked(_TABLE)).columns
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
            has_record=self.has_record(rows) if self._workspace.record.is_optional else None,
        )

    def offered(self, rows: Positions, needed: Iterable[str] | None = None) -> Dataset:
        """The copy under the present options.

        `needed` are features for a release. Others may be left unread, and the withheld stay out.
        """
        options, only = self._workspace.record.options, None
        if needed is not None and not options.keep:
            # A sensitive column is protected even where it stays at home.
            only = {*needed, *select_columns(self.dataset(rows[:1]), options).protected}
        dataset = select_columns(self.dataset(rows, only), options)
        if needed is None or not (withheld := self._workspace.record.withheld):
            return dataset
        return dataset.releasing_only(name for name in dataset.features if name not in withheld)

    def released_original(self, rows: Positions) -> Dataset:
        """These rows of the columns that left, as they were before sanitizing."""
        sent = self._workspace.record.release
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
        if bands := self._workspace.record.label_bands:
            return bands.banded(label)
        return pooled_but(label, kept) if (kept := self._workspace.record.kept_classes) else label

    def store_matched(self, rows: Positions) -> None:
        """The label is cut or pooled on these people, who are the same at each of its holders."""
        self.store_rows("matched", rows)
        if (label := self.label_as_read()) is None:
            return
        own, least = (
            label.take(rows[self.has_record(rows)]),
            self._workspace.record.least_class(len(rows)),
        )
        if self._workspace.record.label_bands:
            self._workspace.update(label_bands=LabelBands.of(own, self._workspace.record.config))
            refuse_small_classes(self._as_it_leaves(own), least)
        elif (kept := classes_to_keep(own, least)) != self._workspace.record.kept_classes:
            self._workspace.update(kept_classes=kept)

    def label_as_read(self) -> Categories | None:
        name = self._workspace.record.table.label_name
        if name is None:
            return None
        return TableFile(self._workspace.checked(_TABLE)).read(None, [name]).categories[name]

    def rows(self, which: RowList) -> Positions:
        """Rows of the copy, in token order: all of them, or those that every party holds."""
        return np.asarray(
            np.load(self._workspace.checked(f"{which}.npy"), allow_pickle=False), np.intp
        )

    def has_rows(self, which: RowList) -> bool:
        return (self._folder / f"{which}.npy").exists()

    def store_rows(self, which: RowList, rows: Positions) -> None:
        with replacing(self._folder / f"{which}.npy", private=True) as file:
            np.save(file, rows.astype(np.int32), allow_pickle=False)
