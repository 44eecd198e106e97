import numpy as np
import pytest
from scipy.optimize import linprog
from scipy.stats import wasserstein_distance

from ppdm.measures.anonymity.distances import (
    equal_distances,
    hierarchical_distances,
    ordered_distances,
)
from ppdm.measures.anonymity.tally import Tally


def tally_of(*groups):
    members = np.repeat(np.arange(len(groups)), [len(group) for group in groups])
    return Tally.of(members, np.concatenate(groups).astype(np.int32), len(groups))


def test_ordered_by_hand():
    # Nine equally common values. For the first group the running sums of p − q are, in ninths,
    # 2, 4, 6, 5, 4, 3, 2, 1, which add up to 3; for the second 1, 2, 3, 1, 2, 0, 1, 2, or 12/9.
    distances = ordered_distances(tally_of([0, 1, 2], [3, 5, 8]), np.full(9, 1 / 9))
    assert distances == pytest.approx([3 / 8, 12 / 9 / 8])


def test_equal_by_hand():
    # (|3/4 − 1/2| + |1/4 − 3/10| + |0 − 1/5|) / 2
    assert equal_distances(tally_of([0, 0, 0, 1]), np.array([0.5, 0.3, 0.2])) == pytest.approx(0.25)


def test_hierarchical_by_hand():
    # Values 0 and 1 share a parent, as do 2 and 3. For the first group the extras are 1/2, 0,
    # −1/4, −1/4: the root moves 1/2 at cost 1. For the second each parent moves 1/4 at cost 1/2.
    ancestors = np.array([[0, 1, 2, 3], [0, 0, 1, 1]], np.int32)
    tally = tally_of([0, 0, 0, 1], [0, 2])
    assert hierarchical_distances(tally, np.full(4, 0.25), ancestors) == pytest.approx([0.5, 0.25])


def cheapest_transport(p, q, ground):
    size = len(p)
    sums = np.vstack([np.kron(np.eye(size), np.ones(size)), np.kron(np.ones(size), np.eye(size))])
    return linprog(ground.ravel(), A_eq=sums, b_eq=np.concatenate([p, q])).fun


@pytest.mark.parametrize("seed", range(10))
def test_all_three_agree_with_scipy(seed):
    rng = np.random.default_rng(seed)
    size = rng.integers(2, 13)
    overall, places = rng.dirichlet(np.ones(size)), np.arange(size)
    groups = [rng.integers(size, size=rng.integers(1, 20)) for _ in range(4)]
    parents = rng.integers(5, size=size)
    ancestors = np.array([places, parents, rng.integers(2, size=5)[parents]], np.int32)
    meeting = (ancestors[:, :, None] != ancestors[:, None, :]).sum(axis=0) / 3
    tally = tally_of(*groups)
    for i, group in enumerate(groups):
        shares = np.bincount(group, minlength=size) / len(group)
        ordered = wasserstein_distance(places, places, shares, overall) / (size - 1)
        assert ordered_distances(tally, overall)[i] == pytest.approx(ordered)
        equal = cheapest_transport(shares, overall, 1 - np.eye(size))
        assert equal_distances(tally, overall)[i] == pytest.approx(equal)
        hierarchical = cheapest_transport(shares, overall, meeting)
        assert hierarchical_distances(tally, overall, ancestors)[i] == pytest.approx(hierarchical)
