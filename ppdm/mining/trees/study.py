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
    copies: int | None = None,
) -> Tree:
    """Grow and prune on training rows, of which there is at least one and none without a label.

    With `copies`, the rows are so many posterior samples of each person, copy after copy.
    """
    sample = TrainingRows(features, label.codes, np.asarray(class_weights, np.float64))
    growth = Growth(_ALGORITHMS[algorithm], int(min_leaf), allows_for_chance=algorithm != "id3")
    growth = growth._replace(copies=int(copies or 1))
    tree = grow(sample, growth)
    if copies:
        multiple = cost_complexity.sampled_multiple(tree, sample, copies)
        tree = tree.cut_at(cost_complexity.weak_nodes(tree, sample, multiple, copies))
    elif algorithm == "cart":
        multiple = cost_complexity.validated_multiple(tree, sample, growth)
        tree = tree.cut_at(cost_complexity.weak_nodes(tree, sample, multiple))
    # Before C4.5 raises subtrees, as that brings other rows to their thresholds.
    percentiles = centre_between_cells(tree, sample)
    if algorithm == "c45" and not copies:
        # By errors alone, a rare outcome would end as one leaf that ranks nobody.
        multiple = cost_complexity.schwarz_multiple(sample.rows)
        spared = ~cost_complexity.weak_nodes(tree, sample, multiple)
        tree = pessimistic.prune(tree, sample, _CONFIDENCE, spared=spared)
    tree, columns = only_listed(tree, describe_columns(sample))
    return export(tree, algorithm, columns, label.names, percentiles)
