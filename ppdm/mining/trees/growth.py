"""What tells one tree algorithm from another while it grows, and the measure of a split.

Impurity is always a node's weight times its Gini index or its entropy in nats, so that it adds up
over branches. A split's gain is the impurity that it removes.
"""

import math
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ppdm.common.basics.kernels import kernel_part
from ppdm.common.data.table import Floats, Positions
from ppdm.measures.utility.association import chance_chi_squared

Records: TypeAlias = NDArray[Any]
Record: TypeAlias = Any
"""One element of `Records`. Writing to its fields writes to the array."""

CART, C45, ID3, IMPROVED_ID3 = range(4)
SHARED = -1
"""In place of a branch: the row goes down every branch, with a share of its weight."""
SLACK = 1e-6
"""C4.5 takes weights, and gains in bits for each row, as equal when they are this close."""
TIE = 1e-11
"""The same for the other algorithms' gains, where it only absorbs rounding."""


class Growth(NamedTuple):
    algorithm: int
    min_rows: int = 1
    min_weight: float = 0.0
    """What every branch of a split must weigh. For C4.5 it is M, which two branches must weigh."""
    max_depth: int = 2**30
    shares_missing: bool = False
    """A missing value goes down every branch, as in C4.5 proper, and not down the best one."""
    allows_for_chance: bool = False
    """Discount what many categories gain by chance. CART also pools a node's rarest ones."""
    copies: int = 1
    """How many rows stand for each person. What chance gains is so many times as much."""


CANDIDATE = np.dtype(
    [
        ("gain", "f8"),  # -inf where the column has no allowed split.
        ("split_information", "f8"),  # The impurity of the branches' own weights.
        ("choices", "i4"),  # How many cuts, or groups of categories, there were to choose from.
        ("width", "i4"),
        ("known", "i4"),  # How many rows have a value.
        ("cut", "i4"),  # How many of those go down branch 0 of a number.
        ("missing", "i4"),
        ("other", "i4"),
    ]
)
"""The best split of one node on one column."""


@kernel_part
def uses_entropy(growth: Growth) -> bool:
    return growth.algorithm == C45 or growth.algorithm == ID3


@kernel_part
def tolerance(growth: Growth, weight: float) -> float:
    """Gains this close are equal, and the earlier split wins."""
    return weight * (SLACK * math.log(2.0) if growth.algorithm == C45 else TIE)


@kernel_part
def x_log_x(x: float) -> float:
    return x * math.log(x) if x > 0.0 else 0.0


@kernel_part
def impurity(counts: Floats, by_entropy: bool) -> float:
    weight = terms = 0.0
    for count in counts:
        weight += count
        terms += x_log_x(count) if by_entropy else count * count
    if weight <= 0.0:
        return 0.0
    return x_log_x(weight) - terms if by_entropy else weight - terms / weight


def gini(counts: Floats) -> Floats:
    """The Gini impurity of each line of counts."""
    weights = counts.sum(axis=1)
    return np.asarray(weights - (counts**2).sum(axis=1) / np.where(weights > 0, weights, 1))


def entropy(counts: Floats) -> Floats:
    """The entropy of each line of counts, as an impurity."""
    shares = np.divide(counts, counts.sum(axis=1, keepdims=True), where=counts > 0, out=counts + 1)
    return np.asarray(-(counts * np.log(shares)).sum(axis=1))


def chance_gain(counts: Floats, class_weights: Floats) -> Floats:
    """The Gini gain to expect, for each line of counts, from one split at random."""
    shares = counts / counts.sum(axis=1, keepdims=True)
    distances = 1 - 2 * shares + (shares**2).sum(axis=1, keepdims=True)
    return np.asarray((shares * class_weights * distances).sum(axis=1))


def subset_chance_gain(groups: Positions, counts: Floats, class_weights: Floats) -> Floats:
    """The Gini gain that the best two subsets of so many groups may have over two fixed ones.

    Of what noise scatters among many groups, their better half takes 2/π.
    """
    excess = np.maximum(chance_chi_squared(groups - 1) - chance_chi_squared(1), 0)
    return np.asarray(2 / np.pi * excess * chance_gain(counts, class_weights))


def multiway_chance_gain(groups: Positions, counts: Floats, class_weights: Floats) -> Floats:
    """The entropy that a branch for each of so many groups may remove over two branches."""
    freedom = np.count_nonzero(counts, axis=1) - 1
    excess = np.maximum(chance_chi_squared((groups - 1) * freedom) - chance_chi_squared(freedom), 0)
    unweighted = np.maximum(chance_gain(counts, np.ones_like(class_weights)), TIE)
    return np.asarray(excess / 2 * chance_gain(counts, class_weights) / unweighted)
