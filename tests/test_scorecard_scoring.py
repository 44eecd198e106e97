"""A private study's scorecard scores people, and is validated on a later cohort."""

import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.metrics import brier_score_loss, roc_auc_score

import ppdm
from ppdm.client.governance.erasure import list_as_erased
from ppdm.client.governance.housekeeping import tidy_up
from ppdm.client.transport.connection import Connection
from ppdm.common.basics.errors import InputError
from ppdm.common.v1 import federation_pb2 as wire
from tests.support import commands
from tests.support.federation import Federation
from tests.support.scoring import score_together

PREDICTORS = ("hospital.age", "hospital.ward", "insurer.Claims", "insurer.plan")
TERMS = {"classifiers": ("scorecard",), "epsilon": 50, "predictors": PREDICTORS}
COLUMNS = {
    "hospital": ["id", "age", "ward", "outcome"],
    "insurer": ["id", "claims", "plan"],
    "pharmacy": ["id", "doses"],
}


def people(rows, seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"id": [f"p{seed}-{n}" for n in range(rows)], "doses": rng.random(rows)})
    frame["age"], frame["claims"] = rng.integers(20, 90, rows), rng.gamma(2, 100, rows).round()
    frame["ward"], frame["plan"] = rng.choice(["east", "west"], rows), rng.choice([1, 2, 3], rows)
    risk = frame.age / 20 + frame.claims / 120 + (frame.plan == 2) + (frame.ward == "west")
    return frame.assign(outcome=np.where(risk + rng.logistic(size=rows) > 6, "yes", "no"))


def tables_of(frame, *parties):
    return {party: frame[COLUMNS[party]] for party in parties or COLUMNS}


def assert_as_the_model_file(found, frame, folder):
    found, model = (
        found.set_index("id").loc[frame.id],
        ppdm.load_model(folder / "model-scorecard.json"),
    )
    assert found.scorecard.tolist() == model.predict(frame).tolist()
    np.testing.assert_allclose(
        found.filter(like="scorecard P("), model.predict_proba(frame), atol=1e-6
    )


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    frame = people(1500, 0)
    frame.loc[:49, "outcome"] = None
    with Federation(tmp_path_factory.mktemp("scorecard")) as federation:
        federation.start().join().open(tables=tables_of(frame), **TERMS)
        federation.run(each={"insurer": {"categorical": ["plan"]}}, share_units=True)
        yield federation


def test_the_record_lists_the_columns_whose_bands_the_scorecard_names(trained):
    record = json.loads((trained.out("insurer") / "record.json").read_text())
    assert set(map(str.lower, record["columns"]["tabulated"])) == {"claims", "plan"}


def test_a_private_study_scores_its_own_people_without_a_label(trained):
    found = pd.read_csv(trained.out("hospital") / "predictions.csv")
    assert len(found) == found.combined.count() == 50
    assert_as_the_model_file(found, people(1500, 0)[:50], trained.out("hospital"))
    assert not (trained.out("insurer") / "predictions.csv").exists()


def test_a_batch_needs_no_copy_of_the_table_and_no_party_without_a_column(trained):
    new = people(400, 1)
    before = score_together(trained, tables_of(new, "hospital", "insurer"), "before")["hospital"]
    assert_as_the_model_file(before, new, trained.out("hospital"))
    own = before.filter(like="points: ")
    assert list(own) and set(own) <= {"points: age", "points: ward"}
    assert (own.sum(axis=1) + before["points (other parties)"] == before.points).all()
    truth = new.set_index("id").outcome[before.id] == "yes"
    assert roc_auc_score(truth, before["combined P(yes)"]) > roc_auc_score(truth, own.sum(axis=1))

    for party in ("hospital", "insurer"):
        (file := trained.homes[party].path / "policy.toml").write_text("retention_days = 0")
        trained.submit(party)
        file.unlink()
        uid = trained.studies.named("study").uid
        assert not (trained.homes[party].path / "studies" / uid / "table.arrows").exists()
    after = score_together(trained, tables_of(new) | {"pharmacy": new[:1]}, "after")
    pd.testing.assert_frame_equal(after["hospital"], before)
    assert after["pharmacy"] is None
    assert list(trained.studies.named("study/after").participants) == ["hospital", "insurer"]


def test_labels_validate_a_batch_and_a_later_fetch_gives_todays_count(trained, tmp_path):
    new, home = people(300, 2), trained.homes["hospital"].path
    tables = tables_of(new, "hospital", "insurer")
    score_together(trained, tables | {"hospital": new[["id", "age", "ward"]]}, "cohort")
    list_as_erased(trained.homes["insurer"].path, pa.array(new.id[:3], pa.large_string()))
    with Connection(trained.homes["insurer"]) as connection:
        tidy_up(connection)
    log = (home / "log.jsonl").read_bytes()
    tables["hospital"][::-1].to_csv(file := tmp_path / "later.csv", index=False)
    command = ("ppdm-client", "score", "study", file, "--batch", "cohort", "--yes", "--home", home)
    assert "Scored 297 people" in commands.run(*command, "--by", "ward", "--out", tmp_path).stdout
    assert (home / "log.jsonl").read_bytes() == log

    found = pd.read_csv(tmp_path / "predictions.csv").dropna().merge(new)
    validation = json.loads((tmp_path / "validation.json").read_text())
    groups = {group["level"]: group for group in validation["subgroups"]}
    assert (validation["people"], list(groups)) == (297, ["east", "west"])
    for checked, rows in ((validation, found), (groups["west"], found[found.ward == "west"])):
        for name, scores in checked["models"].items():
            truth, risk = rows.outcome == "yes", rows[f"{name} P(yes)"]
            assert scores["auc"] == pytest.approx(roc_auc_score(truth, risk))
            assert scores["brier"] == pytest.approx(brier_score_loss(truth, risk))
            assert scores["observed"] == {"yes": truth.sum()}
            assert scores["expected"]["yes"] == pytest.approx(risk.sum())
    page = (tmp_path / "validation.html").read_text()
    assert page.count("<svg") == 2 and "p2-" not in page
    with pytest.raises(InputError, match="--by"):
        ppdm.Client(home).score("study", file, batch="x", approve=True, by="sex", out=tmp_path)


def test_each_site_is_told_of_its_own_people_alone(federation):
    def at_sites(frame):
        hospital, half = frame[COLUMNS["hospital"]], len(frame) // 2
        return {"north": hospital[:half], "south": hospital[half:], **tables_of(frame, "insurer")}

    frame, new = people(1200, 3), people(60, 4)
    frame.loc[590:619, "outcome"] = None
    terms = {"parties": ("hospital", "insurer"), "sites": {"hospital": ("north", "south")}}
    terms["bands"] = {"hospital.ward": ("east", "west")}
    federation.join("north", "south", "insurer").open(tables=at_sites(frame), **TERMS, **terms)
    federation.run(share_units=True)
    found = score_together(federation, at_sites(new), "new")
    for site, own, unlabelled in (
        ("north", new[:30], frame[590:600]),
        ("south", new[30:], frame[600:620]),
    ):
        assert found[site].id.tolist() == own.id.tolist()
        assert_as_the_model_file(found[site], own, federation.out(site))
        written = pd.read_csv(federation.out(site) / "predictions.csv")
        assert_as_the_model_file(written, unlabelled, federation.out(site))
        with Connection(federation.homes[site]) as connection:
            kind = wire.DOWNLOAD_KIND_MASKED_PREDICTIONS
            words = np.frombuffer(connection.fetch("study/new", kind), "<i8")
        assert (words == -1).sum() == 30


def test_a_banded_label_gets_expected_values():
    frame = people(900, 5).assign(outcome=lambda f: f.age + f.claims / 5)
    truth, frame.loc[:99, "outcome"] = frame.outcome[:100].copy(), None
    tables = tables_of(frame, "hospital", "insurer")
    terms = {"classifiers": ["scorecard"], "epsilon": 50, "label_bands": 3}
    found = ppdm.simulate(
        tables, id="id", label="outcome", seed=1, baseline=False, **terms
    ).predictions
    for name in ("scorecard", "combined"):
        assert (
            np.corrcoef(found.set_index("id")[f"{name} expected"][frame.id[:100]], truth)[0, 1]
            > 0.7
        )
