"""From the files that a user names to the tables that are compared."""

from __future__ import annotations

import hashlib
import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ppdm.api.vertical_split import split_vertically
from ppdm.common.basics import progress
from ppdm.common.basics.errors import InputError
from ppdm.common.basics.locations import Location
from ppdm.common.basics.names import find_column, match_column, quoted, unknown
from ppdm.common.data.dataset import Dataset
from ppdm.common.data.table import MISSING, Categories, Column, Numbers, Positions
from ppdm.common.model.options import ColumnRoles, ReaderOptions
from ppdm.compare.grid import Grid, Preparation, RowLimit, Variant
from ppdm.measures.anonymity.classes import equivalence_classes
from ppdm.measures.disclosure.identifiers import find_identifiers
from ppdm.mining.labels import check_label
from ppdm.readers import column_names, load_dataset

_AUTO_ROWS = (500, 5_000)
_AUTO_CELLS = 100_000
_REHEARSAL_CELLS = 2_000_000
_MIN_TO_JUDGE = 20
_PACKED = (".gz", ".bz2", ".xz", ".zst", ".zip")


@dataclass(frozen=True, eq=False)
class PartitionedSample:
    """All that a worker gets of a file: labelled rows in random order, and no ID."""

    data: Dataset
    shares: dict[str, tuple[str, ...]]
    """Each party's columns."""

    @property
    def label(self) -> Categories:
        assert self.data.label is not None
        return self.data.label

    def parties(self) -> list[Dataset]:
        features = self.data.features
        return [self.data.with_features(features.select(own)) for own in self.shares.values()]

    def take(self, rows: Positions) -> PartitionedSample:
        return PartitionedSample(self.data.take(rows), self.shares)

    def digest(self) -> str:
        roles = [self.data.label_name, self.data.sensitive, self.shares]
        digest = hashlib.sha256(json.dumps(roles).encode())
        for name, column in self.data.labelled().items():
            names = column.names if isinstance(column, Categories) else ()
            digest.update(json.dumps([name, column.kind, len(column), names]).encode())
            cells = column.codes if isinstance(column, Categories) else column.values
            digest.update(cells.tobytes())
        return digest.hexdigest()


@dataclass(frozen=True, eq=False)
class PreparedDataset:
    name: str
    variants: tuple[Variant, ...]
    file_rows: int
    sample: PartitionedSample
    rehearsal: PartitionedSample
    """The table as `submit` would take it, unlabelled rows too, or a large sample of it."""
    roles: ColumnRoles
    """What a party must pass to release these same columns."""
    notes: tuple[str, ...]


def load_datasets(
    files: Sequence[Location],
    label: str | None,
    grid: Grid,
    variants: Sequence[Variant],
    reader: ReaderOptions,
) -> list[PreparedDataset]:
    _check_names(files, {*grid.datasets, *(name for v in variants for name in v.only_on)})
    stems, datasets = Counter(map(_stem, files)), []
    for path in files:
        stem = _stem(path)
        name = stem if stems[stem] == 1 else str(path)
        preparation = grid.datasets.get(stem, Preparation())
        preparation = preparation.replace(label=preparation.label or label)
        progress.step(f"Reading {path}")
        try:
            own = tuple(variant for variant in variants if variant.runs_on(stem))
            datasets.append(_prepare(name, path, preparation, grid, own, reader))
        except InputError as error:
            message = str(error)
            raise InputError(message if path.name in message else f"{path}: {message}") from None
    return datasets


def even_steps(label: Categories, most: int) -> Positions:
    """At most this many rows, with each class in its share. The rows must be in random order."""
    if len(label) <= most:
        return np.arange(len(label))
    by_class = np.argsort(label.codes, kind="stable")
    return np.sort(by_class[(2 * np.arange(most) + 1) * len(label) // (2 * most)])


def _stem(location: Location) -> str:
    path = Path(location.name)
    return Path(path.stem).stem if path.suffix.lower() in _PACKED else path.stem


def _check_names(files: Sequence[Location], named_in_grid: set[str]) -> None:
    if not files:
        raise InputError("Name at least one file to compare the methods on.")
    resolved = (file.resolve() if isinstance(file, Path) else file for file in files)
    path, times = Counter(resolved).most_common(1)[0]
    if times > 1:
        raise InputError(f"{path} is named twice, and would count as two datasets. Name it once.")
    stems = set(map(_stem, files))
    if absent := sorted(named_in_grid - stems):
        # A grid may be run on some of its files. With another file beside them, suspect a typo.
        if others := sorted(stems - named_in_grid):
            raise InputError(
                f"The grid names a dataset by its file's name, less the extension. "
                f"{unknown('dataset', absent[0], others)}"
            )
        progress.note(f"The grid also names {quoted(absent)}, for which no file was given.")


def _prepare(
    name: str,
    path: Location,
    wanted: Preparation,
    grid: Grid,
    variants: tuple[Variant, ...],
    reader: ReaderOptions,
) -> PreparedDataset:
    data = _labelled_data(path, wanted, reader)
    identifiers = _identifiers(data, wanted.keep)
    features = data.features.select(n for n in data.features if n not in identifiers)
    if not features:
        raise InputError("No column is left to learn from, beside the label and identifiers.")
    data = data.with_features(features)
    whole = PartitionedSample(data, _shares(data, grid.parties))

    order = np.random.default_rng(grid.seed).permutation(data.rows)
    labelled = order[~whole.label.missing[order]]
    if len(labelled) < 2 * grid.folds:
        raise InputError(
            f"{len(labelled)} rows with a label are too few for {grid.folds} folds. "
            "Use more rows, or lower folds in the grid."
        )
    most = _row_limit(wanted.max_rows or grid.max_rows, data)
    if most < 2 * grid.folds:
        raise InputError(f"max_rows is too small for {grid.folds} folds. Raise it, or lower folds.")
    sample = _compacted(whole.take(labelled[even_steps(whole.label.take(labelled), most)]))
    check_label(data.label_name or "", sample.label)
    notes = [f"Left out {column!r}, which {reason}." for column, reason in identifiers.items()]
    roles = wanted.model_dump(include={"keep", "drop", "categorical", "sensitive"})
    return PreparedDataset(
        name=name,
        variants=variants,
        file_rows=data.rows,
        sample=sample,
        rehearsal=whole.take(order[: max(most, _REHEARSAL_CELLS // len(features))]),
        roles=ColumnRoles(**{**roles, "drop": (*wanted.drop, *identifiers)}),
        notes=(*notes, *_row_notes(data.rows, len(labelled), sample, grid.folds)),
    )


def _labelled_data(path: Location, wanted: Preparation, reader: ReaderOptions) -> Dataset:
    columns = column_names(path, reader)
    name = match_column(wanted.label, columns) if wanted.label else columns[-1]
    if any(find_column(dropped, columns) == name for dropped in wanted.drop):
        raise InputError(f"{name!r} is the label, so it cannot be dropped. Name another label.")
    roles = ColumnRoles(**wanted.model_dump(include=set(ColumnRoles.model_fields)))
    if wanted.label_cuts:
        keep = (*wanted.keep, name) if wanted.keep else ()
        data = load_dataset(path, roles.replace(label=None, keep=keep), reader)
        label = _cut(name, data.features[name], sorted(set(wanted.label_cuts)))
        features = data.features.select(n for n in data.features if n != name)
        return Dataset(features, name, label, data.sensitive)
    data = load_dataset(path, roles.replace(label=name), reader)
    assert data.label is not None
    try:
        check_label(name, data.label)
    except InputError as error:
        guess = "" if wanted.label else "The label is the last column, unless --label names one. "
        raise InputError(
            f"{error} {guess}A grid's label_cuts turns numbers into classes."
        ) from None
    return Dataset(data.features, name, data.label, data.sensitive)


def _cut(name: str, column: Column, cuts: list[float]) -> Categories:
    if not isinstance(column, Numbers):
        raise InputError(f"label_cuts needs numbers, and the label {name!r} holds categories.")
    names = (*(f"up to {cut!r}" for cut in cuts), f"over {cuts[-1]!r}")
    codes = np.where(column.missing, MISSING, np.searchsorted(cuts, column.values))
    return Categories(codes.astype(np.int32), names)


def _identifiers(data: Dataset, kept: Sequence[str]) -> dict[str, str]:
    """What a client would refuse to release, and serial numbers, which it would take as the ID."""
    asked_for = {find_column(name, data.features) for name in kept}
    found = find_identifiers(data, skip=asked_for)
    for name, column in data.features.numbers.items():
        if name not in asked_for and _is_serial(name, column):
            found[name] = "looks like an ID or a row number"
    return found


def _is_serial(name: str, column: Numbers) -> bool:
    values = column.values
    if column.is_date or len(values) < _MIN_TO_JUDGE or np.any(values != np.floor(values)):
        return False
    packed = np.ptp(values) < 1.1 * len(values)
    headed = name.casefold() == "id" or name.endswith(("ID", "Id", "_id", " id", "-id", ".id"))
    return bool(packed or headed) and len(np.unique(values)) == len(values)


def _shares(data: Dataset, parties: int) -> dict[str, tuple[str, ...]]:
    if parties == 1:
        return {"party1": tuple(data.features)}
    if parties > len(data.features):
        raise InputError(
            f"{len(data.features)} columns are too few for {parties} parties. "
            "Lower parties in the grid."
        )
    return {party: tuple(own.features) for party, own in split_vertically(data, parties).items()}


def _row_limit(limit: RowLimit, data: Dataset) -> int:
    if limit == "auto":
        return int(np.clip(_AUTO_CELLS // len(data.features), *_AUTO_ROWS))
    return max(data.rows, 1) if limit == "all" else limit


def _compacted(sample: PartitionedSample) -> PartitionedSample:
    """Without the category names of rows that are not in it."""
    features = sample.data.features
    features = features.updated({name: own.compact() for name, own in features.categories.items()})
    data = replace(sample.data, features=features, label=sample.label.compact())
    return PartitionedSample(data, sample.shares)


def _row_notes(in_file: int, labelled: int, sample: PartitionedSample, folds: int) -> list[str]:
    rows, notes = sample.data.rows, []
    if labelled < in_file:
        notes.append(f"Rows with no label are left out: {in_file - labelled:,}.")
    if rows < labelled:
        notes.append(
            f"The figures are for a sample of {rows:,} of {labelled:,} rows; the grid's max_rows "
            "sets this. The whole table would usually need less protection, and lose less."
        )
    if rare := int(np.count_nonzero(sample.label.counts() < folds)):
        notes.append(f"Classes with fewer rows than there are folds: {rare}.")
    repeats = 1 - (equivalence_classes(sample.data.labelled()).max() + 1) / rows
    if repeats > 0.25:
        notes.append(
            f"{repeats:.0%} of the rows repeat another. If they are copies of one record, a model "
            "is tested on rows that it has seen, and scores too high."
        )
    return notes
