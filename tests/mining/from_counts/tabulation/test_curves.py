import numpy as np
import pytest
from statsmodels.duration.survfunc import survdiff

from tests.support.cohorts import EXACT, counted, kaplan_meier, simulated

KEYS = {"survival_curves": ["b.plan"], "time": "days"}


@pytest.mark.parametrize(
    "days_a_unit", [1, 30, 365, 365.25], ids=["days", "months", "years", "real"]
)
def test_without_noise_they_are_kaplan_and_meiers(days_a_unit):
    frame = simulated(1_200)
    frame["days"] /= days_a_unit
    frame["days"] = np.ceil(frame["days"]) if days_a_unit % 1 == 0 else frame["days"]
    curves = counted(frame, epsilon=EXACT, **KEYS).result["survival_curves"]
    assert [curve.level for curve in curves] == ["basic", "full", "plus"]
    for curve in curves:
        own = frame[frame["plan"] == curve.level]
        expected = kaplan_meier(own["days"], own["dead"], curve.times)
        assert curve.survival == pytest.approx(expected, abs=0.005)
        assert curve.at_risk[3] == (own["days"] > curve.times[3]).sum()
        assert curve.times[-1] > 0.95 * own["days"].max()
    p = survdiff(frame["days"], frame["dead"], frame["plan"])[1]
    assert curves[0].log_rank_p == pytest.approx(p, rel=0.1)


def test_the_study_file_can_name_times():
    frame = simulated(3_000)
    curve = counted(frame, bands={"a.days": [365, 730]}, **KEYS).result["survival_curves"][0]
    own, place = frame[frame["plan"] == curve.level], curve.times.index(730)
    expected = kaplan_meier(own["days"], own["dead"], 730)
    assert 365 in curve.times and curve.survival[place] == pytest.approx(expected, abs=0.04)


def test_with_noise_intervals_cover_and_the_test_keeps_its_level():
    population, hits, rejections = simulated(20_000), [], 0
    population["plan"] = np.random.default_rng(0).permutation(population["plan"])
    for seed in range(40):
        sample = population.sample(1_500, random_state=seed)
        curves = counted(sample, seed=seed, epsilon=2, **KEYS).result["survival_curves"]
        rejections += curves[0].log_rank_p < 0.05
        true = kaplan_meier(
            population["days"], population["dead"], max(curves, key=lambda c: len(c.times)).times
        )
        for curve in curves:
            assert (np.diff(curve.survival) <= 0).all()
            hits += [
                low <= own <= high
                for own, (low, high) in zip(true, curve.survival_ci, strict=False)
            ]
    assert 0.91 < np.mean(hits) < 0.99 and rejections <= 5
