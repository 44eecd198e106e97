"""Hand cells round among the rows of a group."""

import numpy as np
from numpy.random import Generator

from ppdm.common.data.table import Categories, Positions


def shuffled_within(groups: Positions, rng: Generator) -> Positions:
    """For each row, the row of its group whose cells it gets. Every order is equally likely."""
    rows = len(groups)
    mixed = rng.permutation(rows)
    donors = np.empty(rows, np.intp)
    # Sorting one key that holds both the group and the place is faster than a stable argsort.
    places = np.sort(groups * rows + np.arange(rows)) % rows
    donors[places] = mixed[np.sort(groups[mixed] * rows + np.arange(rows)) % rows]
    return donors


def split_by_label(groups: Positions, label: Categories | None) -> Positions:
    """Groups within which a shuffle leaves every cell beside its own label."""
    return groups if label is None else groups * (len(label.names) + 1) + label.codes + 1
