"""Odds and hazard ratios against statsmodels on the pooled rows."""

import numpy as np
import pandas as pd
import pytest

from tests.support.cohorts import BANDS, COVARIATES, EXACT, counted, logs_of, pooled_fit, simulated

pytestmark = pytest.mark.filterwarnings("ignore:::statsmodels")


def apart(frame, result, kind, *columns):
    """The furthest coefficient in standard errors, and the furthest standard error as a share."""
    found, (expected, errors) = logs_of(result, kind), pooled_fit(frame, result, kind, *columns)
    widths = (found[:, 2] - found[:, 1]) / 3.92
    return (np.abs(found[:, 0] - expected) / errors).max(), np.abs(widths / errors - 1).max()


@pytest.mark.parametrize("linear", [[], ["b.doses"]])
def test_without_noise_the_fits_are_the_pooled_ones(linear):
    frame, names = simulated(1_500), ["b.plan", "a.smoker", "b.doses"]
    frame.loc[:49, "doses"] = np.nan
    keys = {"odds_ratios": names, "hazard_ratios": names, "time": "days", "linear": linear}
    result = counted(frame, epsilon=EXACT, **keys).result
    assert np.less(apart(frame, result, "odds"), (0.25 if linear else 0.02, 0.03)).all()
    assert np.less(apart(frame, result, "hazard"), (0.4, 0.04)).all()
    assert result["odds_model"].widening == 1 and result["odds_model"].negligible_at is None
    assert result["odds_ratios"][-1].level == "(missing)" and "warnings" not in result


def test_a_public_cohort(shared):
    frame, names = pd.read_csv(shared / "data/nwtco.csv.gz"), ["a.histol", "b.stage", "b.age"]
    keys = {"odds_ratios": names, "hazard_ratios": names, "time": "edrel", "linear": ["b.age"]}
    result = counted(frame, "rel", epsilon=EXACT, **keys).result
    assert apart(frame, result, "odds", "rel")[0] < 0.25
    assert apart(frame, result, "hazard", "rel", "edrel")[0] < 0.5


def test_intervals_allow_for_the_noise():
    """The people stay the same, so that the estimates vary by the noise alone."""
    frame, keys = simulated(3_000), {"odds_ratios": COVARIATES, "bands": BANDS}
    keys["reference"] = {"a.smoker": "no", "b.plan": "basic"}
    exact = logs_of(counted(frame, epsilon=EXACT, **keys).result, "odds")
    results = [counted(frame, seed=seed, epsilon=1, **keys).result for seed in range(40)]
    found = np.array([logs_of(result, "odds") for result in results])
    errors, sampling = ((own[..., 2] - own[..., 1]) / 3.92 for own in (found, exact))
    implied = np.sqrt(np.median(errors, axis=0) ** 2 - sampling**2)
    assert (found[..., 0].std(axis=0) / implied).mean() == pytest.approx(1, abs=0.15)
    model = results[0]["odds_model"]
    assert model.widening == pytest.approx(np.median(errors / sampling), rel=0.15)
    again = counted(frame, epsilon=model.negligible_at, **keys).result
    assert again["odds_model"].widening == pytest.approx(1.05, abs=0.03)


@pytest.mark.parametrize(
    ("classes", "event", "expected"),
    [((0, 1), None, "1"), (("No", "Yes"), None, "Yes"), (("b", "a"), None, "b"), ((0, 1), 0, "0")],
)
def test_the_event(classes, event, expected):
    frame = simulated(1_000)
    is_common = (frame["age"] > 52) ^ (frame.index % 10 == 0)
    frame["dead"] = np.take(classes, is_common.astype(int))
    keys = {"odds_ratios": ["a.age"], "linear": ["a.age"], "event": event}
    result = counted(frame, epsilon=50, **keys).result
    assert result["odds_model"].outcome == expected
    assert (result["odds_ratios"][0].ratio > 1) == (expected == str(classes[1]))


def test_references_and_the_order_of_bands():
    keys = {"odds_ratios": ["a.age", "b.plan", "a.smoker"], "bands": BANDS}
    reference = {"a.age": 65, "b.plan": "FULL", "a.smoker": "never"}
    result = counted(simulated(1_000), epsilon=EXACT, reference=reference, **keys).result
    assert [(r.level, r.reference) for r in result["odds_ratios"]] == [
        *((level, "60 to < 70") for level in ("< 50", "50 to < 60", ">= 70")),
        *(("basic", "full"), ("plus", "full"), ("yes", "no")),
    ]
    assert "'never', or no such level, so its reference is 'no'" in result["warnings"][0]


def test_what_has_no_estimate_is_left_empty_and_explained():
    frame = simulated(800)
    frame.loc[:3, "plan"], frame["twin"] = "thin", frame["smoker"]
    frame.loc[frame.index[frame["dead"] == 0][-30:], "plan"] = "safe"
    keys = {"odds_ratios": ["b.plan", "a.smoker", "b.twin"]}
    result = counted(
        frame, epsilon=EXACT, bands={"b.plan": [*BANDS["b.plan"], "thin", "safe"]}, **keys
    ).result
    assert [r.level for r in result["odds_ratios"] if r.ratio] == ["plus", "full"]
    thin, separated, *repeated = result["warnings"]
    assert "'thin', with under 10" in thin and "'safe'" in separated and len(repeated) == 2


@pytest.mark.parametrize("linear", [[], ["b.doses"]])
def test_a_covariate_that_nobody_has_gets_no_ratio(linear):
    frame, names = simulated(1_000).assign(doses=np.nan), ["a.smoker", "b.doses"]
    result = counted(frame, epsilon=4, odds_ratios=names, linear=linear).result
    assert {each.column for each in result["odds_ratios"]} == {"smoker"}
    assert any("'b.doses' has no odds ratio" in each for each in result["warnings"])
