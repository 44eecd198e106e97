"""A label holder tries to learn another party's values and customers from predictions."""

import numpy as np
import pandas as pd
import pytest

import ppdm
from ppdm.client.governance import policy
from ppdm.client.governance.log import Ledger
from ppdm.common.basics.errors import InputError, PrivacyRefusal, StillWaiting, StudyFailed
from ppdm.server.steps import align
from tests.support.federation import Federation, eventually
from tests.support.scoring import score_together, serve_config, served

TERMS = {"classifiers": ("scorecard", "cart", "logistic"), "selection": "none", "epsilon": 50}


def people(rows, seed):
    """The clinic's `hiv` drives the outcome, and its `drug` gives `hiv` away."""
    rng = np.random.default_rng(seed)
    hiv, dose, age = rng.random(rows) < 0.3, rng.uniform(0, 10, rows), rng.integers(20, 80, rows)
    risk = 4 * hiv + 0.4 * dose + age / 40 + rng.logistic(0, 0.5, rows)
    return pd.DataFrame(
        {
            "id": [f"p{seed}-{n}" for n in range(rows)],
            "age": age,
            "outcome": np.where(risk > 5, "yes", "no"),
            "hiv": np.where(hiv, "positive", "negative"),
            "drug": np.where(hiv ^ (rng.random(rows) < 0.02), "arv", "other"),
            "dose": dose.round(3),
        }
    )


def tables_of(frame, clinic=("hiv", "drug", "dose")):
    return {"hospital": frame[["id", "age", "outcome"]], "clinic": frame[["id", *clinic]]}


def read_off(predictions, frame):
    """Of those with `hiv`, the share that the best column finds among as many as have it."""
    found = predictions.set_index("id").select_dtypes("number").dropna(how="all")
    has_it = frame.set_index("id").hiv[found.index] == "positive"
    flagged = (found[c].mul(sign).nlargest(has_it.sum()).index for c in found for sign in (1, -1))
    return max(has_it[each].mean() for each in flagged)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with Federation(tmp_path_factory.mktemp("leaks")) as federation:
        yield federation.start().join("hospital", "clinic")


@pytest.fixture(scope="module")
def unmarked(site):
    """A study in which the clinic brings `dose` alone, and marks nothing."""
    site.open("dose", tables_of(people(600, 1), ["dose"]), **TERMS)
    site.run("dose", max_risk=1)
    return site


def test_neither_blanked_labels_nor_a_batch_show_a_sensitive_column(site):
    frame = people(900, 0)
    frame.loc[:199, "outcome"] = None
    site.open("marked", tables_of(frame), **TERMS | {"max_joint_risk": 0.5})
    report = site.run("marked", each={"clinic": {"sensitive": ["hiv"]}}, max_risk=1)["hospital"]
    card = pd.read_csv(site.out("hospital", "marked") / "scorecard.csv")
    assert set(card.column) == {"age", "dose"}
    assert any("keeps out of predictions" in warning for warning in report["warnings"])
    blanked = pd.read_csv(site.out("hospital", "marked") / "predictions.csv")
    assert blanked.scorecard.count() == 200 and read_off(blanked, frame) < 0.5

    # The measure outlasts the copy of the table, and the batch needs neither column.
    (site.homes["clinic"].path / "policy.toml").write_text("retention_days = 0")
    site.submit("clinic", "marked")
    (site.homes["clinic"].path / "policy.toml").unlink()
    new = people(260, 2)
    scored = score_together(site, tables_of(new, ["dose"]), "new", "marked")["hospital"]
    assert scored.scorecard.count() == 260 and read_off(scored, new) < 0.5


def test_a_column_that_is_marked_after_the_study_stops_the_models_that_give_it_away(site):
    site.open("earlier", tables_of(people(500, 3)), **TERMS)
    site.run("earlier", max_risk=1)
    new = people(100, 4)
    assert read_off(score_together(site, tables_of(new), "open", "earlier")["hospital"], new) > 0.9
    (file := site.homes["clinic"].path / "policy.toml").write_text('sensitive = ["hiv"]')
    refused = score_together(site, tables_of(new), "closed", "earlier")["hospital"]
    file.unlink()
    assert isinstance(refused, StudyFailed) and "clinic keeps out of predictions" in str(refused)
    log = Ledger(site.homes["clinic"].path).entries()
    assert [entry.sent for entry in log if entry.study == "earlier/closed"] == ["tokens"]


def test_a_predictor_that_gives_a_sensitive_column_away_is_refused_on_entry(site):
    terms = {"classifiers": ("scorecard",), "predictors": ("hospital.age", "clinic.drug")}
    site.open("listed", tables_of(people(300, 5)), **terms)
    with pytest.raises(PrivacyRefusal, match="predictors include 'drug'"):
        site.submit("clinic", "listed", sensitive=["hiv"], wait=False)
    assert all(entry.study != "listed" for entry in Ledger(site.homes["clinic"].path).entries())


def test_log_odds_show_no_fine_value_and_a_party_is_told_of_its_only_column(unmarked):
    new, asked = people(108, 6).assign(age=50), []
    tables = tables_of(new, ["dose"])
    found = score_together(unmarked, tables, "fine", "dose", approve=lambda r: not asked.append(r))
    risk = found["hospital"].set_index("id")["logistic P(yes)"][new.id]
    log_odds = np.log(risk / (1 - risk)).to_numpy()
    decoded = np.polyval(np.polyfit(log_odds, new.dose, 1), log_odds)
    assert np.corrcoef(decoded, new.dose)[0, 1] > 0.9
    assert (abs(decoded - new.dose) < 0.005).mean() < 0.2 and risk.nunique() < 60
    assert sorted(request.lone_columns for request in asked) == [(), ("dose",)]


def test_a_service_counts_a_batch_before_matching_and_limits_a_month(unmarked, caplog):
    caplog.set_level("INFO")
    guessed, agreed = people(2500, 7), "[scoring.dose]\nmax_people = 1000\n"
    config = serve_config(unmarked, "clinic", guessed[["id", "dose"]][::3], agreed)
    hospital = ppdm.Client(unmarked.homes["hospital"].path)

    def is_left(batch, rows, reason):
        with pytest.raises((StillWaiting, StudyFailed)):
            hospital.score("dose", guessed[rows], batch=batch, approve=True, wait=False)
        eventually(lambda: reason in caplog.text)
        study = unmarked.studies.named(f"dose/{batch}")
        return not study.participants["clinic"].uploads and not study.matched_rows

    with served(unmarked, {"clinic": config}):
        assert is_left("all", slice(None), "2,500 people, and max_people is 1,000")
        found = hospital.score("dose", guessed[:600], batch="some", approve=True)
        assert found.scorecard.count() == 200
        assert is_left("more", slice(600, 1200), "max_people_per_month")
    assert "dose/some: agreed to score" in caplog.text and "dose/more: agreed" not in caplog.text


def test_a_batch_that_has_grown_since_a_party_agreed_fails(unmarked, monkeypatch):
    monkeypatch.setattr(align, "asked_about", lambda *_: 6)
    tables = tables_of(people(5, 9), ["dose"])
    hospital, clinic = (ppdm.Client(unmarked.homes[party].path) for party in tables)
    with pytest.raises(StillWaiting):
        hospital.score("dose", tables["hospital"], batch="grown", approve=True, wait=False)
    with pytest.raises(StudyFailed, match="has grown since clinic agreed"):
        clinic.score("dose", tables["clinic"], batch="grown", approve=True)


def test_one_person_is_scored_only_so_often_by_default(unmarked, monkeypatch):
    monkeypatch.setattr(policy, "DEFAULT_MAX_SCORINGS", 1)
    tables = tables_of(people(1, 8), ["dose"])
    assert score_together(unmarked, tables, "first", "dose")["clinic"] is None
    hospital, clinic = (ppdm.Client(unmarked.homes[party].path) for party in tables)
    with pytest.raises(StillWaiting):
        hospital.score("dose", tables["hospital"], batch="second", approve=True, wait=False)
    with pytest.raises(PrivacyRefusal, match="max_scorings_per_person"):
        clinic.score("dose", tables["clinic"], batch="second", approve=True)
    with pytest.raises(InputError, match="--by is for a holder"):
        clinic.score("dose", tables["clinic"], batch="third", approve=True, by="dose")
