import numpy as np
import pandas as pd
import pytest

from ppdm.common.basics.errors import PrivacyRefusal
from ppdm.sanitizers.methods.rank_swap import partners
from tests.sanitizers.frames import people, perturbed


@pytest.mark.parametrize("variant", ["uniform", "p-distribution"])
def test_each_column_keeps_its_values(variant):
    frame = people(missing=0.1)
    table, _ = perturbed(frame, "rank-swap", window_percent=10, variant=variant)
    for name in frame.select_dtypes("number"):
        assert sorted(table[name].dropna()) == sorted(frame[name].dropna())
    assert (table["age"] == frame["age"]).sum() <= 3


@pytest.mark.parametrize("uniform", [True, False])
@pytest.mark.parametrize(("count", "window"), [(0, 1), (1, 1), (7, 1), (500, 20), (500, 500)])
def test_ranks_are_swapped_in_pairs(uniform, count, window):
    partner, ranks = partners(count, window, uniform, np.random.default_rng(0)), np.arange(count)
    assert np.array_equal(partner[partner], ranks)
    assert (partner == ranks).sum() == count % 2


def slow_steps(count, draw):
    free, steps = set(range(count)), []
    for rank in range(count - 1000):
        if rank in free:
            while (step := draw()) < 1 or rank + step not in free:
                pass
            free.remove(rank + step)
            steps.append(step)
    return steps


@pytest.mark.parametrize("uniform", [True, False])
def test_steps_follow_the_papers_distribution(uniform):
    rng, count = np.random.default_rng(0), 30_000
    steps = partners(count, 100, uniform, rng) - np.arange(count)
    expected = slow_steps(
        count, lambda: rng.integers(1, 101) if uniform else int(np.ceil(rng.normal(50, 50)))
    )
    deciles = np.arange(10, 100, 10)
    assert np.percentile(steps[steps > 0], deciles) == pytest.approx(
        np.percentile(expected, deciles), abs=3
    )
    assert (steps.max() <= 100) == uniform


@pytest.mark.parametrize(("rows", "smallest"), [(20, "5"), (30, "3.34"), (7, "14.3")])
def test_a_window_without_a_neighbour_is_refused_with_the_smallest_that_works(rows, smallest):
    frame = pd.DataFrame({"x": range(rows)})
    with pytest.raises(PrivacyRefusal, match=rf"window_percent={smallest}\.$"):
        perturbed(frame, "rank-swap", window_percent=1)
    table, _ = perturbed(frame, "rank-swap", window_percent=smallest)
    assert (table["x"] != frame["x"]).any()
