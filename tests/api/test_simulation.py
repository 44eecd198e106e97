import json

import numpy as np
import pandas as pd
import pytest

import ppdm
from ppdm.api import simulation, vertical_split
from ppdm.common.model.options import PartyOptions
from tests.support.commands import run
from tests.support.federation import PLAIN
from tests.support.people import population, split
from tests.support.sweeps import mostly_soak

LABELLED = [
    *("abalone", "absenteeism", "adult", "bankruptcy", "coil2000", "credit", "dermatology"),
    *("diabetes", "heart", "heart-failure", "iris", "kddcup", "obs-network", "optdigits"),
    *("retinopathy", "student", "vehicle", "weather", "wine", "wine-quality", "census-income"),
]


def simulated(path, rows=None, keys=None, **options):
    label, chosen = pd.read_csv(path, nrows=0).columns[-1], PartyOptions(**options)
    datasets = vertical_split.read_and_split(path, label, 3, chosen)
    if rows and datasets["party1"].rows > rows:
        sample = np.random.default_rng(0).permutation(datasets["party1"].rows)[:rows]
        datasets = {party: dataset.take(sample) for party, dataset in datasets.items()}
    config = simulation.config_for(list(datasets), label, keys or {}, chosen)
    return simulation.run(datasets, config, chosen, seed=1, baseline=False, out=None).report


@pytest.mark.parametrize("name", mostly_soak(LABELLED, "absenteeism", "adult", "credit", "weather"))
def test_every_labelled_file_runs_under_the_ceiling(shared, name):
    report = simulated(next((shared / "data").glob(f"{name}.csv*")), rows=3000, keys=PLAIN)
    assert all(metrics.risk.highest <= 0.2 for metrics in report.parties.values())
    assert all(model.on_original.rows == report.rows.test for model in report.models.values())


def test_a_tiny_table_runs_whatever_the_seed_unless_a_blind_guess_breaks_the_ceiling(shared):
    weather = ppdm.read_table(shared / "data" / "weather.csv")
    for seed in range(20):
        assert ppdm.sanitize(weather.iloc[:, 2:], label="play", seed=seed).linkage <= 0.2
    with pytest.raises(ppdm.PrivacyRefusal, match="too few to hold within the ceiling"):
        ppdm.sanitize(weather.iloc[:, 2:], label="play", max_risk=0.01, seed=1)


def test_a_measurement_is_no_class_label(shared):
    with pytest.raises(ppdm.InputError, match="class label"):
        simulated(shared / "data" / "forestfires.csv")


def test_strength_0_leaves_one_column_in_seven_of_vehicle_unchanged(shared):
    report = simulated(shared / "data" / "vehicle.csv", settings={"strength": 0})
    assert [round(metrics.unchanged_columns, 3) for metrics in report.parties.values()] == [
        0.143
    ] * 3
    assert report.joint_risk.linkage > 0.99


def figures_of(tables, **options):
    options = {"classifiers": ["cart", "c45"], **options}
    return ppdm.simulate(tables, id="id", label="outcome", seed=1, **options).to_dict()


def test_a_seed_fixes_the_report_whatever_the_order_of_rows():
    tables = split(population())
    asked = {
        "id": "id",
        "label": "outcome",
        "max_joint_risk": 1,
        "classifiers": ["scorecard", "cart"],
    }
    report = ppdm.simulate(tables, seed=1, **asked).to_dict()
    backwards = {party: table[::-1] for party, table in tables.items()}
    assert ppdm.simulate(backwards, seed=1, **asked).to_dict() == report
    assert ppdm.simulate(tables, seed=2, **asked).to_dict() != report
    assert report["joint_risk"]["linkage"] > max(
        p["risk"]["linkage"] for p in report["parties"].values()
    )
    assert "cart" in report["baseline"]


def test_odd_and_repeated_column_names_give_the_same_figures(tmp_path):
    tables = split(population())
    odd = {
        "age": "weight (kg)",
        "ward": "<b>x</b>",
        "claims": "weight (kg)",
        "plan": "=1+1",
        "doses": "owner's age",
        "visits": "a.class",
    }
    plain = figures_of(tables, max_joint_risk=1)
    report = figures_of(
        {party: table.rename(columns=odd) for party, table in tables.items()},
        out=tmp_path,
        max_joint_risk=1,
    )
    assert (report["models"], report["patterns"]) == (plain["models"], plain["patterns"])
    assert [f["column"] for f in report["features"]] == [
        odd[f["column"]] for f in plain["features"]
    ]
    assert json.loads((tmp_path / "report.json").read_text()) == report
    assert "<b>x</b>" not in (tmp_path / "parties" / "hospital" / "report.html").read_text()


def test_dates_and_declared_codes_come_back_in_rules(tmp_path):
    rng = np.random.default_rng(0)
    days, region = rng.integers(0, 1000, 800), rng.integers(1, 4, 800)
    admitted = pd.DataFrame(
        {"id": range(800), "admitted": pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D")}
    )
    regions = pd.DataFrame(
        {"id": range(800), "region": region, "outcome": ((days > 500) & (region != 2)).astype(int)}
    )
    report = figures_of(
        {"a": admitted, "b": regions}, categorical="region", strength=0.1, out=tmp_path
    )
    assert report["classes"] == ["0", "1"]
    assert "2021-0" in (tmp_path / "parties" / "a" / "rules.txt").read_text()
    assert "2021-0" not in (tmp_path / "parties" / "b" / "rules.txt").read_text()
    tree = json.loads((tmp_path / "parties" / "b" / "model-cart.json").read_text())
    assert ["2"] in next(f["categories"] for f in tree["features"] if f["column"] == "region")


def test_a_party_may_bring_only_the_label():
    people = population()
    report = figures_of(
        {"registry": people[["id", "outcome"]], "clinic": people.drop(columns="outcome")}
    )
    assert (
        report["parties"]["registry"]["risk"]["linkage"] is None
        or report["parties"]["registry"]["risk"]["linkage"] < 0.01
    )
    assert report["models"]["cart"]["on_original"]["accuracy"] > 0.65


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"strenght": 1}, ppdm.InputError, "strength"),
        ({"sensitive": ["claim"]}, ppdm.InputError, "claims"),
        ({"classifiers": ["c4.5"]}, ppdm.InputError, "c45"),
        ({"drop": "outcome"}, ppdm.InputError, "No party holds the label"),
        ({"method": "none", "max_risk": 0.2}, ppdm.PrivacyRefusal, "ceiling"),
        ({"min_leaf": 1000}, ppdm.StudyFailed, "too small"),
        ({"min_leaf": 1000, "max_joint_risk": 1}, ppdm.StudyFailed, "Too few"),
    ],
)
def test_a_mistake_is_named(options, error, words):
    with pytest.raises(error, match=words):
        figures_of(split(population()), **options)


def test_the_demo_leaves_what_the_tutorial_needs_and_its_tree_can_predict(tmp_path):
    assert "Hiding failure" in run("ppdm", "demo", "--out", tmp_path).stdout
    report = json.loads((tmp_path / "report.json").read_text())
    assert report["joint_risk"]["linkage"] < report["joint_risk"]["bound"] <= 0.09
    assert (tmp_path / "study.toml").exists()
    first, *others = (pd.read_csv(tmp_path / f"{p}.csv", index_col=0) for p in report["parties"])
    joined = first.join(others, how="inner")
    joined.to_csv(tmp_path / "joined.csv")
    run(
        "ppdm",
        "predict",
        tmp_path / "model-cart.json",
        tmp_path / "joined.csv",
        "--id",
        "patient_id",
        "--out",
        tmp_path / "scores.csv",
    )
    scores = pd.read_csv(tmp_path / "scores.csv", index_col=0)
    assert (scores.iloc[:, 0] == joined["diagnosis"]).mean() > 0.85


def test_each_party_takes_its_own_quasi_identifiers():
    report = figures_of(split(population()), method="mondrian", k=5, quasi_identifiers="age,claims")
    listed = [party["settings"].get("quasi_identifiers") for party in report["parties"].values()]
    assert listed == [["age"], ["claims"], None]
