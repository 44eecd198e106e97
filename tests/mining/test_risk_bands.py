import numpy as np
import pytest

from ppdm.mining.risk_bands import risk_bands


@pytest.mark.parametrize("seed", range(20))
def test_no_band_nor_its_difference_from_the_flagged_is_small(seed):
    rng = np.random.default_rng(seed)
    risks, people = rng.random(30).round(1 + seed % 2) ** 3, rng.geometric(0.1, 30) - 1
    cases, flagged = rng.binomial(people, risks), people[risks > 0.8].sum()
    bands = risk_bands(risks, people, cases, flagged, 15)
    assert min(band.people for band in bands) >= 15
    assert [b.predicted for b in bands] == sorted((b.predicted for b in bands), reverse=True)
    order = np.argsort(-risks)
    found_in_top = dict(zip(people[order].cumsum(), cases[order].cumsum(), strict=True))
    ends, found = np.cumsum([(band.people, band.cases) for band in bands], axis=0).T
    assert found.tolist() == [found_in_top[end] for end in ends]
    assert ends[-1] == people.sum()
    assert all(end == flagged or abs(end - flagged) >= 15 for end in ends[:-1])


def test_too_few_test_rows_give_no_band():
    assert risk_bands(np.array([0.1, 0.9]), np.array([5, 4]), np.array([0, 4]), 4, 10) == ()
