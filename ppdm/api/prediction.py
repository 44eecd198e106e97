"""Score a plain table with a saved tree."""

from collections import defaultdict
from collections.abc import Collection
from pathlib import Path

import numpy as np

from ppdm.common.basics import limits, progress
from ppdm.common.basics.documents import parse_document
from ppdm.common.basics.errors import InputError
from ppdm.common.basics.names import find_column, match_column, quoted
from ppdm.common.data.frames import predictions_frame, write_csv
from ppdm.common.data.table import MISSING, Categories, Column, Numbers, Table
from ppdm.common.model.options import ColumnRoles, ReaderOptions
from ppdm.common.model.tree import Feature, Tree
from ppdm.readers import column_names, load_dataset

_CONTENTS = {"number": "numbers", "date": "dates", "category": "text"}


def predict_file(
    model: Path, file: Path, out: Path, *, reader: ReaderOptions, id: str | None = None
) -> int:
    """Write each row's ID, class and probabilities to `out`, and give the number of rows.

    Without `id`, a column named "id" that the tree does not use is taken for one.
    """
    tree = _load(model)
    _require_real_units(tree, model)
    if out.exists() and any(path.exists() and out.samefile(path) for path in (model, file)):
        raise InputError(f"Writing to {out} would replace an input. Choose another --out.")
    names = column_names(file, reader)
    sources = _sources(tree, names, file)
    id_name = _id_column(id, names, sources.values())
    categorical = tuple(sources[f.name] for f in tree.features if f.kind == "category")
    roles = ColumnRoles(id=id_name, keep=tuple(sources.values()), categorical=categorical)
    dataset = load_dataset(file, roles, reader)
    columns = {
        feature.name: _as_trained(feature, sources[feature.name], dataset.features)
        for feature in tree.features
    }
    leaves = tree.leaf_of(Table(columns, dataset.rows))
    by_node = predictions_frame(
        tree.algorithm, tree.classes, tree.node_probabilities(), tree.class_weights
    )
    frame = by_node.iloc[leaves].reset_index(drop=True)
    if id_name is not None and dataset.ids is not None:
        frame.insert(0, id_name, dataset.ids.to_pandas(), allow_duplicates=True)
    write_csv(frame, out)
    return dataset.rows


def _load(model: Path) -> Tree:
    try:
        with model.open("rb") as file:
            data = file.read(limits.MAX_DOCUMENT_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read {model}: {error.strerror}. Check the path.") from None
    if len(data) > limits.MAX_DOCUMENT_BYTES:
        raise InputError(f"{model} is too large to be a model. Give a study's model-NAME.json.")
    try:
        tree = parse_document(Tree, data.removeprefix(b"\xef\xbb\xbf"), str(model))
    except InputError as error:
        raise InputError(f"{error} A model is a study's model-NAME.json.") from None
    if len({feature.name for feature in tree.features}) < len(tree.features):
        raise InputError(f"{model} is not valid: it lists a column twice.")
    return tree


def _require_real_units(tree: Tree, model: Path) -> None:
    lacking = [feature for feature in tree.features if feature.units != "real"]
    if not lacking:
        return
    parties = sorted({feature.party for feature in lacking if feature.party})
    raise InputError(
        f"{model} cannot score a plain table, as it lacks the real units of "
        f"{quoted([feature.name for feature in lacking])}: "
        f"{quoted(parties) or 'their holder'} did not share units (--share-units), or used a "
        "method that blends columns. Score new people in a study with model_from, or train again "
        "with units shared."
    )


def _sources(tree: Tree, names: Collection[str], file: Path) -> dict[str, str]:
    """The file's column for each feature: `party.column` if it is there, or else `column`."""
    sources = {f.name: found for f in tree.features if (found := find_column(f.name, names))}
    spare = [name for name in names if name not in sources.values()]
    for feature in tree.features:
        if feature.name not in sources and (found := find_column(feature.column, spare)):
            sources[feature.name] = found
    if absent := [feature.name for feature in tree.features if feature.name not in sources]:
        raise InputError(
            f"{file} lacks columns that the tree needs: {quoted(absent)}. Add them, each named "
            "with or without its party."
        )
    claims = defaultdict(list)
    for feature_name, source in sources.items():
        claims[source].append(feature_name)
    for source, claimants in claims.items():
        if len(claimants) > 1:
            raise InputError(
                f"Column {source!r} of {file} could be any of {quoted(claimants)}. "
                "Give each its own column, under those names."
            )
    return sources


def _id_column(wanted: str | None, names: Collection[str], used: Collection[str]) -> str | None:
    if wanted is None:
        return next((name for name in names if name.casefold() == "id" and name not in used), None)
    name = match_column(wanted, names)
    if name in used:
        raise InputError(f"The tree splits on {name!r}, so it is no ID. Give another --id.")
    return name


def _as_trained(feature: Feature, source: str, table: Table) -> Column:
    column = table[source]
    if column.missing.all():
        progress.warn(f"Column {source!r} is empty, so every row takes the branch for a gap.")
        if feature.kind == "category":
            return Categories(np.full(table.rows, MISSING, np.int32), ())
        return Numbers(np.full(table.rows, np.nan))
    if column.kind != feature.kind:
        remedy = "--date-format" if feature.kind == "date" else "--decimal"
        raise InputError(
            f"Column {source!r} holds {_CONTENTS[column.kind]}, and the tree needs "
            f"{_CONTENTS[feature.kind]}. Mend its cells, or give {remedy} or --missing."
        )
    named = {name for names in feature.categories for name in names}
    if isinstance(column, Categories) and named and named.isdisjoint(column.names):
        progress.warn(
            f"Column {source!r} has none of the categories that the tree names, so its rows all "
            "count as others. Check their spelling against the rules."
        )
    return column
