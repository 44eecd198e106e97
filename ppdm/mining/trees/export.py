"""Turn a fitted tree into the document that is saved, sent and read as rules."""

from collections.abc import Mapping, Sequence

import numpy as np

from ppdm.common.data.table import Categories, Codes, Floats
from ppdm.common.model.tree import Feature, Node, Split, Tree
from ppdm.mining.trees.entries import TrainingRows
from ppdm.mining.trees.fitted import BY_CODE, NUMBER, GrownTree
from ppdm.mining.trees.growth import Record


def describe_columns(sample: TrainingRows) -> list[Feature]:
    """Every column, with all of its categories."""
    return [
        Feature(
            column=name,
            kind=column.kind,
            categories=tuple(zip(column.names)) if isinstance(column, Categories) else (),
            has_gaps=bool(has_missing),
        )
        for (name, column), has_missing in zip(
            sample.features.items(), sample.has_missing, strict=True
        )
    ]


def only_listed(tree: GrownTree, features: Sequence[Feature]) -> tuple[GrownTree, list[Feature]]:
    """The same tree and columns, without the categories that no split names."""
    listing, trimmed = tree.listing.copy(), list(features)
    internal = tree.nodes[~tree.is_leaf & (tree.nodes["codes"] >= 0)]
    for column in np.unique(internal["column"]):
        spans = internal[internal["column"] == column][["first_code", "codes"]].tolist()
        lines = np.concatenate([np.arange(first, first + count) for first, count in spans])
        codes, listing[lines, 0] = np.unique(listing[lines, 0], return_inverse=True)
        names = tuple(features[column].categories[code] for code in codes)
        trimmed[column] = features[column].replace(categories=names)
    return tree._replace(listing=listing), trimmed


def export(
    tree: GrownTree,
    algorithm: str,
    features: Sequence[Feature],
    classes: Sequence[str],
    percentiles: Mapping[tuple[int, float], float] | None = None,
) -> Tree:
    used = {int(column): place for place, column in enumerate(tree.columns)}
    # An empty branch predicts as its parent does.
    weights: Floats = np.where(tree.counts.any(axis=1, keepdims=True), tree.counts, tree.shares())
    nodes = [
        Node(
            people=node["rows"],
            weights=line,
            split=_split(tree, node, used[node["column"]], percentiles or {})
            if node["width"]
            else None,
        )
        for node, line in zip(tree.nodes, weights.tolist(), strict=True)
    ]
    # Not validated here: an estimator's tree may have more classes than a study's.
    return Tree.model_construct(
        algorithm=algorithm,
        classes=tuple(classes),
        features=tuple(features[column] for column in used),
        nodes=tuple(nodes),
    )


def _split(
    tree: GrownTree, node: Record, feature: int, percentiles: Mapping[tuple[int, float], float]
) -> Split:
    children = tuple(range(node["first_child"], node["first_child"] + node["width"]))
    # A document has no shared rows, so they are shown with the first branch.
    split = Split(
        feature=feature,
        children=children,
        missing=max(node["missing"], 0),
        other=max(node["other"], 0),
    )
    threshold = float(node["threshold"])
    if node["codes"] != NUMBER:
        return split.replace(groups=_groups(node, tree.listing))
    if threshold == np.inf:
        return split.replace(on_gap=True)
    percentile = percentiles.get((int(node["column"]), threshold))
    return split.replace(threshold=threshold, percentile=percentile)


def _groups(node: Record, listing: Codes) -> tuple[tuple[int, ...], ...]:
    if node["codes"] == BY_CODE:
        return tuple(zip(range(node["width"])))
    groups: list[list[int]] = [[] for _ in range(node["width"])]
    for code, branch in listing[node["first_code"] :][: node["codes"]].tolist():
        groups[branch].append(code)
    return tuple(map(tuple, groups))
