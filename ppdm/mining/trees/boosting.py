"""Improved ID3 under AdaBoost (Ilavarasi and Sathiyabhama, section 3.3).

Many classes are boosted by SAMME (Zhu, Zou, Rosset and Hastie, "Multi-class AdaBoost"), which for
two classes is AdaBoost itself.

Equation 19 weighs a split's impurity by a W that the paper leaves open. Here it is the number of
branches, so a column of many categories wins only where it leaves almost no impurity. A full tree
makes no training errors and leaves nothing to boost, hence the depth of 3.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ppdm.common.data.table import Categories, Floats, Positions, Table
from ppdm.mining.trees.entries import TrainingRows, presort
from ppdm.mining.trees.fitted import GrownTree
from ppdm.mining.trees.grower import grow
from ppdm.mining.trees.growth import IMPROVED_ID3, Growth
from ppdm.mining.trees.training_columns import coded_like, schema_of

ROUNDS = 50
MAX_DEPTH = 3
_MIN_ERROR = 1e-10


@dataclass(frozen=True, eq=False)
class Committee:
    trees: tuple[GrownTree, ...]
    says: tuple[float, ...]
    """The weight of each tree's vote."""

    def probabilities(self, features: Table) -> Floats:
        """The table has the training columns in order, with the training codes."""
        classes = self.trees[0].counts.shape[1]
        votes = np.zeros((features.rows, classes))
        for tree, say in zip(self.trees, self.says, strict=True):
            votes[np.arange(features.rows), _predicted(tree, features)] += say
        # The exponential loss is least where the votes are the log odds.
        odds = np.exp(votes - votes.max(axis=1, keepdims=True)) * (self.trees[0].counts[0] > 0)
        return np.asarray(odds / odds.sum(axis=1, keepdims=True))


@dataclass(frozen=True, eq=False)
class BoostedID3:
    """A study's committee, which finds its columns and categories by name."""

    committee: Committee
    schema: Table

    def probabilities(self, table: Table) -> Floats:
        return self.committee.probabilities(coded_like(table, self.schema))


def fit_boosted_id3(
    features: Table, label: Categories, *, min_leaf: int, class_weights: Floats
) -> BoostedID3:
    sample = TrainingRows(features, label.codes, np.asarray(class_weights, np.float64))
    growth = Growth(IMPROVED_ID3, min_rows=int(min_leaf), max_depth=MAX_DEPTH)
    return BoostedID3(boost(sample, growth, ROUNDS), schema_of(features))


def boost(sample: TrainingRows, growth: Growth, rounds: int) -> Committee:
    entries, weights = presort(sample), sample.weights()
    mean = weights.mean()
    rivals = max(int(np.count_nonzero(sample.class_totals())) - 1, 1)
    trees: list[GrownTree] = []
    says: list[float] = []
    for _ in range(rounds):
        weights = mean * np.maximum(weights / weights.mean(), np.finfo(float).eps)
        weighted = replace(sample, class_weights=np.ones(sample.classes), row_weights=weights)
        tree = grow(weighted, growth, entries.copy())
        wrong = _predicted(tree, sample.features) != sample.labels
        error = max(float(np.average(wrong, weights=weights)), _MIN_ERROR)
        say = float(np.log((1 - error) / error * rivals))
        no_better_than_chance = say < 1e-9
        if not (no_better_than_chance and trees):
            trees.append(tree)
            says.append(max(say, 1e-9))
        if no_better_than_chance or not wrong.any():
            break
        weights = weights * np.exp(say * wrong)
    return Committee(tuple(trees), tuple(says))


def _predicted(tree: GrownTree, features: Table) -> Positions:
    # Rounding keeps the order of summing from deciding between classes that weigh the same.
    classes = tree.shares().round(10).argmax(axis=1)
    return tree.at_leaves(features, classes[:, None])[:, 0].astype(np.intp)
