"""A private study's scorecard, through the real server and clients."""

import json

import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import ppdm
from tests.support.scorecards import people


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    out = tmp_path_factory.mktemp("out")
    parties = {party: frame.assign(id=frame.index) for party, frame in people().items()}
    keys = {"id": "id", "label": "dead", "classifiers": ["scorecard"], "seed": 0}
    return ppdm.simulate(parties, **keys, out=out), out


def test_the_model_and_its_report_hold_on_new_people(study):
    new, report = pd.concat(people(10_000, seed=1).values(), axis=1), study[0].to_dict()
    true = roc_auc_score(new.dead, study[0].models["scorecard"].predict_proba(new)[:, 1])
    assert report["models"]["scorecard"]["on_original"]["auc"] == pytest.approx(true, abs=0.05)
    assert report["combined"]["auc"] > report["alone"]["boosted"]["auc"] + 0.08
    assert report["combined"]["gain_ci"][0] > 0


def test_each_party_sees_its_own_units_and_the_holder_its_own_scores(study):
    for party, column in (("hospital", "age"), ("insurer", "plan")):
        folder = study[1] / "parties" / party
        points = pd.read_csv(folder / "scorecard.csv")
        is_hidden = points.band.str.startswith("band ")
        assert column in set(points.column)
        assert set(points.party[is_hidden]) == set(points.party) - {party}
        assert ("combined" in json.loads((folder / "report.json").read_text())) == (column == "age")
    assert "basic" not in (study[1] / "parties/hospital/model-scorecard.json").read_text()
