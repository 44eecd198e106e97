"""CART's pruning (Breiman and others, "Classification and Regression Trees", chapter 3).

The cost of a tree is its leaves' Gini impurity plus `ccp_alpha` for each leaf. Gini impurity is the
squared error of the class shares, so a split that only sharpens a rare outcome's odds has value,
which it would not have by the error rate.
"""

import numpy as np

from ppdm.common.data.table import Flags, Floats, Positions
from ppdm.mining.trees.entries import TrainingRows
from ppdm.mining.trees.fitted import NUMBER, GrownTree
from ppdm.mining.trees.grower import grow
from ppdm.mining.trees.growth import TIE, Growth, chance_gain, gini, subset_chance_gain

MAX_ROWS_VALIDATED = 5_000
_FOLDS = 5
_MULTIPLES_TRIED = np.geomspace(4, 22, 11)
"""In units of what one split gains by chance. The best of a node's many gains about ten."""
_MULTIPLE_BEFORE_CORRECTION = 4.0
_RARE_SHARE = 0.1
_LEAVES_TO_RANK = 6
_MIN_MULTIPLE_TO_RANK = 3.0


def prune(tree: GrownTree, ccp_alpha: float) -> GrownTree:
    """The smallest subtree of least cost, as Breiman defines it."""
    return tree.cut_at(_best_as_leaf(tree, np.array([ccp_alpha]), np.zeros(len(tree.nodes)))[:, 0])


def weak_nodes(tree: GrownTree, sample: TrainingRows, multiple: float, copies: int = 1) -> Flags:
    """The nodes that are best as leaves, if a leaf costs this multiple of a split's chance gain.

    A rare outcome is judged by its ranking. Squared error sees little in that, and would often
    leave one leaf, so there the cost falls until a few are left.
    """
    multiples, totals = np.array([multiple]), tree.counts[0]
    if totals.max() >= (1 - _RARE_SHARE) * totals.sum() and multiple > _MIN_MULTIPLE_TO_RANK:
        multiples = np.geomspace(multiple, _MIN_MULTIPLE_TO_RANK, 8)
    *stricter, mildest = _best_as_leaf(
        tree, multiples * _chance_gain(tree, sample), copies * _split_costs(tree, sample)
    ).T
    enough = (weak for weak in stricter if tree.cut_at(weak).is_leaf.sum() >= _LEAVES_TO_RANK)
    return np.asarray(next(enough, mildest))


def schwarz_multiple(rows: int) -> float:
    """Schwarz's penalty, raised to where cross-validation settles on large tables."""
    return 1.2 * float(np.log(rows))


def validated_multiple(tree: GrownTree, sample: TrainingRows, growth: Growth) -> float:
    """The multiple for `weak_nodes` that suits a full tree of this sample."""
    if len(tree.nodes) == 1 or sample.rows > MAX_ROWS_VALIDATED:
        return schwarz_multiple(sample.rows)
    ccp_alphas = _chance_gain(tree, sample) * _MULTIPLES_TRIED
    folds = np.empty(sample.rows, np.intp)
    folds[np.argsort(sample.labels, kind="stable")] = np.arange(sample.rows) % _FOLDS
    losses = sum(
        _losses(grow(sample.take(folds != fold), growth), sample.take(folds == fold), ccp_alphas)
        for fold in range(min(_FOLDS, sample.rows))
    )
    return float(_MULTIPLES_TRIED[np.argmin(losses)])


def sampled_multiple(tree: GrownTree, sample: TrainingRows, copies: int) -> float:
    """The multiple for a tree of posterior samples, which the true counts will prune again.

    Copies of a person that share a leaf are no new evidence, so it rises by Kish's design effect.
    """
    leaves = _leaves_of(tree, sample).reshape(copies, -1)
    together = np.mean(leaves[1:] == leaves[:-1]) if copies > 1 else 0.0
    return _MULTIPLE_BEFORE_CORRECTION * (1 + (copies - 1) * float(together))


def _leaves_of(tree: GrownTree, rows: TrainingRows) -> Positions:
    numbers = np.arange(len(tree.nodes), dtype=float)[:, None]
    return tree.at_leaves(rows.features, numbers)[:, 0].astype(np.intp)


def _split_costs(tree: GrownTree, sample: TrainingRows) -> Floats:
    """Two subsets of many categories fit much noise for one more leaf, and must pay for that."""
    nodes = tree.nodes
    groups = np.where((nodes["width"] == 2) & (nodes["codes"] != NUMBER), nodes["choices"], 0)
    return subset_chance_gain(groups, tree.counts, sample.class_weights)


def _chance_gain(tree: GrownTree, sample: TrainingRows) -> float:
    """What one split at random gains in the leaves. Mixed leaves count most, as noise is there."""
    counts = tree.counts[tree.is_leaf]
    gains = chance_gain(counts, sample.class_weights)
    return float(np.average(gains, weights=np.maximum(gini(counts), TIE)))


def _best_as_leaf(tree: GrownTree, ccp_alphas: Floats, split_costs: Floats) -> Flags:
    """By node and alpha: whether no subtree costs less than a leaf would."""
    costs = gini(tree.counts)[:, None] + ccp_alphas
    as_leaf, slack = np.ones(costs.shape, bool), TIE * tree.counts.sum(axis=1, keepdims=True)
    for internal in tree.internal_nodes_upward():
        below = tree.over_children(internal, costs) + split_costs[internal, None]
        as_leaf[internal] = costs[internal] <= below + slack[internal]
        costs[internal] = np.minimum(costs[internal], below)
    return as_leaf


def _losses(tree: GrownTree, unseen: TrainingRows, ccp_alphas: Floats) -> Floats:
    """The squared error on rows that the tree did not learn from, when pruned at each alpha."""
    arrived = np.zeros_like(tree.counts)
    np.add.at(arrived, (_leaves_of(tree, unseen), unseen.labels), unseen.weights())
    upward, shares = tree.internal_nodes_upward(), tree.shares()
    for internal in upward:
        arrived[internal] = tree.over_children(internal, arrived)
    own = (arrived * (1 - 2 * shares + (shares**2).sum(axis=1, keepdims=True))).sum(axis=1)
    losses = np.repeat(own[:, None], len(ccp_alphas), axis=1)
    as_leaf = _best_as_leaf(tree, ccp_alphas, _split_costs(tree, unseen))
    for internal in upward:
        losses[internal] = np.where(
            as_leaf[internal], losses[internal], tree.over_children(internal, losses)
        )
    return np.asarray(losses[0])
