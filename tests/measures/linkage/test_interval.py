import numpy as np
import pandas as pd
import pytest

import ppdm
from ppdm.measures.linkage.interval import robust_deviation
from tests.measures.made import shuffled

CODE = -666666666.0


def interval(original, released):
    return ppdm.assess(pd.DataFrame({"x": original}), pd.DataFrame({"x": released})).interval


def amounts(zeros, rows=2000):
    rng = np.random.default_rng(0)
    return np.where(rng.random(rows) < zeros, 0, rng.normal(5000, 1000, rows).round())


def costs():
    return np.random.default_rng(0).lognormal(5, 1.5, 2000).round()


def test_the_spread_of_ordinary_data_is_its_standard_deviation():
    for values in (amounts(0), amounts(0.97), np.arange(100.0) % 2, np.arange(100.0) % 5):
        assert robust_deviation(values) == pytest.approx(values.std())


@pytest.mark.parametrize("holders", [1, 200])
@pytest.mark.parametrize("values", [amounts(0), amounts(0.95), np.arange(2000.0) % 2])
def test_an_extreme_code_does_not_widen_the_spread_however_many_hold_it(values, holders):
    assert robust_deviation(np.r_[values, [CODE] * holders, np.nan]) == pytest.approx(values.std())


@pytest.mark.parametrize("zeros", [0, 0.9])
@pytest.mark.parametrize(
    "disguise", [lambda x: x, lambda x: (x + 3) / 7000], ids=["real", "disguised"]
)
@pytest.mark.parametrize("leaves_as", [CODE, 0])
def test_one_extreme_value_does_not_blind_interval_risk(zeros, disguise, leaves_as):
    values = amounts(zeros)
    noisy = values + np.random.default_rng(1).normal(0, 0.05 * values.std(), len(values))
    without = interval(values, disguise(noisy))
    assert without > 0.6
    found = interval(np.r_[values, CODE], disguise(np.r_[noisy, leaves_as]))
    assert found == pytest.approx(without, abs=0.03)


def test_a_disguise_that_is_not_linear_is_undone():
    assert interval(amounts(0), np.exp(amounts(0) / 1000)) == 1


@pytest.mark.parametrize("values", [amounts(0.45), np.arange(2000.0) % 11, costs()])
def test_values_that_an_unrelated_table_hits_are_no_risk(values):
    assert interval(values, values) == 1
    assert interval(values, shuffled(pd.Series(values)).to_numpy()) < 0.02


def test_a_skewed_cost_is_released_under_a_strict_ceiling():
    frame = pd.DataFrame({"cost": costs(), "y": ["p", "q"] * 1000})
    release = ppdm.sanitize(frame, label="y", max_risk=0.1, seed=0)
    assert release.interval <= 0.1 and release.settings["strength"] < 2


def test_interval_risk_needs_eleven_values_and_skips_what_the_median_gets():
    few = np.arange(100.0) % 10
    assert interval(few, few) is None
    mostly_zero = np.r_[np.zeros(980), np.arange(20) + 100.0]
    assert interval(mostly_zero, mostly_zero * 0) == 0
    assert interval(mostly_zero, mostly_zero) == 1
