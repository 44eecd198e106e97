import math

import numpy as np
import pandas as pd
import pytest

import ppdm
from ppdm.common.data.frames import table_from_frame
from ppdm.measures.linkage.herranz import disclosure_risk
from ppdm.measures.moments import summarise
from ppdm.measures.utility.loss import information_loss
from tests.measures.made import mixed, numbers


def loss(original, released):
    return information_loss(table_from_frame(original), table_from_frame(released))


def test_nothing_is_lost_by_a_copy_and_nothing_is_measured_without_numbers():
    frame = mixed()
    assert loss(frame, frame) == 0
    assert loss(frame[["colour", "constant"]], frame[["colour", "constant"]]) is None


def test_a_shift_of_one_standard_error_loses_68_percent_of_the_mean():
    frame = pd.DataFrame({"x": np.tile([0.0, 2.0], 50)})
    # The variance is kept. Of 19 quantiles, all but the median lie in a run of equal values.
    median = math.erf(0.1 / (0.05 * 2 / 0.05) / math.sqrt(2))
    expected = (0.6827 + 0 + (18 + median) / 19) / 3
    assert loss(frame, frame + 0.1) == pytest.approx(expected, abs=1e-4)


def test_a_resample_loses_about_half_of_every_statistic():
    frame = numbers(2000, 3)
    losses = [loss(frame, frame.sample(frac=1, replace=True, random_state=i)) for i in range(60)]
    assert np.mean(losses) == pytest.approx(0.5, abs=0.04)


@pytest.mark.parametrize("strength", [0.1, 0.5, 2])
def test_assess_undoes_a_disguise_and_leaves_the_noise_in(strength):
    frame = numbers(1000)
    plain = ppdm.sanitize(frame, "additive-noise", label="y", strength=strength, seed=0)
    assert ppdm.assess(frame, plain.table, label="y").information_loss == plain.information_loss
    disguised = ppdm.sanitize(frame, label="y", strength=strength, scale="raw", seed=0)
    assert disguised.information_loss == pytest.approx(plain.information_loss)
    rotated = ppdm.sanitize(plain.table, "rotation", label="y", seed=0)
    for release in (disguised, rotated) if strength < 1 else (disguised,):
        found = ppdm.assess(frame, release.table, label="y").information_loss
        # The fit hides the error of the means, which is one statistic in five.
        assert plain.information_loss - 0.2 < found < plain.information_loss + 0.1
        assert found > plain.information_loss / 2


def test_disclosure_risk_by_hand():
    original = pd.DataFrame({"a": [10.0, 20.0, 30.0, 40.0], "b": [100.0, 0.0, 100.0, 100.0]})
    released = original.assign(a=[20.0, 10.0, 30.0, 42.0])
    # Knowing a, two people link. Knowing b too, all four do.
    linkage = (2 / 4 + 4 / 4) / 2
    # Five values are exact, and 40 is within 5% to 10% of 42.
    interval = (5 * 10 + 6) / 80
    found = disclosure_risk(table_from_frame(original), table_from_frame(released))
    assert found == pytest.approx((linkage + interval) / 2)
    text = table_from_frame(pd.DataFrame({"c": ["u", "v"]}))
    assert disclosure_risk(text, text) is None


def test_a_summary_equals_numpys_far_from_zero():
    values = 1e12 + np.random.default_rng(0).normal(size=1000)
    values[::7] = np.nan
    known = values[~np.isnan(values)]
    expected = (len(known), known.mean(), (known - 1e12).var(), known.min(), known.max())
    assert summarise(values) == pytest.approx(expected, rel=1e-12)
    assert summarise(np.full(9, 0.1)).variance == 0
