import math

import numpy as np
import pytest
from scipy import stats

from ppdm.compare.statistics import corrected_t, friedman, holm, jaccard, stability, wilcoxon


@pytest.mark.parametrize(
    ("differences", "statistic", "p"),
    [
        # Only one of 32 signings has no negative rank.
        ([1, 2, 3, 4, 5], 0, 2 / 32),
        # Sums of at most 2: {}, {1}, {2}.
        ([1, -2, 3, 4, 5], 2, 6 / 32),
        # Ranks 1, 2.5, 2.5, 4, with the zero's rank split. Of 8 signings: {}, {2.5}, {2.5}.
        ([0, 1, -1, 3], 3, 6 / 8),
        ([0, 0, 0], 3, 1),
    ],
)
def test_wilcoxon_on_worked_cases(differences, statistic, p):
    verdict = wilcoxon(np.array(differences, float), np.zeros(len(differences)))
    assert (verdict.statistic, verdict.p) == pytest.approx((statistic, p))


def test_wilcoxon_uses_the_standard_variance_and_not_the_printed_one():
    differences = np.arange(1.0, 61) * np.where(np.arange(60) < 30, -1, 1)
    z = (465 - 60 * 61 / 4) / math.sqrt(60 * 61 * 121 / 24)
    assert wilcoxon(differences, np.zeros(60)).p == pytest.approx(2 * stats.norm.cdf(z))


def test_rounding_noise_is_a_tie():
    assert wilcoxon(np.full(8, 0.1 + 0.2), np.full(8, 0.3)).p == 1
    assert friedman(np.array([[0.1 + 0.2, 0.3]] * 8)).f.p == 1


def test_friedman_on_a_worked_case():
    # Rank sums 5, 8, 11. χ² = 12/(4·3·4) · 210 − 3·4·4 = 4.5, and F = 3 · 4.5/(8 − 4.5).
    found = friedman(np.array([[9, 8, 7], [9, 8, 7], [9, 7, 8], [8, 9, 7]], float))
    assert found.mean_ranks.tolist() == [1.25, 2, 2.75]
    assert found.chi_square.statistic == pytest.approx(4.5)
    assert found.chi_square.p == pytest.approx(math.exp(-2.25))
    assert found.f.statistic == pytest.approx(27 / 7)
    # With 2 and 6 degrees of freedom, the tail of F is (1 + F/3)⁻³.
    assert found.f.p == pytest.approx((7 / 16) ** 3)
    z = {column: verdict.statistic for column, verdict in found.against_best().items()}
    assert z == pytest.approx({1: 0.75 / math.sqrt(0.5), 2: 1.5 / math.sqrt(0.5)})
    assert found.against_best()[2].p == pytest.approx(math.erfc(1.5))


@pytest.mark.parametrize("tied", [False, True])
def test_friedman_agrees_with_scipy(tied):
    rng = np.random.default_rng(1)
    for _ in range(20):
        scores = rng.normal(size=(rng.integers(4, 15), rng.integers(3, 9)))
        scores = np.round(scores) if tied else scores
        theirs, ours = stats.friedmanchisquare(*scores.T), friedman(scores).chi_square
        assert (ours.statistic, ours.p) == pytest.approx((theirs.statistic, theirs.pvalue))


def test_one_order_on_few_datasets_is_not_certainty():
    assert friedman(np.array([[2.0, 1], [2, 1]])).f.p == 1 / 2
    assert friedman(np.array([[3.0, 2, 1]] * 3)).f.p == pytest.approx(1 / 36)
    assert friedman(np.array([[3.0, 1, 1]] * 3)).f.p == pytest.approx(1 / 9)


def test_holm_on_worked_cases():
    # Sorted: 0.005·4, 0.01·3, 0.03·2, then 0.04·1 raised to the one before it.
    assert holm([0.01, 0.04, 0.03, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])
    assert holm([0.6, 0.9]).tolist() == [1, 1]
    assert len(holm([])) == 0


def test_corrected_t_is_the_paired_test_with_a_wider_variance():
    first, second = np.random.default_rng(2).normal(size=(2, 10))
    plain = stats.ttest_rel(first, second).statistic
    found = corrected_t(first, second, folds=5)
    assert found.statistic == pytest.approx(plain / math.sqrt(1 + 10 / 4))
    assert found.p == pytest.approx(2 * stats.t.sf(abs(found.statistic), 9))
    assert corrected_t(first, first, folds=5).p == 1


def test_stability_is_the_mean_jaccard_index_of_all_pairs():
    assert jaccard("abc", "bcd") == 2 / 4
    assert stability(["abc", "bcd", "abc"]) == pytest.approx((0.5 + 1 + 0.5) / 3)
    assert stability(["abc"]) is None
