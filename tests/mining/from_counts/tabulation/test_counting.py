"""What is asked, what it costs, and that nothing but noisy answers decides either."""

import numpy as np
import pytest

from ppdm.common.model.queries import Banding
from ppdm.common.model.study_config import StudyConfig
from ppdm.mining.from_counts.registry import drowning_warning
from ppdm.secure.accounting import FURTHER_DELTA, rho_of
from tests.support.cohorts import BANDS, COVARIATES, analysis, counted, parties_of, simulated

ANALYSES = {
    "tables": {"tables": [["a.age", "b.plan"], ["a.dead", "b.doses"]]},
    "describe": {"describe": ["a.age", "b.plan"]},
    "odds": {"odds_ratios": ["a.age", "b.plan"], "linear": ["a.age"]},
    "hazards": {"hazard_ratios": ["a.age", "b.plan"], "time": "days"},
    "curves": {"survival_curves": ["b.plan"], "time": "days"},
}
EVERYTHING = {key: value for keys in ANALYSES.values() for key, value in keys.items()}


@pytest.mark.parametrize("keys", ANALYSES.values(), ids=ANALYSES)
@pytest.mark.parametrize("epsilon", [4, 5_000])
def test_one_persons_change_shows_in_nothing_but_the_counts(keys, epsilon):
    frame = simulated(600)
    counter = counted(frame, epsilon=epsilon, **keys)
    other = frame.copy()
    other.loc[0, ["age", "plan", "days", "dead"]] = [1e9, "unique", 1e7, 1 - frame["dead"][0]]
    assert counter.replay(analysis, parties_of(other, counter.facts.config)) > 0
    assert 0.999 < counter.rho / rho_of(epsilon) <= 1 and counter.delta <= FURTHER_DELTA / 2


def test_a_cohort_is_replayed_and_its_size_is_a_noisy_count():
    frame = simulated(3_000)
    counter = counted(frame, cohort={"a.age": {"min": 50, "max": 69}}, bands=BANDS, **EVERYTHING)
    inside = counter.in_cohort.copy()
    inside[inside.argmax()] = False
    assert counter.replay(analysis, parties_of(frame, counter.facts.config), cohort=inside) > 0
    table = counter.result["tables"][0]
    assert table.levels[0] == ("50 to < 60", "60 to < 70")
    assert counter.result["noisy_tables"].people is None
    assert table.people == pytest.approx(inside.sum(), abs=60)


def test_bands_from_the_study_file_cost_nothing():
    counter = counted(simulated(500), odds_ratios=COVARIATES, bands=BANDS)
    assert len(counter.rounds) == 1
    assert not any(isinstance(query, Banding) for query, _ in counter.asked)


@pytest.mark.parametrize("people", [12, 60, 400])
@pytest.mark.parametrize("epsilon", [0.01, 1, 1e6])
@pytest.mark.parametrize("odd", ["none", "constant", "empty", "cohort"])
def test_nothing_fails_on_tiny_or_odd_data(people, epsilon, odd):
    frame, keys = simulated(people), dict(EVERYTHING)
    frame.loc[[0, 1], "dead"] = [0, 1]
    if odd == "constant":
        frame = frame.assign(age=50.0, plan="basic", days=0.0)
    if odd == "empty":
        frame = frame.assign(
            age=np.r_[1, [np.nan] * (people - 1)], plan=[*map(str, "x" + frame.index.astype(str))]
        )
    if odd == "cohort":
        keys["cohort"] = {"a.age": {"min": 500}}
    result = counted(frame, epsilon=epsilon, **keys).result
    assert len(result["tables"]) == 2 and result["odds_model"].outcome == "1"


def test_drowning_is_told_from_public_facts():
    keys = {"name": "s", "label": "dead", "parties": ["a", "b"], "classifiers": []}
    config = StudyConfig(**keys, odds_ratios=COVARIATES, epsilon=1)
    warning = drowning_warning(config, 300)
    enough = float(warning.split("an epsilon of ")[1].split()[0])
    assert drowning_warning(config.replace(epsilon=enough), 300) is None
    assert drowning_warning(config.replace(epsilon=enough * 0.85), 300)
    assert drowning_warning(config, 50_000) is drowning_warning(config, None) is None
    assert drowning_warning(config.replace(epsilon=0.001), None)


def test_what_the_noise_hides_is_said_and_not_given_as_a_figure():
    frame = simulated(600)
    (warning,) = counted(frame, cohort={"a.age": {"min": 600}}, **EVERYTHING).result["warnings"]
    assert warning.startswith("The cohort is empty")
    result = counted(frame.assign(days=0), **ANALYSES["curves"]).result
    assert "no survival curve by 'b.plan'" in result["warnings"][0]
    frame["plan"] = np.resize(BANDS["b.plan"], 600)
    studies = (counted(frame, seed=n, epsilon=0.8, describe=["b.plan"]) for n in range(10))
    found = [study.result["description"][0].standardised_difference for study in studies]
    assert None in found and all(each is None or each > 0.1 for each in found)
