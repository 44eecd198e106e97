"""The classifiers that try to learn a sensitive column from a release.

Each finds what the others miss: one telling column among many, a weighted sum, or an interaction.
"""

from __future__ import annotations

import threading
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ppdm.common.data.table import Categories, Column, Floats, Positions

# Rare values sit in the tails, so the bins narrow towards both ends.
_TAILS = 0.5 ** np.arange(5, 12)
_QUANTILES = np.concatenate([_TAILS, np.arange(1, 16) / 16, 1 - _TAILS])
_TREES = 24
_warning_filters = threading.Lock()
"""They are the whole process's, and simulated parties run on threads."""


@dataclass(frozen=True, eq=False)
class Feature:
    """A released column, as the classifiers take it."""

    bins: Positions
    """0 is a missing cell. A category's run from the commonest, whatever the names are."""
    scaled: Floats | None
    """A number in standard deviations from its mean, with 0 for a missing cell."""

    @classmethod
    def of(cls, column: Column) -> Feature:
        if isinstance(column, Categories):
            order = np.argsort(-column.counts(), kind="stable")
            return cls(column.look_up(np.argsort(order).astype(np.int32)).astype(np.intp) + 1, None)
        values, missing = column.values, column.missing
        if missing.all():
            return cls(np.zeros(len(values), np.intp), None)
        ordered = np.sort(values[~missing])
        cuts = np.unique(ordered)
        if len(cuts) > len(_QUANTILES):
            cuts = np.unique(ordered[(_QUANTILES * len(ordered)).astype(np.intp)])
        # One extreme code must not flatten the rest of the column.
        low, high = ordered[[len(ordered) // 50, -1 - len(ordered) // 50]]
        if low < high:
            values = np.clip(values, low - 2 * (high - low), high + 2 * (high - low))
        scaled = (values - np.nanmean(values)) / (np.nanstd(values) or 1.0)
        bins = np.where(missing, 0, 1 + np.searchsorted(cuts, column.values))
        return cls(bins, np.nan_to_num(scaled))

    def table(self, rows: Positions, classes: Positions, weights: Floats | None = None) -> Floats:
        """These rows by bin and class. `classes` and `weights` are everyone's."""
        width, height = classes.max() + 1, self.bins.max() + 1
        cells = self.bins[rows] * width + classes[rows]
        counts = np.bincount(cells, None if weights is None else weights[rows], height * width)
        return counts.reshape(height, width).astype(np.float64)


def explained(sizes: Floats, holders: Floats) -> Floats:
    """The share of each value's variance that lies between bins, less what chance would put there.

    `holders` has a row for each bin and a column for each value.
    """
    people, used = sizes.sum(), sizes > 0
    share = holders.sum(axis=0) / people
    between = sizes[used] @ (holders[used] / sizes[used, None] - share) ** 2
    found = between / np.maximum(people * share * (1 - share), 1e-12)
    chance = (used.sum() - 1) / max(people - 1, 1)
    return np.asarray((found - chance) / max(1 - chance, 1e-12))


def forest_shares(
    features: Sequence[Feature], classes: Positions, learn: Positions, test: Positions
) -> Floats:
    # Imported here, because most releases mark no column and need not wait for it.
    from sklearn.ensemble import RandomForestClassifier

    cells = np.stack([_ordinal(feature) for feature in features], axis=1)
    forest = RandomForestClassifier(
        _TREES, criterion="entropy", min_samples_leaf=3, max_features=0.4, random_state=0
    )
    return _shares(forest, cells, classes, learn, test)


def logistic_shares(
    features: Sequence[Feature], classes: Positions, learn: Positions, test: Positions
) -> Floats:
    from scipy import sparse
    from sklearn.linear_model import LogisticRegression

    everyone, blocks = np.arange(len(classes)), []
    for feature in features:
        if feature.scaled is None:
            blocks.append(sparse.csr_array((np.ones(len(classes)), (everyone, feature.bins))))
        else:
            blocks.append(sparse.csr_array(np.stack([feature.scaled, feature.bins == 0], axis=1)))
    cells = sparse.hstack(blocks, format="csr")
    return _shares(LogisticRegression(max_iter=60, tol=1e-3), cells, classes, learn, test)


def _ordinal(feature: Feature) -> NDArray[np.float32]:
    if feature.scaled is None:
        return feature.bins.astype(np.float32)
    return np.where(feature.bins == 0, -1e6, feature.scaled).astype(np.float32)


def _shares(
    model: Any, cells: Any, classes: Positions, learn: Positions, test: Positions
) -> Floats:
    """A row for each person in `test`, and a column for each class."""
    shares = np.zeros((len(test), classes.max() + 1))
    if len(np.unique(classes[learn])) > 1:
        with _warning_filters, warnings.catch_warnings():
            # Only the order of the scores is used, which settles long before they converge.
            warnings.filterwarnings("ignore", module="sklearn")
            model.fit(cells[learn], classes[learn])
        shares[:, model.classes_] = model.predict_proba(cells[test])
    return shares
