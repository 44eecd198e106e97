import numpy as np
import pytest

from ppdm.measures.linkage.matching import Candidates, Targets, linked_shares


@pytest.mark.parametrize("scale", [1.0, 1e5])
@pytest.mark.parametrize(("axes", "columns"), [(0, 3), (1, 0), (3, 2), (40, 1)])
def test_the_search_equals_scoring_every_pair(axes, columns, scale):
    rng = np.random.default_rng(axes)
    rows, count = np.arange(900), 300
    # Whole numbers tie often, and far from 0 single precision cannot tell them apart.
    people = rng.integers(6, size=(900, axes)) + scale
    points = people + rng.integers(-1, 2, size=people.shape)
    codes = rng.integers(4, size=(900, columns), dtype=np.int32)
    keys = rng.integers(3, size=900, dtype=np.uint64)
    costs = rng.integers(3, size=20).astype(float)
    starts = rng.integers(16, size=(count, columns))
    scales = rng.integers(1, 3, size=(count, columns)).astype(float)

    def some(chosen):
        return Candidates(chosen, points[chosen], codes[chosen], keys[chosen])

    targets = Targets(people[:count], starts, scales, costs, some(rows[:count]))
    found = linked_shares(targets, map(some, np.array_split(rows, 4)))

    for target in range(count):
        scores = ((points - people[target]) ** 2).sum(axis=1)
        scores += (scales[target] * costs[starts[target] + codes]).sum(axis=1)
        scores[keys != keys[target]] = np.inf
        best = scores == scores.min()
        assert found[target] == pytest.approx(best[target] / best.sum())
    assert found.any()
