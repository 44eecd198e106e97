"""Was it worth it, who is at risk and by how much, through the real client and server."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import auc

import ppdm
from ppdm.common.model.metrics import Report, RiskBand, RiskBands
from ppdm.report.at_risk import band_rows, risk_points
from ppdm.report.opening import opening_answers
from ppdm.report.worth import contributions
from tests.report import samples


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Admission is rare, and depends on the insurer's column. The insurer lacks the healthiest."""
    rng, rows, out = np.random.default_rng(0), 4000, tmp_path_factory.mktemp("study")
    age, claims = rng.integers(20, 90, rows), rng.poisson(rng.gamma(0.8, 3, rows))
    chance = np.where(claims > 5, 0.3, 0.03) * np.where(np.arange(rows) < 800, 0.1, 1)
    admitted = np.where(rng.random(rows) < chance, "yes", "no")
    parties = {
        "hospital": pd.DataFrame({"id": range(rows), "age": age, "admitted": admitted}),
        "insurer": pd.DataFrame({"id": range(rows), "claims": claims})[800:],
    }
    ppdm.simulate(parties, id="id", label="admitted", seed=1, baseline=False, out=out)
    folders = {party: out / "parties" / party for party in parties}
    return {
        party: (
            json.loads((folder / "report.json").read_text()),
            samples.Page((folder / "report.html").read_text("utf-8")).text,
            (folder / "rules.txt").read_text("utf-8"),
        )
        for party, folder in folders.items()
    }


def test_only_a_label_holder_is_told_its_gain(study):
    (report, page, _), (other, other_page, _) = study.values()
    for model in report["models"].values():
        assert report["alone"]["boosted"]["auc"] < 0.58 < 0.68 < model["on_original"]["auc"]
    assert page.index("Yes: AUC") < page.index("Who is at risk")
    assert report["event"] == other["event"] == "yes"
    assert "alone" not in other and "Was it worth it" not in other_page
    assert "It predicts admitted = yes" in other_page


def test_who_was_lost(study):
    (report, page, _), (other, other_page, _) = study.values()
    assert [party["people"] for party in other["parties"].values()] == [4000, 3200]
    assert "of your 800 unmatched people" in report["warnings"][0]
    assert "lost in the matching differ" in page
    assert "unmatched people" not in other_page + json.dumps(other)


def test_a_rare_outcome_is_ranked_and_its_rules_give_risks(study):
    report, page, rules = study["insurer"]
    for name, model in report["models"].items():
        rows = band_rows(risk_points(Report.model_validate(report), name))
        curve = [0, *(row.false_alarms for row in rows)], [0, *(row.found for row in rows)]
        assert auc(*curve) == pytest.approx(model["on_original"]["auc"], abs=0.04)
    assert "Flag the top" in page and "insurer.claims >" in page
    assert page.count("Its Brier score") == page.count("Calibration.") == len(report["models"])
    assert "ccuracy" not in page and "balanced" not in page
    assert rules.count("% risk of yes (") == rules.count(" THEN ") > 0
    assert page.count("noise of about two") == rules.count("noise of about two") == 1


def test_contributions_are_shares_of_the_impurity_removed():
    def impurity(*leaves):
        return sum(2 * no * yes / (no + yes) for no, yes in leaves)

    whole = impurity((460, 240)) - impurity((380, 20), (60, 40), (20, 180))
    first = impurity((460, 240)) - impurity((380, 20), (80, 220))
    expected = {"hospital": first / whole, "insurer": 1 - first / whole}
    assert contributions(samples.tree()) == pytest.approx(expected)


def test_a_top_band_that_noise_may_explain_is_not_recommended():
    bands = [RiskBand(people=n, cases=k, predicted=0.5) for n, k in ((30, 2), (270, 28))]
    model = samples.model(risk_bands=RiskBands(outcome="yes", bands=bands))
    assert "Flag" not in str(opening_answers(samples.results(models={"cart": model}), None))


def test_the_group_and_its_rate_ignore_class_weights():
    bands = [RiskBand(people=n, cases=k, predicted=0.5) for n, k in ((30, 20), (270, 10))]
    model = samples.model(risk_bands=RiskBands(outcome="yes", bands=bands))
    tree = samples.tree()
    plain = opening_answers(samples.results(models={"cart": model}), None)
    assert (
        plain[1].headline
        == "In one group the risk of readmitted = yes is 90%, against 34% for everyone."
    )
    assert plain[2].headline == "Flag the top 10% and find about 67% of the cases."
    nodes = [n.replace(weights=(n.weights[0] / 460, n.weights[1] / 240)) for n in tree.nodes]
    weighted = samples.results(
        {"cart": tree.replace(nodes=nodes, class_weights=(1 / 460, 1 / 240))},
        models={"cart": model},
        settings={"class_weight": "balanced"},
    )
    assert opening_answers(weighted, None)[1] == plain[1]
