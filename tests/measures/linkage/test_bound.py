import numpy as np
import pytest
from scipy.stats import beta, norm

from ppdm.measures.linkage.bound import linkage_bound, stratified_bound


def gaussian_densities(information, draws, rng):
    """The log ratio of two normal densities, whose bound has a closed form."""
    return information + np.sqrt(2 * information) * rng.standard_normal(draws)


@pytest.mark.parametrize(("information", "people"), [(0.5, 20), (2, 1000), (8, 10**6)])
@pytest.mark.parametrize("draws", [60, 4000])
def test_it_covers_the_true_meta_converse_and_is_close_with_many_draws(information, people, draws):
    true = norm.cdf(norm.ppf(1 / people) + np.sqrt(2 * information))
    rng = np.random.default_rng(0)
    found = [linkage_bound(gaussian_densities(information, draws, rng), people) for _ in range(200)]
    assert np.mean(np.array(found) >= true) >= 0.95
    assert np.mean(found) < true + 1.6 / np.sqrt(draws)


@pytest.mark.parametrize("groups", [1, 7, 50])
def test_equal_groups_give_their_number_over_the_people(groups):
    assert linkage_bound(np.full(4000, np.log(groups)), 100) == pytest.approx(
        groups / 100, abs=0.001
    )


def test_a_few_people_who_are_named_for_sure_count_by_clopper_and_pearson():
    densities = np.r_[np.full(3, np.inf), np.zeros(97)]
    assert linkage_bound(densities, 10**9) == pytest.approx(beta.ppf(0.975, 4, 97))


@pytest.mark.parametrize("score", [np.log(100), 800, np.inf])
def test_people_who_all_stand_out_are_all_linked(score):
    assert linkage_bound(np.full(500, score), 100) == pytest.approx(1)


def test_one_very_low_score_cannot_hide_the_high_ones():
    assert linkage_bound(np.r_[np.full(999, 30.0), -900], 1000) > 0.999


@pytest.mark.parametrize("densities", [[], [1.0, np.nan]])
def test_densities_that_are_no_numbers_are_an_error(densities):
    with pytest.raises(ValueError, match="densities"):
        linkage_bound(densities, 10)


def test_small_strata_cost_one_person_each_and_no_more():
    sizes = np.array([900, *[5] * 20])
    strata = np.repeat(np.arange(21), sizes * 4)
    densities = -np.log(sizes / 1000)[strata]
    assert linkage_bound(densities, 1000) > 0.1
    assert 0.021 <= stratified_bound(densities, sizes[strata], sizes.repeat(sizes), 1000) < 0.023
