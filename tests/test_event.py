"""All of a study's outputs are about one event, and one set of classes."""

import json

import pytest

import ppdm
from tests.support.federation import Federation
from tests.support.people import population, split
from tests.support.scoring import score_together


def validated(federation, later):
    score_together(federation, later, "later")
    client, out = ppdm.Client(federation.homes["hospital"].path), federation.folder / "batch"
    client.score("study", split(later, 0)["hospital"], batch="later", approve=True, out=out)
    return json.loads((out / "validation.json").read_text())


def test_the_trees_follow_the_noisy_counts_choice_of_the_rarer_class(monkeypatch):
    people = population()
    people["outcome"] = ["a"] * 190 + ["b"] * 210
    for module in ("server.steps.count", "mining.from_counts.tabulation.counting"):
        monkeypatch.setattr(f"ppdm.{module}.chosen_event", lambda config, label: 1)
    report = ppdm.simulate(
        split(people, absent=0),
        id="id",
        label="outcome",
        classifiers=["cart"],
        odds_ratios=["insurer.plan"],
        strength=0.2,
        baseline=False,
    ).to_dict()
    outcomes = report["odds_model"]["outcome"], report["models"]["cart"]["risk_bands"]["outcome"]
    assert {report["event"], *outcomes} == {"b"}


def test_a_batch_is_validated_for_the_studys_event_and_not_its_own_rarer_class(tmp_path):
    people, later = population(), population(seed=1)
    people.loc[:150, "outcome"], later.loc[:150, "outcome"] = "well", "readmitted"
    with Federation(tmp_path) as federation:
        federation.start().join().open(tables=split(people), classifiers=("cart",))
        assert federation.run()["hospital"]["event"] == "readmitted"
        assert validated(federation, later)["event"] == "readmitted"


def test_a_band_of_the_label_that_is_not_cut_yet_is_named_by_its_number():
    tables = split(population(2000))
    study = {"label": "age", "label_bands": 2, "classifiers": [], "odds_ratios": ["insurer.plan"]}
    assert ppdm.simulate(tables, id="id", event=2, **study).to_dict()["event"].startswith("2: >=")
    with pytest.raises(ppdm.InputError, match="from 1 to 2"):
        ppdm.simulate(tables, id="id", event="2: over 55", **study)


def test_a_batchs_small_classes_are_pooled_as_the_studys_were(tmp_path):
    people, later = population(), population(seed=1)
    for frame in (people, later):
        frame.loc[100:107, "outcome"] = ["moved", "died"] * 4
    with Federation(tmp_path) as federation:
        federation.start().join().open(tables=split(people), classifiers=("cart",))
        assert "(rare)" in federation.run()["hospital"]["classes"]
        assert validated(federation, later)["models"]["cart"]["observed"]["(rare)"] == 8
