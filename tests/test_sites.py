"""Whole studies in which several hospitals act as one party."""

import numpy as np
import pandas as pd
import pytest

import ppdm
from benchmarks.identities import FIELDS, identities
from ppdm.client.governance.spending import costs_in, most_spent
from ppdm.client.store.workspace import Workspace
from ppdm.common.basics.errors import InputError, StudyFailed
from tests.support.cohorts import simulated
from tests.support.federation import Federation

PEOPLE = simulated(600).assign(id=lambda frame: [f"p{n:04}" for n in frame.index])
HOSPITAL, INSURER = PEOPLE[["id", "age", "smoker", "days", "dead"]], PEOPLE[["id", "plan", "doses"]]
SITES = {"hospital": ["north", "south"]}
EXACT = {"label": "dead", "classifiers": [], "epsilon": 1e9, "seed": 0}
SMOKERS = {"describe": ["hospital.smoker"], "bands": {"hospital.smoker": ["no", "yes"]}}


def report_of(parties, **keys):
    return ppdm.simulate(parties, **{"id": "id", **EXACT, **keys}).to_dict()


def counts(frame, column):
    return pd.crosstab(frame[column], frame["dead"]).to_numpy().tolist()


def test_two_sites_give_what_the_pooled_table_gives():
    covariates = ["hospital.age", "insurer.plan"]
    keys = dict.fromkeys(("describe", "odds_ratios", "hazard_ratios"), covariates)
    keys |= {"time": "days", "tables": [covariates], "cohort": {"hospital.age": {"min": 45}}}
    keys["bands"] = {"hospital.age": [55, 65], "insurer.plan": ["basic", "plus", "full"]}
    by_age = HOSPITAL.sort_values("age")
    # Ten people are at both, where the second site's values must not count.
    south = pd.concat([by_age[250:], by_age[240:250].assign(age=99, dead=1)])
    tables = {"insurer": INSURER, "north": by_age[:250], "south": south}
    found = report_of(tables, sites=SITES, **keys)
    pooled = report_of({"insurer": INSURER, "hospital": HOSPITAL}, **keys)
    assert found["tables"] == pooled["tables"] and found["odds_ratios"] == pooled["odds_ratios"]
    assert [d["counts"] for d in found["description"]] == [
        d["counts"] for d in pooled["description"]
    ]
    ours, theirs = ([r["hazard_ratio"] for r in each["hazard_ratios"]] for each in (found, pooled))
    assert ours == pytest.approx(theirs, rel=0.02)
    assert found["matching"]["sites"] == {"hospital": {"north": 250, "south": 350}}
    assert found["matching"]["at_earlier_site"] == {"south": 10}
    assert "share 10 IDs" in found["warnings"][0]


def test_several_groups_of_which_one_is_optional():
    tables = {"north": HOSPITAL[:200], "south": HOSPITAL[200:]}
    tables |= {"east": INSURER[:500:2], "west": INSURER[1:500:2]}
    report = report_of(
        tables,
        sites=SITES | {"insurer": ["east", "west"]},
        optional_parties=["insurer"],
        describe=["insurer.plan"],
    )
    [plans], plan = report["description"], PEOPLE["plan"].where(PEOPLE.index < 500, "no record")
    assert plans["counts"] == counts(PEOPLE.assign(plan=plan), "plan")
    assert report["matching"]["no_record"] == {"insurer": 100}


def test_categories_that_sites_spell_differently_are_warned_of():
    south = HOSPITAL[300:].replace({"smoker": {"yes": "Y", "no": "N"}})
    tables = {"north": HOSPITAL[:300], "south": south}
    [warning] = report_of(tables, sites=SITES, describe=["hospital.smoker"])["warnings"]
    assert "'hospital.smoker' at north are none of those at south" in warning


def test_sites_alone_cut_a_numeric_label():
    tables = {"north": HOSPITAL[::2], "south": HOSPITAL[1::2]}
    report = report_of(tables, sites=SITES, label="age", label_bands=3, **SMOKERS)
    assert report["description"][0]["totals"][1] == pytest.approx([200] * 3, abs=30)


@pytest.mark.parametrize(
    ("south", "message"),
    [
        (HOSPITAL[300:].assign(id=HOSPITAL["id"].array[:300]), "share 300 IDs.*north-17"),
        (HOSPITAL[300:].drop(columns="dead"), "north has the label 'dead', and south does not"),
        (HOSPITAL[300:].replace({"dead": {1: 2}}), "only north has '1'.*only south has '2'"),
        (HOSPITAL[300:].rename(columns={"age": "yrs"}), "north offers 'age'.*south offers 'yrs'"),
        (HOSPITAL[300:].assign(smoker=np.arange(300) % 2), "'smoker' holds categories at north"),
    ],
    ids=["their own IDs", "no label", "other classes", "another heading", "numbers for codes"],
)
def test_sites_that_do_not_fit_are_named_before_anything_is_spent(south, message):
    with pytest.raises(StudyFailed, match=message) as failure:
        report_of({"north": HOSPITAL[:300], "south": south}, sites=SITES, classifiers=["scorecard"])
    assert "Nothing was spent" in str(failure.value)


def test_a_column_that_is_empty_at_a_site_is_named_there():
    with pytest.raises(InputError, match="south: This site has no value in 'smoker'"):
        south = HOSPITAL[300:].assign(smoker=None)
        report_of({"north": HOSPITAL[:300], "south": south}, sites=SITES, **SMOKERS)


def test_sites_are_matched_on_names_and_each_is_charged_for_its_own(tmp_path):
    people = pd.concat([identities(600, 0)[list(FIELDS[:4])], PEOPLE], axis=1)
    hospital = people.drop(columns=["plan", "doses"])
    tables = {"north": hospital[:300], "south": hospital[280:]}
    tables["insurer"] = people.drop(columns=["age", "smoker", "days", "dead"])[10:]
    with Federation(tmp_path) as federation:
        federation.start().join(*tables)
        keys = {"label": "dead", "parties": ["hospital", "insurer"], "sites": SITES, "epsilon": 1e3}
        uid = federation.open(
            tables=tables, match_on=FIELDS[:4], classifiers=["scorecard"], **keys
        ).uid
        reports = federation.run(id="id")
        north, south = (Workspace(federation.homes[site].path, uid) for site in SITES["hospital"])
        at_north, at_south = (
            each.copy.has_record(each.copy.rows("matched")) for each in (north, south)
        )
        charges = [(cost.workspace, cost.rho) for cost in costs_in(south.home)]
        own, others = (
            most_spent(charges, "id", ids) for ids in (south.copy.ids(), south.copy.ids()[:20])
        )
    assert (at_north.sum(), at_south.sum()) == (290, 300) and (at_north != at_south).all()
    assert 0.3 < at_north[:100].mean() < 0.7  # The order of the rows mixes the sites.
    assert own == pytest.approx(reports["south"]["privacy"]["rho"]) and others == 0
    assert reports["north"]["models"] == reports["south"]["models"] == reports["insurer"]["models"]
    assert reports["north"]["models"]["scorecard"]["on_original"]["auc"] > 0.6
    assert reports["north"]["combined"] != reports["south"]["combined"]
    assert min(reports[site]["combined"]["auc"] for site in SITES["hospital"]) > 0.55
    assert "combined" not in reports["insurer"]


def test_the_noise_is_as_large_as_is_stated():
    random = np.random.default_rng(0)
    people = pd.DataFrame(random.integers(0, [15, 15, 2], (20_000, 3)), columns=["a", "b", "dead"])
    people = people.reset_index(names="id")
    report = report_of(
        {"north": people[:5_000], "south": people[5_000:9_000], "west": people[9_000:]},
        sites={"hospital": ["north", "south", "west"]},
        epsilon=4,
        tables=[["hospital.a", "hospital.b"]],
        bands=dict.fromkeys(["hospital.a", "hospital.b"], tuple(range(1, 15))),
    )
    [table] = report["tables"]
    errors = np.array(table["counts"]) - pd.crosstab(people["a"], people["b"]).to_numpy()
    assert errors.std() == pytest.approx(table["noise"], rel=0.15) and abs(errors.mean()) < 0.5
