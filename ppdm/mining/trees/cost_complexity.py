"""CART's pruning (Breiman and others, "Classification and Regression Trees", chapter 3).

The cost of a tree is its leaves' Gini impurity plus a price for each leaf. Gini impurity is the
squared error of the class shares, so a split that only sharpens a rare outcome's odds has value,
which it would not have by the error rate.
"""

import numpy as np

from ppdm.common.data.table import Flags, Floats
from ppdm.mining.trees.entries import TrainingRows
from ppdm.mining.trees.fitted import GrownTree
from ppdm.mining.trees.grower import grow
from ppdm.mining.trees.growth import TIE, Growth, chance_gain, gini

MAX_ROWS_VALIDATED = 5_000
_FOLDS = 5
_PRICES_TRIED = np.geomspace(4, 22, 11)
"""In units of what one split gains by chance. The best of a node's many gains about ten."""


def prune(tree: GrownTree, price: float) -> GrownTree:
    """The smallest subtree of least cost."""
    return tree.cut_at(_best_as_leaf(tree, np.array([price]))[:, 0])


def choose_price(tree: GrownTree, sample: TrainingRows, growth: Growth) -> float:
    """The price for a full tree of this sample, from the sample alone.

    It is some multiple of what one split gains by chance.
    """
    if len(tree.nodes) == 1:
        return 0.0
    by_chance = _chance_gain(tree, sample)
    if sample.rows > MAX_ROWS_VALIDATED:
        # Schwarz's penalty, raised to where cross-validation settles on tables of this size.
        return by_chance * 1.2 * float(np.log(sample.rows))
    prices = by_chance * _PRICES_TRIED
    folds = np.empty(sample.rows, np.intp)
    folds[np.argsort(sample.labels, kind="stable")] = np.arange(sample.rows) % _FOLDS
    losses = sum(
        _losses(grow(sample.take(folds != fold), growth), sample.take(folds == fold), prices)
        for fold in range(min(_FOLDS, sample.rows))
    )
    return float(prices[np.argmin(losses)])


def _chance_gain(tree: GrownTree, sample: TrainingRows) -> float:
    """What one split at random gains in the leaves. Mixed leaves count most, as noise is there."""
    counts = tree.counts[tree.is_leaf]
    gains = chance_gain(counts, sample.class_weights)
    return float(np.average(gains, weights=np.maximum(gini(counts), TIE)))


def _best_as_leaf(tree: GrownTree, prices: Floats) -> Flags:
    """By node and price: whether no subtree costs less than a leaf would."""
    costs = gini(tree.counts)[:, None] + prices
    as_leaf, slack = np.ones(costs.shape, bool), TIE * tree.counts.sum(axis=1, keepdims=True)
    for forks in tree.forks_upward():
        below = tree.over_children(forks, costs)
        as_leaf[forks] = costs[forks] <= below + slack[forks]
        costs[forks] = np.minimum(costs[forks], below)
    return as_leaf


def _losses(tree: GrownTree, unseen: TrainingRows, prices: Floats) -> Floats:
    """The squared error on rows that the tree did not learn from, when pruned at each price."""
    numbers = np.arange(len(tree.nodes), dtype=float)[:, None]
    leaves = tree.at_leaves(unseen.features, numbers)[:, 0].astype(np.intp)
    arrived = np.zeros_like(tree.counts)
    np.add.at(arrived, (leaves, unseen.labels), unseen.weights())
    upward, shares = tree.forks_upward(), tree.shares()
    for forks in upward:
        arrived[forks] = tree.over_children(forks, arrived)
    own = (arrived * (1 - 2 * shares + (shares**2).sum(axis=1, keepdims=True))).sum(axis=1)
    losses, as_leaf = np.repeat(own[:, None], len(prices), axis=1), _best_as_leaf(tree, prices)
    for forks in upward:
        losses[forks] = np.where(as_leaf[forks], losses[forks], tree.over_children(forks, losses))
    return np.asarray(losses[0])
