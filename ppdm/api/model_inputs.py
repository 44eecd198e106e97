"""Find a tree's columns in a plain table, and read them as the tree was trained."""

from collections import defaultdict
from collections.abc import Collection, Mapping

import pandas as pd

from ppdm.common.basics import progress
from ppdm.common.basics.errors import InputError
from ppdm.common.basics.locations import Location
from ppdm.common.basics.names import find_column, quoted
from ppdm.common.data.dataset import Dataset
from ppdm.common.data.table import Categories, Column, Table
from ppdm.common.model.options import ColumnRoles, ReaderOptions
from ppdm.common.model.tree import Feature, Tree
from ppdm.readers.as_trained import as_trained, load_with_categories


def sources_of(tree: Tree, names: Collection[str], file: str) -> dict[str, str]:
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


def read_inputs(
    tree: Tree,
    origin: Location | pd.DataFrame,
    sources: Mapping[str, str],
    reader: ReaderOptions,
    id_name: str | None = None,
) -> tuple[Table, Dataset]:
    """The table that the tree reads, and what it was made from."""
    categorical = tuple(sources[f.name] for f in tree.features if f.kind == "category")
    roles = ColumnRoles(id=id_name, keep=tuple(sources.values()), categorical=categorical)
    known = {sources[f.name]: _named(f) for f in tree.features}
    dataset = load_with_categories(origin, roles, reader, known)
    columns = {f.name: _column(f, sources[f.name], dataset.features) for f in tree.features}
    return Table(columns, dataset.rows), dataset


def _named(feature: Feature) -> set[str]:
    return {name for names in feature.categories for name in names}


def _column(feature: Feature, source: str, table: Table) -> Column:
    named = _named(feature)
    column = as_trained(source, table[source], feature.kind, named)
    if isinstance(column, Categories) and column.names and named and named.isdisjoint(column.names):
        progress.warn(
            f"Column {source!r} has none of the categories that the tree names, so its rows all "
            "count as others. Check their spelling against the rules."
        )
    return column
