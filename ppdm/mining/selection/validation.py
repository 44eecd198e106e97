"""How well a set of columns predicts the label, judged on training rows alone.

One tree's score on a few hundred rows is too noisy to choose by. Bagged trees, scored on the rows
that each did not see, use every row for both jobs and average most of that noise away.
"""

from dataclasses import dataclass
from itertools import compress

import numpy as np

from ppdm.common.data.table import Flags, Floats
from ppdm.measures.utility.performance import macro_auc
from ppdm.mining.examples import Examples
from ppdm.mining.trees.entries import TrainingRows
from ppdm.mining.trees.grower import grow_bagged
from ppdm.mining.trees.growth import CART, Growth

_MAX_ROWS, LONG_SAMPLE = 6_000, 48_000
_ROWS_TIMES_TREES = 25_000
_MIN_TREES, _MAX_TREES, _TREES_OF_LONG_SAMPLE = 8, 60, 2
_BAG_SHARE = 0.5
_MAX_DEPTH = 12


@dataclass(frozen=True, eq=False)
class OutOfBagScore:
    auc: float
    losses: Floats
    """Each row's Brier loss, from 0 to 1: a smooth stand-in for being wrong."""


class Validator:
    def __init__(self, examples: Examples, *, long: bool = False) -> None:
        # AUC weighs the classes alike, so the rows of a rare one are too precious to thin out.
        sample = examples.sample(LONG_SAMPLE if long else _MAX_ROWS, evenly=True)
        self._features, self._label, rows = sample.features, sample.label.compact(), sample.rows
        # Near the size of a study's leaves. Smaller ones would learn repeated rows by heart.
        leaf = rows // 2000 if long else int(np.clip(rows // 30, 2, 6))
        self._growth = Growth(CART, leaf, max_depth=_MAX_DEPTH, allows_for_chance=True)
        trees = int(np.clip(_ROWS_TIMES_TREES // rows, _MIN_TREES, _MAX_TREES))
        trees = _TREES_OF_LONG_SAMPLE if long else trees
        # Every set of columns gets the same bags, and every row is left out of as many.
        turns = np.tile(np.arange(trees)[:, None], rows)
        self._bags = np.random.default_rng(0).permuted(turns, axis=0) < _BAG_SHARE * trees

    def score(self, kept: Flags) -> OutOfBagScore:
        features, codes = self._features.select(compress(self._features, kept)), self._label.codes
        sample = TrainingRows(features, codes, np.ones(len(self._label.names)))
        forest = grow_bagged(sample, self._growth, self._bags)
        unseen, trees = np.nonzero(~self._bags.T)
        shares = forest.counts / forest.counts.sum(axis=1, keepdims=True)
        votes = forest.at_leaves(features.take(unseen), shares, trees.copy())
        votes = votes.reshape(sample.rows, -1, sample.classes).mean(axis=1)
        auc = macro_auc(codes, votes) or 0.0
        votes[np.arange(sample.rows), codes] -= 1
        return OutOfBagScore(auc, np.square(votes).sum(axis=1) / 2)
