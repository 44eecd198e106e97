"""In a private study, one person's values reach nobody but through a noisy answer."""

import numpy as np
import pytest
from scipy.stats import kstest

from ppdm.common.model.bands import Bands
from ppdm.secure.masked_sum import shuffled_total
from tests.support.cohorts import simulated
from tests.support.replay import Run

PEOPLE = simulated(500).assign(id=lambda frame: [f"p{n:04}" for n in frame.index])
COVARIATES = ["hospital.age", "insurer.plan"]
OF_SITES = {
    "label": "dead",
    "parties": ["hospital", "insurer"],
    "sites": {"hospital": ["north", "south"]},
    "classifiers": ["scorecard"],
    "epsilon": 30,
    "time": "days",
    "describe": ["hospital.smoker", "insurer.doses"],
    "crossing": [["hospital.smoker", "insurer.plan"]],
    "odds_ratios": COVARIATES,
    "hazard_ratios": COVARIATES,
    "survival_curves": ["insurer.plan"],
    "cohort": {"hospital.age": {"min": 50}, "insurer.doses": {"max": 8}},
}
OF_A_NUMBER = {"label": "days", "label_bands": 3, "classifiers": ["scorecard"], "epsilon": 30}
IN_COHORT = PEOPLE.query("age >= 50 and doses <= 8 and dead == 0").index[0]


def at_sites(frame):
    hospital = frame[["id", "age", "smoker", "days", "dead"]]
    return {"north": hospital[:300], "south": hospital[295:], "insurer": at_insurer(frame)}


def at_one_hospital(frame):
    return {"hospital": frame[["id", "age", "smoker", "days"]], "insurer": at_insurer(frame)}


def at_insurer(frame):
    return frame[["id", "plan", "doses"]]


def neighbour(**values):
    frame = PEOPLE.copy()
    for column, value in values.items():
        frame.loc[IN_COHORT, column] = value
    return frame


@pytest.fixture(scope="module")
def of_sites(tmp_path_factory):
    return Run(tmp_path_factory.mktemp("sites"), at_sites(PEOPLE), OF_SITES)


@pytest.fixture(scope="module")
def of_a_number(tmp_path_factory):
    return Run(tmp_path_factory.mktemp("number"), at_one_hospital(PEOPLE), OF_A_NUMBER)


@pytest.mark.parametrize(
    ("changed", "values"),
    [
        ("north", {"age": 900, "smoker": "a pipe", "days": 1e6, "dead": 1}),
        ("insurer", {"plan": None, "doses": 5000}),
    ],
    ids=["a rare and extreme person who dies", "a person who leaves the cohort"],
)
def test_nothing_but_noisy_answers_rests_on_a_person(of_sites, tmp_path, changed, values):
    again = Run(tmp_path, at_sites(neighbour(**values)), OF_SITES, of_sites)
    assert not of_sites.differences(again, changed)
    assert sum(of_sites.moved(again).values()) > 10
    assert ("file", "hazard-ratios.csv") in again.seen["south"]


def test_nor_do_the_bands_of_a_numeric_label(of_a_number, tmp_path):
    tables = at_one_hospital(neighbour(age=None, smoker="a pipe", days=-1e6))
    again = Run(tmp_path, tables, OF_A_NUMBER, of_a_number)
    assert not of_a_number.differences(again, "hospital")
    assert sum(of_a_number.moved(again).values()) > 3


def test_the_replay_finds_a_band_edge_that_rests_on_the_data(tmp_path, monkeypatch):
    codes = Bands.codes

    def centred(bands, column):
        if bands.column == "age":
            column = column.with_values(column.values - np.nanmean(column.values) + 60)
        return codes(bands, column)

    monkeypatch.setattr(Bands, "codes", centred)
    keys = {"label": "smoker", "classifiers": [], "crossing": [COVARIATES]}
    first = Run(tmp_path / "first", at_one_hospital(PEOPLE), keys)
    again = Run(tmp_path / "again", at_one_hospital(neighbour(age=900)), keys, first)
    assert any("people moved" in each for each in first.differences(again, "hospital"))


def test_the_aggregator_cannot_tell_who_is_in_the_cohort(of_sites):
    """The other parties cannot either: the replay shows that they receive the same."""
    outside, junk_places = len(PEOPLE.query("age < 50 or doses > 8")), []
    for plan, parts in of_sites.sums.values():
        assert plan.senders == ("north", "south", "insurer")
        assert all(kstest(part / 2**32, "uniform").pvalue > 1e-6 for part in parts)
        sums = shuffled_total(parts)
        is_junk = sums >= plan.cells
        # Those outside look like the padding, whose length has the table's noise in it.
        assert is_junk.sum() > outside
        assert kstest(sums[is_junk] / 2**32, "uniform").pvalue > 1e-6
        junk_places.append(is_junk[: len(PEOPLE)])
    # No place is junk in one table after another, as a person's own would be.
    often = np.mean(junk_places, axis=0)
    assert len(junk_places) > 20 and often.max() < often.mean() + 0.45
