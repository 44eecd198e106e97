"""Was it worth it, who is at risk and by how much, through the real client and server."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import auc

import ppdm
from ppdm.common.model.metrics import RiskBand, RiskBands
from ppdm.report.at_risk import band_rows
from ppdm.report.opening import opening_answers
from ppdm.report.worth import contributions, gain_of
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
        )
        for party, folder in folders.items()
    }


def test_only_a_label_holder_has_its_own_scores_on_the_same_test_rows(study):
    (report, page), (other, other_page) = study.values()
    for name, model in report["models"].items():
        alone, together = report["alone"][name], model["on_original"]
        assert np.array_equal(*(np.sum(each["confusion"], axis=1) for each in (alone, together)))
        assert alone["auc"] < 0.58 < 0.68 < together["auc"]
    assert page.index("Yes: AUC") < page.index("beyond chance") < page.index("Who is at risk")
    assert "alone" not in other
    assert "The tree needs only the columns of insurer" in other_page


def test_who_was_lost(study):
    (report, page), (other, other_page) = study.values()
    assert [party["people"] for party in other["parties"].values()] == [4000, 3200]
    assert "of your 800 unmatched people" in report["warnings"][0]
    assert "lost in the matching differ" in page
    assert "unmatched people" not in other_page + json.dumps(other)


def test_a_rare_outcome_is_ranked_by_default(study):
    report, page = study["insurer"]
    for model in report["models"].values():
        ranked, scores = RiskBands(**model["risk_bands"]), model["on_original"]
        assert sum(band.cases for band in ranked.bands) == scores["per_class"]["yes"]["rows"]
        rows = band_rows(ranked)
        curve = [0, *(row.false_alarms for row in rows)], [0, *(row.found for row in rows)]
        assert auc(*curve) == pytest.approx(scores["auc"], abs=0.01)
    assert "Flag the top" in page and "insurer.claims >" in page and "ROC curve" in page
    assert "balanced" not in page


@pytest.mark.parametrize(
    ("alone", "tone", "opening"),
    [
        (((150, 50), (40, 60)), "good", "Yes: AUC 0.90 together, 0.68 alone."),
        (((178, 22), (11, 89)), "caution", "Not clearly: AUC 0.90 together, 0.89 alone."),
        (((200, 0), (0, 100)), "bad", "No: AUC 0.90 together, 1.00 alone."),
    ],
)
def test_the_verdict_opens_with_the_gain(alone, tone, opening):
    first = opening_answers(samples.results(alone={"cart": samples.scores(alone)}), "hospital")[0]
    assert (first.tone, first.headline) == (tone, opening)


def test_equally_good_models_seldom_differ_beyond_chance():
    rng, beyond = np.random.default_rng(0), 0
    for _ in range(200):
        hits = rng.binomial([[300, 40]] * 2, 0.75)
        one, other = (((no, 300 - no), (40 - yes, yes)) for no, yes in hits)
        models, alone = {"cart": samples.model(one)}, {"cart": samples.scores(other)}
        gain = gain_of(samples.report(models=models, alone=alone))
        beyond += abs(gain.difference) > gain.margin
    assert beyond <= 14


def test_contributions_are_shares_of_the_impurity_removed():
    def impurity(*leaves):
        return sum(2 * no * yes / (no + yes) for no, yes in leaves)

    whole = impurity((460, 240)) - impurity((380, 20), (60, 40), (20, 180))
    first = impurity((460, 240)) - impurity((380, 20), (80, 220))
    expected = {"hospital": first / whole, "insurer": 1 - first / whole}
    assert contributions(samples.tree()) == pytest.approx(expected)


def test_the_group_and_its_rate_ignore_class_weights():
    bands = [RiskBand(people=n, cases=k, predicted=0.5) for n, k in ((30, 20), (270, 10))]
    model = samples.model(risk_bands=RiskBands(outcome="yes", bands=bands))
    tree = samples.tree()
    plain = opening_answers(samples.results(models={"cart": model}), None)
    assert (
        plain[1].headline
        == "In one group the risk of readmitted = yes is 90%, against 34% for everyone."
    )
    assert plain[2].headline == "Flag the top 10% and find 67% of the cases."
    nodes = [n.replace(weights=(n.weights[0] / 460, n.weights[1] / 240)) for n in tree.nodes]
    bands[1] = RiskBand(people=670, cases=220, predicted=0.1)
    weighted = samples.results(
        {"cart": tree.replace(nodes=nodes)},
        models={"cart": model.replace(risk_bands=RiskBands(outcome="yes", bands=bands))},
        settings={"class_weight": "balanced"},
    )
    assert opening_answers(weighted, None)[1] == plain[1]
