"""Which rows train a model and which test it. A label holder can work this out alone."""

from collections.abc import Sequence

import numpy as np

from ppdm.common.data.table import Categories, Flags, Floats, Positions


def held_out(label: Categories, test_share: float) -> Flags:
    """Test rows, at even steps through each class. A class's first row always trains."""
    counts = label.counts()
    # The nudge keeps 10 × 0.3 from rounding down to 2.
    steps = np.floor(np.arange(counts.max(initial=0) + 1) * test_share + 1e-9)
    by_rank = steps[1:] > steps[:-1]
    by_rank[:1] = False
    # The narrowest type lets numpy use its radix sort.
    order = np.argsort(label.codes.astype(np.min_scalar_type(-1 - len(counts))), kind="stable")
    unlabelled = np.zeros(len(order) - counts.sum(), bool)
    is_test = np.empty(len(order), bool)
    is_test[order] = np.concatenate([unlabelled, *(by_rank[:count] for count in counts)])
    return is_test


def keyed_test_rows(people: int, test_share: float) -> Flags:
    """A private study's test rows: at even steps through its order, which depends on no value."""
    steps = np.floor(np.arange(people + 1) * test_share + 1e-9)
    return steps[1:] > steps[:-1]


def split_rows(label: Categories, test_share: float) -> tuple[Positions, Positions, Positions]:
    """The training, test and unlabelled rows."""
    is_test, is_empty = held_out(label, test_share), label.missing
    return np.flatnonzero(~is_test & ~is_empty), np.flatnonzero(is_test), np.flatnonzero(is_empty)


def class_weights(training_label: Categories, *, balanced: bool) -> Floats:
    """What one row of each class weighs."""
    counts = training_label.counts()
    if not balanced:
        return np.ones(len(counts))
    return np.asarray(counts.sum() / (np.count_nonzero(counts) * np.maximum(counts, 1)), np.float64)


def unweighted(shares: Floats, weights: Sequence[float] | None) -> Floats:
    """Probabilities, from the class shares of a model that was trained with these class weights.

    Balanced weights make a model speak as if all classes were equally common, so that its 50% can
    be a risk of 5%.
    """
    if weights is None:
        return shares
    odds = shares / np.asarray(weights)
    return np.asarray(odds / odds.sum(axis=1, keepdims=True))
