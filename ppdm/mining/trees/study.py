"""A study's trees: each person meets one rule, and each rule rests on `min_leaf` people."""

from typing import Literal

import numpy as np

from ppdm.common.data.table import Categories, Floats, Table
from ppdm.common.model.tree import Tree
from ppdm.mining.trees import cost_complexity, pessimistic
from ppdm.mining.trees.entries import TrainingRows
from ppdm.mining.trees.export import describe_columns, export, only_listed
from ppdm.mining.trees.grower import grow
from ppdm.mining.trees.growth import C45, CART, ID3, Growth
from ppdm.mining.trees.thresholds import centre_between_cells

_ALGORITHMS = {"cart": CART, "c45": C45, "id3": ID3}
_CONFIDENCE = 0.25


def grow_study_tree(
    algorithm: Literal["cart", "c45", "id3"],
    features: Table,
    label: Categories,
    *,
    min_leaf: int,
    class_weights: Floats,
) -> Tree:
    """Grow and prune on training rows, of which there is at least one and none without a label."""
    sample = TrainingRows(features, label.codes, np.asarray(class_weights, np.float64))
    growth = Growth(_ALGORITHMS[algorithm], min_rows=int(min_leaf), wary=algorithm == "cart")
    tree = grow(sample, growth)
    if algorithm == "cart":
        tree = cost_complexity.prune(tree, cost_complexity.choose_price(tree, sample, growth))
    elif algorithm == "c45":
        tree = pessimistic.collapse(tree)
    # Before C4.5 raises subtrees, as that brings other rows to their thresholds.
    percentiles = centre_between_cells(tree, sample)
    if algorithm == "c45":
        tree = pessimistic.prune(tree, sample, _CONFIDENCE)
    tree, columns = only_listed(tree, describe_columns(sample))
    return export(tree, algorithm, columns, label.names, percentiles)
