"""Which columns go together, and which say most about the label."""

import math

import numpy as np
from scipy.cluster.hierarchy import cut_tree, linkage
from scipy.special import entr

from ppdm.common.data.table import Categories, Codes, Column, Floats, Numbers, Table
from ppdm.measures.anonymity.classes import value_codes
from ppdm.measures.anonymity.tally import Tally
from ppdm.measures.utility.association import association
from ppdm.sanitizers.methods.standardized import standardized

_MAX_PAIRS = 4096
_BINS = 10


def column_groups(table: Table) -> list[list[str]]:
    """About √d groups of associated columns, and at least two where there are two columns."""
    names = list(table)
    if len(names) <= 2:
        return [[name] for name in names]
    distances = np.sqrt(1 - _associations(table))[np.triu_indices(len(names), 1)]
    # Ward's rule gives groups of like size. One large group would leave most of a row together.
    tree = linkage(distances, "ward")
    labels = cut_tree(tree, max(2, round(math.sqrt(len(names))))).ravel()
    return [[names[i] for i in np.flatnonzero(labels == label)] for label in np.unique(labels)]


def informative_columns(table: Table, target: Column) -> list[str]:
    """The columns whose information gain about `target` is at least the mean gain."""
    classes = _binned(target)
    gains = np.array([_information_gain(_binned(column), classes) for column in table.values()])
    return [name for name, gain in zip(table, gains, strict=True) if gain >= gains.mean() - 1e-12]


def _associations(table: Table) -> Floats:
    """Numbers are compared all at once. In a wide table a category meets only its neighbours."""
    columns = list(table.values())
    numeric = [i for i, column in enumerate(columns) if isinstance(column, Numbers)]
    matrix = np.zeros((len(columns), len(columns)))
    scores = standardized(table.numbers.values())
    matrix[np.ix_(numeric, numeric)] = np.abs(scores @ scores.T) / table.rows
    reach = max(_MAX_PAIRS // len(columns), 2)
    for i, a in enumerate(columns):
        for j, b in enumerate(columns[i + 1 : i + 1 + reach], i + 1):
            if isinstance(a, Categories) or isinstance(b, Categories):
                matrix[i, j] = matrix[j, i] = association(a, b)
    return np.minimum(matrix.round(9), 1)


def _binned(column: Column) -> Codes:
    """Numbers in deciles. Missing is a value of its own."""
    codes, missing = value_codes(column)
    if isinstance(column, Categories) or missing <= _BINS:
        return codes
    counts = np.bincount(codes, minlength=missing + 1)[:missing]
    bins = (np.cumsum(counts) - counts) * _BINS // counts.sum()
    return np.append(bins, _BINS).astype(np.int32)[codes]


def _information_gain(values: Codes, classes: Codes) -> float:
    tally = Tally.of(values.astype(np.intp), classes, int(values.max()) + 1)
    remaining = tally.summed(entr(tally.shares)) @ tally.sizes / len(values)
    return float(entr(np.bincount(classes) / len(classes)).sum() - remaining)
