import numpy as np
import pandas as pd
import pytest
from scipy import stats

from ppdm.common.data.table import Categories, Numbers
from ppdm.measures.utility.association import adjusted_association, association
from tests.mining.samples import coded


@pytest.mark.parametrize("seed", range(5))
def test_agrees_with_scipy_on_the_rows_where_both_are_known(seed):
    rng = np.random.default_rng(seed)
    group = rng.integers(4, size=200)
    x, y = group + rng.normal(size=(2, 200))
    other, pair = (group + rng.integers(3, size=200)) % 5, group // 2
    incomplete_x, incomplete_group = np.where(np.arange(200) < 20, np.nan, x), group.copy()
    incomplete_group[:20] = -1
    f = stats.f_oneway(*(x[20:][group[20:] == code] for code in range(4))).statistic
    cramer = stats.contingency.association(pd.crosstab(group[20:], other[20:]).to_numpy())
    for a, b, expected in [
        (Numbers(incomplete_x), Numbers(-y), abs(stats.pearsonr(x[20:], y[20:]).statistic)),
        (Numbers(incomplete_x), coded(pair), abs(stats.pearsonr(x[20:], pair[20:]).statistic)),
        (Numbers(x), coded(incomplete_group), np.sqrt(3 * f / (3 * f + 176))),
        (coded(incomplete_group), coded(other), cramer),
    ]:
        assert association(a, b) == association(b, a) == pytest.approx(expected)


def test_the_numbering_of_categories_does_not_matter():
    rng = np.random.default_rng(0)
    codes = rng.integers(6, size=300)
    shuffled = coded(2 * rng.permutation(6)[codes])
    for other in (
        Numbers(codes + rng.normal(size=300)),
        coded(codes % 3 * rng.integers(2, size=300)),
    ):
        assert association(shuffled, other) == pytest.approx(association(coded(codes), other))


@pytest.mark.parametrize(("scale", "shift"), [(1e300, 0), (1e-300, 0), (1, 1e12)])
def test_units_do_not_matter(scale, shift):
    values, label = np.array([1.0, 2, 4, 8, 5, 7]), coded([0, 0, 0, 1, 1, 1])
    expected = association(Numbers(values), label)
    assert association(Numbers(values * scale + shift), label) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    "column",
    [
        Numbers(np.full(3, 0.1)),
        Numbers(np.full(3, np.nan)),
        Numbers(np.array([1, np.nan, np.nan])),
        Categories.of("aaa"),
        Categories.of([None] * 3),
    ],
)
def test_a_column_that_does_not_vary_scores_zero(column):
    assert association(column, Categories.of("aba")) == 0
    assert association(column, Numbers(np.array([1.0, 2, 4]))) == 0


def test_two_columns_of_many_categories_need_no_full_table():
    codes = np.arange(200_000)
    assert association(coded(codes), coded(codes // 2)) == pytest.approx(1)


@pytest.mark.parametrize("classes", [2, 5])
def test_a_score_allows_for_chance(classes):
    rng = np.random.default_rng(0)
    label = coded(rng.integers(classes, size=1000))
    seldom_known = Numbers(np.where(np.arange(1000) < 8, rng.normal(size=1000), np.nan))
    for column in coded(rng.integers(60, size=1000)), coded(np.arange(1000)), seldom_known:
        assert adjusted_association(column, label) == 0 < 0.1 < association(column, label)
    telling = coded(label.codes + classes * rng.integers(20, size=1000))
    assert adjusted_association(telling, label) == pytest.approx(1)
    number = Numbers(label.codes + rng.normal(size=1000))
    assert adjusted_association(number, label) == association(number, label)
