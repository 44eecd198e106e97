"""A study's own people without a label are scored on their true values."""

import json

import pandas as pd
import pyarrow as pa
import pytest

import ppdm
from ppdm.client.governance.erasure import list_as_erased
from ppdm.client.governance.housekeeping import tidy_up
from ppdm.client.governance.log import Ledger
from ppdm.client.transport.connection import Connection
from ppdm.server.store.merge import Merge
from tests.support.people import PARTIES, split
from tests.support.scoring import assert_as_pooled, new_people, score_together, study_people


@pytest.fixture
def people():
    """Of the 100 without a label, the pharmacy lacks 5."""
    frame = study_people(600)
    frame.loc[25:124, "outcome"] = None
    return frame


def predictions_of(federation):
    return pd.read_csv(federation.out("hospital") / "predictions.csv")


def erase(federation, party, person):
    home = federation.homes[party]
    list_as_erased(home.path, pa.array([person], pa.large_string()))
    with Connection(home) as connection:
        tidy_up(connection)


def test_a_joint_study_scores_them_and_neither_calibrates_on_them_nor_releases_them(
    federation, people
):
    federation.open(tables=split(people), max_joint_risk=0.5, classifiers=("cart", "c45", "knn"))
    report = federation.run(share_units=True, max_risk=0.9)["hospital"]
    assert (report["rows"]["matched"], report["rows"]["unlabelled"]) == (570, 95)
    assert report["rows"]["train"] + report["rows"]["test"] == 475
    assert not report["audit"]["sampled"]
    assert any(w.startswith("knn's predictions for 95 people") for w in report["warnings"])
    label = Merge(federation.studies.named("study")).label()
    assert len(label) == 475 and not label.missing.any()
    for party in PARTIES:
        released = pd.read_parquet(federation.out(party) / "released.parquet")
        assert set(released.id) == set(people.id[125:])
        sent = {e.sent: e.rows for e in Ledger(federation.homes[party].path).entries()}
        assert (sent["masked scores"], sent["release"], sent["parts of predictions"]) == (
            475,
            475,
            95,
        )
        assert (federation.out(party) / "predictions.csv").exists() == (party == "hospital")
    found = predictions_of(federation)
    assert_as_pooled(found, people[30:125], federation.out("hospital"))
    assert set(found.id[found.cart.isna()]) == set(people.id[25:30])

    new = new_people(50, seed=2)
    assert_as_pooled(
        score_together(federation, new, "next")["hospital"], new, federation.out("hospital")
    )

    # An erasure reaches their masked predictions, also once the party's copy is deleted.
    (federation.homes["pharmacy"].path / "policy.toml").write_text("retention_days = 0")
    federation.submit("pharmacy")
    assert not list(federation.homes["pharmacy"].path.rglob("ids.arrows"))
    for party, row in (("insurer", 40), ("pharmacy", 41), ("pharmacy", 300)):
        erase(federation, party, people.id[row])
    federation.submit("hospital")
    after, gone = predictions_of(federation), found.id.isin(people.id[40:42])
    assert after[gone].set_index("id").isna().all(axis=None)
    pd.testing.assert_frame_equal(after[~gone], found[~gone])
    assert Merge(federation.studies.named("study")).label().missing.sum() == 1
    page = (federation.out("hospital") / "record.html").read_text()
    assert "475 were matched and had a label" in page and "95 without a label were scored" in page


def test_a_plain_study_scores_them_and_an_erasure_empties_the_prediction(federation, people):
    federation.open(tables=split(people), classifiers=("cart", "c45", "knn"))
    report = federation.run(share_units=True)["hospital"]
    found = predictions_of(federation)
    assert_as_pooled(found, people[30:125], federation.out("hospital"))
    assert found.knn.count() == 95
    assert any("knn's predictions" in w and "noisy rows" in w for w in report["warnings"])

    erase(federation, "insurer", people.id[40])
    federation.submit("hospital")
    after = predictions_of(federation).set_index("id")
    assert after.loc[people.id[40]].isna().all() and after.cart.count() == 94


@pytest.mark.parametrize(
    "joint",
    [{}, pytest.param({"max_joint_risk": 0.5}, marks=pytest.mark.soak)],
    ids=["plain", "joint"],
)
def test_a_party_whose_policy_forbids_scoring_declines_and_the_study_ends(
    federation, people, joint
):
    (federation.homes["insurer"].path / "policy.toml").write_text("max_scorings_per_person = 0")
    federation.open(tables=split(people), classifiers=("cart",), **joint)
    report = federation.run()["hospital"]
    assert report["models"]["cart"]["on_original"] and report["rows"]["unlabelled"] == 95
    assert any("not scored on true values, as insurer declined" in w for w in report["warnings"])
    assert (federation.out("hospital") / "predictions.csv").exists() == (not joint)


def test_a_simulation_gives_its_models_and_predictions_with_no_units_shared(people):
    result = ppdm.simulate(split(people), id="id", label="outcome", seed=1, baseline=False)
    found, unlabelled = result.predictions.set_index("id"), people[30:125]
    for name, model in result.models.items():
        assert found[name][unlabelled.id].tolist() == model.predict(unlabelled).tolist()
    assert list(result.models) == ["scorecard", "cart", "c45"] and "<iframe" in result._repr_html_()


def test_an_optional_party_erases_the_right_persons_prediction(federation, people):
    tables = split(people, absent=0)
    tables = {
        "hospital": tables["hospital"],
        "insurer": tables["insurer"].sample(400, random_state=0),
    }
    terms = {"max_joint_risk": 0.5, "classifiers": ("cart",), "optional_parties": ("insurer",)}
    federation.open(tables=tables, **terms)
    federation.run(max_risk=0.9)
    gone = sorted(set(tables["insurer"].id) & set(people.id[25:125]))[:5]
    for person in gone:
        erase(federation, "insurer", person)
    federation.submit("hospital")
    after = predictions_of(federation)
    assert sorted(after.id[after.cart.isna()]) == gone
    counts = json.loads((federation.out("insurer") / "record.json").read_text())["people"]
    held = (~tables["insurer"].id.isin(people.id[25:125])).sum()
    assert (counts["matched"], counts["lacked"]) == (held, 500 - held)
    report = json.loads((federation.out("insurer") / "report.json").read_text())
    assert report["rows"]["matched"] - report["matching"]["no_record"]["insurer"] == 400
