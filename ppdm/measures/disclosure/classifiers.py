"""The classifiers that try to learn a sensitive column from a release.

Each finds what the others miss: one telling column among many, a weighted sum, or an interaction.
"""

from __future__ import annotations

import threading
import warnings
from abc import ABC, abstractmethod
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
    bin_count: int
    scaled: Floats | None
    """A number in standard deviations from its mean, with 0 for a missing cell."""

    @classmethod
    def of(cls, column: Column) -> Feature:
        if isinstance(column, Categories):
            order = np.argsort(-column.counts(), kind="stable")
            bins = column.look_up(np.argsort(order).astype(np.int32)).astype(np.intp) + 1
            return cls(bins, int(bins.max(initial=0)) + 1, None)
        values, missing = column.values, column.missing
        if missing.all():
            return cls(np.zeros(len(values), np.intp), 1, None)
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
        return cls(bins, len(cuts) + 2, np.nan_to_num(scaled))

    def take(self, rows: Positions) -> Feature:
        scaled = None if self.scaled is None else self.scaled[rows]
        return Feature(self.bins[rows], self.bin_count, scaled)

    def table(self, rows: Positions, classes: Positions, weights: Floats | None = None) -> Floats:
        """These rows by bin and class. `classes` and `weights` are everyone's."""
        width, height = classes.max() + 1, self.bin_count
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


class Classifier(ABC):
    def __init__(self, features: Sequence[Feature], classes: Positions, class_count: int) -> None:
        """Fit it to these rows."""
        self._class_count, self._model = class_count, None
        if len(np.unique(classes)) > 1:
            with _warning_filters, warnings.catch_warnings():
                # Only the order of the scores is used, which settles long before they converge.
                warnings.filterwarnings("ignore", module="sklearn")
                self._model = self._estimator().fit(self._cells(features), classes)

    def shares(self, features: Sequence[Feature]) -> Floats:
        """A row for each person, and a column for each class."""
        shares = np.zeros((len(features[0].bins), self._class_count))
        if self._model is not None:
            shares[:, self._model.classes_] = self._model.predict_proba(self._cells(features))
        return shares

    @abstractmethod
    def _estimator(self) -> Any:
        """It imports scikit-learn only now: most releases mark no column, and need not wait."""

    @abstractmethod
    def _cells(self, features: Sequence[Feature]) -> Any: ...


class Forest(Classifier):
    def _estimator(self) -> Any:
        from sklearn.ensemble import RandomForestClassifier

        return RandomForestClassifier(
            _TREES, criterion="entropy", min_samples_leaf=3, max_features=0.4, random_state=0
        )

    def _cells(self, features: Sequence[Feature]) -> NDArray[np.float32]:
        columns = [
            each.bins if each.scaled is None else np.where(each.bins == 0, -1e6, each.scaled)
            for each in features
        ]
        return np.stack(columns, axis=1, dtype=np.float32)


class Logistic(Classifier):
    def _estimator(self) -> Any:
        from sklearn.linear_model import LogisticRegression

        return LogisticRegression(max_iter=60, tol=1e-3)

    def _cells(self, features: Sequence[Feature]) -> Any:
        from scipy import sparse

        blocks = [
            sparse.eye_array(each.bin_count, format="csr")[each.bins]
            if each.scaled is None
            else sparse.csr_array(np.stack([each.scaled, each.bins == 0], axis=1))
            for each in features
        ]
        return sparse.hstack(blocks, format="csr")
