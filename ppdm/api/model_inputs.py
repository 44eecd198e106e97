"""Find a model's columns in a plain table, and read them as the model was trained."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from itertools import chain

import numpy as np
import pandas as pd

from ppdm.api.model_file import Saved, features_of
from ppdm.common.basics.errors import InputError
from ppdm.common.basics.locations import Location
from ppdm.common.basics.names import find_column, quoted
from ppdm.common.data.dataset import Dataset
from ppdm.common.data.table import Table
from ppdm.common.model.options import ColumnRoles, ReaderOptions
from ppdm.common.model.tree import Split, Tree
from ppdm.readers.as_trained import Trained, as_trained, load_with_categories
from ppdm.readers.trained_bands import trained_as


def sources_of(model: Saved, names: Collection[str], file: str) -> dict[str, str]:
    """The file's column for each feature: `party.column` if it is there, or else `column`."""
    features = features_of(model)
    sources = {f.name: found for f in features if (found := find_column(f.name, names))}
    spare = [name for name in names if name not in sources.values()]
    for feature in features:
        if feature.name not in sources and (found := find_column(feature.column, spare)):
            sources[feature.name] = found
    if absent := [feature.name for feature in features if feature.name not in sources]:
        raise InputError(
            f"{file} lacks columns that the model needs: {quoted(absent)}. Add them, each named "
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
    model: Saved,
    origin: Location | pd.DataFrame,
    sources: Mapping[str, str],
    reader: ReaderOptions,
    id_name: str | None = None,
) -> tuple[Table, Dataset]:
    """The table that the model reads, and what it was made from."""
    categorical = tuple(sources[f.name] for f in features_of(model) if f.kind == "category")
    roles = ColumnRoles(id=id_name, keep=tuple(sources.values()), categorical=categorical)
    trained = trained_columns(model)
    known = {sources[name]: each.known for name, each in trained.items()}
    dataset = load_with_categories(origin, roles, reader, known)
    columns = {
        name: as_trained(sources[name], dataset.features[sources[name]], *each)
        for name, each in trained.items()
    }
    return Table(columns, dataset.rows), dataset


def trained_columns(tree: Saved) -> dict[str, Trained]:
    """By each feature's name. Where a model does not say what a column held, its splits hint."""
    if not isinstance(tree, Tree):
        return {name: trained_as(bands) for name, bands in tree.columns.items()}
    trained = {}
    for place, feature in enumerate(tree.features):
        splits = [n.split for n in tree.nodes if n.split and n.split.feature == place]
        known = {*chain(*feature.categories, feature.other_categories or ())}
        share = None if feature.other_categories is not None else _named_share(tree, place)
        scale = feature.scale or _scale_around(splits) if feature.kind == "number" else None
        trained[feature.name] = Trained(feature.kind, sorted(known), scale, share)
    return trained


def _named_share(tree: Tree, place: int) -> float:
    """The share of training rows that some split on the feature sent on by their name."""
    named = [0] * len(tree.nodes)
    for index, node in reversed(list(enumerate(tree.nodes))):
        if split := node.split:
            feature = tree.features[split.feature]
            is_own = split.feature == place and feature.kind == "category"
            for branch, child in enumerate(split.children):
                codes = split.groups[branch] if is_own else ()
                is_shared = branch == split.other or (feature.has_gaps and branch == split.missing)
                by_name = codes and feature.pooled not in codes and not is_shared
                named[index] += tree.nodes[child].people if by_name else named[child]
    return 1.0 if named[0] >= tree.nodes[0].people else named[0] / tree.nodes[0].people


def _scale_around(splits: list[Split]) -> tuple[float, float] | None:
    """Where one in 200 would lie, were there an exponential tail beyond the outermost cuts."""
    cuts = sorted((s.threshold, s.percentile / 100) for s in splits if s.threshold and s.percentile)
    if not cuts or cuts[0][0] < 0:
        return None
    (first, below_first), (last, below_last) = cuts[0], cuts[-1]
    low, high = np.log(np.clip([below_first, 1 - below_last], 0.07, 0.999)) / np.log(1 / 200)
    return float(first * low), float(last / high)
