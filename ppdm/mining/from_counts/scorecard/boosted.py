"""What a label holder learns alone: mostly boosting, on its own true columns. It never leaves."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from pydantic import NonNegativeInt
from scipy.special import log_expit, logit, softmax

from ppdm.common.basics.frozen import Frozen
from ppdm.common.data.table import Categories, Codes, Column, Flags, Floats, Positions, Table
from ppdm.mining.from_counts.scorecard.ridge import Curve, ridge

_MOST_ROWS, _MOST_CELLS = 100_000, 10_000_000
_FEW_ROWS, _MANY_ROWS = 2000, 10_000
_FOLDS = 4
_FEWEST_IN_A_CATEGORY = 5

Node = tuple[float, NonNegativeInt, bool, NonNegativeInt, NonNegativeInt]
"""A threshold, its input, whether a missing value goes left, and the places of the two branches.

A leaf has no branches, and its log odds in place of the threshold.
"""


class Input(Frozen):
    column: str
    categories: tuple[str, ...] | None = None
    """In the order of their risk. Any other is read as missing."""

    def values(self, column: Column) -> Floats:
        if not isinstance(column, Categories):
            return column.values
        codes = column.codes_in(self.categories or ())
        return np.where(codes < 0, np.nan, codes)


class Boosted(Frozen):
    """For each outcome, trees and curves that add up to its log odds against the rest."""

    inputs: tuple[Input, ...]
    trees: tuple[tuple[tuple[Node, ...], ...], ...]
    curves: tuple[tuple[Curve, ...], ...]
    """One for each input, or with many rows none."""

    @classmethod
    def fit(
        cls, own: Table, truth: Codes, outcomes: list[int], *, trees_only: bool = False
    ) -> Self:
        """The rows come in random order, so the first are a fair sample of too many."""
        most = most_rows(len(own) * len(outcomes))
        own, truth = own.take(slice(most)), truth[:most]
        inputs = [_input(name, column, truth) for name, column in own.items()]
        inputs = [each for each in inputs if _varies(each.values(own[each.column]))]
        cells = np.array([each.values(own[each.column]) for each in inputs]).T
        fits = (_fit(cells, inputs, truth == k, trees_only=trees_only) for k in outcomes)
        trees, curves = zip(*fits, strict=True)
        return cls(inputs=inputs, trees=trees, curves=curves)

    def log_odds(self, own: Table) -> Floats:
        """A column for each outcome."""
        cells = [each.values(own[each.column]) for each in self.inputs]
        found = np.zeros((len(self.trees), own.rows))
        for total, trees, curves in zip(found, self.trees, self.curves, strict=True):
            total += sum(map(Curve.at, curves, cells))
            for tree in trees:
                pending = [(0, np.arange(own.rows))]
                while pending:
                    node, rows = pending.pop()
                    threshold, place, is_missing_left, left, right = tree[node]
                    if not left:
                        total[rows] += threshold
                        continue
                    values = cells[place].take(rows)
                    is_left = ~(values > threshold) if is_missing_left else values <= threshold
                    pending += [(left, rows.compress(is_left)), (right, rows.compress(~is_left))]
        return found.T


def most_rows(columns: int) -> int:
    return min(_MOST_ROWS, max(_MOST_CELLS // max(columns, 1), 5000))


def _varies(values: Floats) -> bool:
    return len(np.unique(values)) > 1


def _input(name: str, column: Column, truth: Codes) -> Input:
    if not isinstance(column, Categories):
        return Input(column=name)
    common = np.flatnonzero(column.counts() >= _FEWEST_IN_A_CATEGORY)
    if len(common) > 1:
        codes, width = column.codes_in([column.names[code] for code in common]), truth.max() + 1
        table = np.bincount((codes * width + truth)[codes >= 0], minlength=len(common) * width)
        sizes = table.reshape(-1, width).sum(axis=1, keepdims=True)
        excess = (table.reshape(-1, width) - sizes * np.bincount(truth) / len(truth)) / (sizes + 20)
        leading = np.linalg.svd(excess * np.sqrt(sizes), full_matrices=False)[2][0]
        common = common[np.argsort(excess @ leading, kind="stable")]
    return Input(column=name, categories=[column.names[code] for code in common])


def _fit(
    cells: Floats, inputs: list[Input], has_outcome: Flags, *, trees_only: bool
) -> tuple[list[list[Node]], list[Curve]]:
    """Each fit stops early on a fold of its own. With few rows, several fits are averaged."""
    rows, cases = len(has_outcome), int(has_outcome.sum())
    if not cells.size or min(cases, rows - cases) < 2 * _FOLDS:
        return [[_leaf(float(logit((cases + 0.5) / (rows + 1))))]], []
    fits, parts = (1, 2 * _FOLDS) if rows > _MANY_ROWS else (_FOLDS, _FOLDS)
    fold = np.argsort(np.argsort(has_outcome, kind="stable")) % parts
    folds = [fold == each for each in range(fits)]
    models = [_boosting(cells, has_outcome, is_held) for is_held in folds]
    share, start, curves = 0.0, 0.0, list[Curve]()
    if rows <= _FEW_ROWS and not trees_only:
        are_categories = [each.categories is not None for each in inputs]
        start, curves, of_ridge = ridge(cells, are_categories, has_outcome, folds)
        of_trees = np.zeros(rows)
        for is_held, (model, used) in zip(folds, models, strict=True):
            of_trees[is_held] = model.decision_function(cells[is_held][:, used])
        # The share of the ridge model is the mean of its posterior, on the rows held out.
        shares = np.linspace(0.05, 0.95, 19)
        blends = (of_trees + np.outer(shares, of_ridge - of_trees)) * np.where(has_outcome, 1, -1)
        share = float(softmax(log_expit(blends).sum(axis=1) / 2) @ shares)
    trees, scale = [], (1 - share) / fits
    for model, used in models:
        # scikit-learn has no public way to store a model but pickle.
        trees.append([_leaf(model._baseline_prediction.item() * scale + start * share / fits)])
        for (tree,) in model._predictors:
            trees.append([_node(node, used, scale) for node in tree.nodes])
    return trees, [curve.times(share) for curve in curves]


def _boosting(cells: Floats, has_outcome: Flags, is_held: Flags) -> tuple[Any, Positions]:
    """With the columns that it reads, as one that is all missing cannot be binned."""
    from sklearn.ensemble import HistGradientBoostingClassifier

    used = np.flatnonzero(~np.isnan(cells[~is_held]).all(axis=0))
    model = HistGradientBoostingClassifier(
        max_iter=300,
        learning_rate=0.25 if len(cells) > 5 * _MANY_ROWS else 0.1,  # Or it would not converge.
        max_leaf_nodes=24 if len(cells) > _MANY_ROWS else 6,
        min_samples_leaf=int(np.clip(len(cells) // 30, 3, 20)),
        l2_regularization=3,
        max_features=0.5,
        early_stopping=True,
        random_state=0,
    ).fit(
        cells[~is_held][:, used],
        has_outcome[~is_held],
        X_val=cells[is_held][:, used],
        y_val=has_outcome[is_held],
    )
    del model._predictors[int(np.argmax(model.validation_score_)) :]
    return model, used


def _leaf(log_odds: float) -> Node:
    return log_odds, 0, False, 0, 0


def _node(node: Any, used: np.ndarray, scale: float) -> Node:
    if node["is_leaf"]:
        return _leaf(float(node["value"]) * scale)
    threshold = float(min(node["num_threshold"], np.finfo(float).max))
    branches = int(node["left"]), int(node["right"])
    return threshold, int(used[node["feature_idx"]]), bool(node["missing_go_to_left"]), *branches
