import numpy as np
import pytest
from scipy.stats import norm

from ppdm.common.data.table import Numbers
from ppdm.common.model.release import LevelNoise
from ppdm.measures.levels import levelled, transition_matrix

RNG = np.random.default_rng(0)
COLUMNS = {
    "normal": RNG.normal(size=3000),
    "cents": RNG.lognormal(5, 2, 1000).round(2),
    "counts": RNG.poisson(20, 300).astype(float),
    "mostly zero": np.where(RNG.random(3000) < 0.9, 0.0, RNG.integers(1, 999, 3000)),
    "zeros inside": np.where(RNG.random(2000) < 0.6, 0.0, RNG.integers(-500, 500, 2000)),
    "thirds": RNG.integers(60, size=2000) / 3,
    "small": RNG.normal(size=25),
}


@pytest.mark.parametrize("name", COLUMNS)
def test_a_level_holds_ten_people_and_leaves_as_a_value_inside_it(name):
    values = COLUMNS[name]
    cut = levelled(Numbers(values))
    shown, rising = np.array(cut.levels.values), np.sort(values)
    assert 2 <= len(shown) <= 33 and cut.counts[:-1].min() >= 10
    for level, value in enumerate(shown):
        assert values[cut.codes == level].min() <= value <= values[cut.codes == level].max()
    assert rising[4] <= shown[0] and shown[-1] <= rising[-4]
    if (values % 1 == 0).all():
        assert not (np.r_[shown, cut.levels.cuts] % 1).any()
    if "zero" in name:
        assert not values[cut.codes == cut.codes[values == 0][0]].any()
    assert all(float(f"{edge:.7g}") == edge for edge in cut.levels.cuts)


@pytest.mark.parametrize(("rows", "levels"), [(100, 10), (3000, 32), (300_000, 255)])
def test_levels_are_of_about_equal_size_and_more_in_a_large_table(rows, levels):
    counts = levelled(Numbers(np.arange(float(rows)))).counts[:-1]
    assert len(counts) == levels and np.ptp(counts) <= 1


def levels_of(values):
    return levelled(Numbers(values)).levels


def test_a_column_of_few_values_keeps_each_that_five_hold():
    assert levels_of(np.repeat([0.0, 1], [995, 5])).values == (0, 1)
    assert levels_of(np.repeat([0.0, 1], [996, 4])).values == (0,)
    levels = levels_of(np.repeat([1.0, 2, 5, 9], [500, 6, 300, 2]))
    assert (levels.values, levels.cuts) == ((1, 2, 5), (1, 2))


def test_fewer_than_five_values_leave_as_their_magnitude():
    assert levels_of(np.array([np.nan, 51_234.5])).values == (50_000,)
    assert levels_of(np.array([np.nan])).values == (0,)


@pytest.mark.parametrize("strength", [0.01, 0.4, 3, 1000])
def test_the_ordered_matrix_is_noise_on_normal_scores(strength):
    counts, rng = np.array([700, 5, 295, 0, 600, 400, 80]), np.random.default_rng(1)
    edges = np.cumsum(counts[:-2]) / 2000
    ranks = rng.random(400_000)
    noisy = (norm.ppf(ranks) + strength * rng.standard_normal(len(ranks))) / np.hypot(1, strength)
    joint = np.zeros((6, 6))
    np.add.at(joint, (np.searchsorted(edges, ranks), np.searchsorted(edges, norm.cdf(noisy))), 1)
    matrix = transition_matrix(counts, LevelNoise(strength=strength, kind="ordered"))
    assert matrix[:6, :6] * counts[:6, None] / 2000 == pytest.approx(joint / len(ranks), abs=0.002)
    assert matrix[-1, -1] == 1


@pytest.mark.parametrize("kind", ["ordered", "category"])
@pytest.mark.parametrize("redraws_missing", [False, True])
def test_noise_keeps_the_distribution_and_at_its_strongest_says_nothing(kind, redraws_missing):
    counts = np.array([900, 5, 95, 200])
    for strength in (0, 0.5, 1000):
        noise = LevelNoise(strength=strength, kind=kind, redraws_missing=redraws_missing)
        matrix = transition_matrix(counts, noise)
        assert matrix.sum(axis=1) == pytest.approx(1) and counts @ matrix == pytest.approx(counts)
    assert np.ptp(matrix[: 4 if redraws_missing else 3], axis=0).max() < 0.002
