"""Tables and odds ratios, through real clients and a real aggregator."""

import json

import numpy as np
import pandas as pd
import pytest
from ppdm.server.store.tabulated import NamedBands

from ppdm.client.governance.log import Ledger
from ppdm.client.store.workspace import Workspace
from ppdm.client.submission import ApprovesAll
from ppdm.common.basics.errors import InputError, PrivacyRefusal, StudyFailed
from ppdm.common.model.study_config import StudyConfig
from ppdm.server.engine import operations
from tests.support.federation import Federation, eventually
from tests.support.people import PARTIES, population, split
from tests.support.pooled_fits import pooled_bands, pooled_logistic

TABLES = [["hospital.age", "insurer.plan"], ["hospital.ward", "hospital.age"]]
COVARIATES = ["hospital.ward", "insurer.claims", "pharmacy.visits"]
COUNTS = {"classifiers": [], "tables": TABLES, "odds_ratios": COVARIATES}


def people():
    frame = population(600)
    frame["plan"] = frame["plan"].replace("gold", "=1+1")
    frame.loc[100:102, "plan"] = "royal household"
    frame.loc[103, "age"] = 117
    frame.loc[200:219, "outcome"] = None
    return frame


def open_study(federation, frames=None, name="study", **keys):
    for party, frame in (frames or split(population())).items():
        frame.to_csv(federation.file(party, name), index=False)
    config = StudyConfig.checked({"name": name, "label": "outcome", "parties": PARTIES, **keys}, "")
    return operations.open_study(federation.home, config)


def sent_by(federation, party):
    return [entry.sent for entry in Ledger(federation.homes[party].path).entries()]


@pytest.fixture(scope="module")
def counted(tmp_path_factory):
    with Federation(tmp_path_factory.mktemp("counts")) as federation:
        open_study(federation.start().join(), split(people()), **COUNTS)
        yield federation, federation.run()


def test_a_table_is_the_pooled_one_hidden_and_rounded(counted):
    matched = people()[30:]
    for table, columns in zip(counted[1]["pharmacy"]["tables"], TABLES, strict=True):
        pooled = pd.crosstab(*(pooled_bands(matched[name.split(".")[1]]) for name in columns))
        expected = [[None if n < 10 else 5 * round(n / 5) for n in row] for row in pooled.values]
        assert (table["columns"], table["counts"]) == (columns, expected)
    plans = counted[1]["pharmacy"]["tables"][0]["levels"][1]
    assert plans == ["=1+1", "basic", "(other)", "(missing)"]


def test_odds_ratios_are_those_of_the_labelled_people(counted):
    report, labelled = counted[1]["insurer"], people()[30:].dropna(subset="outcome")
    expected, errors = pooled_logistic(labelled, ["ward", "claims", "visits"], "outcome")
    found = np.log([each["odds_ratio"] for each in report["odds_ratios"]])
    assert report["odds_model"]["people"] == 550
    assert (np.abs(found - expected) / errors).max() < 0.3


def test_no_row_leaves_and_the_log_and_record_say_what_did(counted):
    federation, reports = counted
    assert sent_by(federation, "insurer") == ["tokens", "names of bands", "counts for tables"]
    out = federation.out("insurer")
    record = json.loads((out / "record.json").read_text())
    assert record["release"] is None and not (out / "released.parquet").exists()
    assert record["columns"]["tabulated"] == ["plan", "claims"]
    assert [approval["what"] for approval in record["approvals"]] == ["terms", "counts"]
    assert (
        0 < record["counts"]["exact_counts"] == reports["insurer"]["audit"]["exact_counts"] <= 570
    )
    assert "No row was released." in (out / "report.html").read_text()
    assert ",'=1+1," in (out / "table-1.csv").read_text()
    kept = [path for path in federation.studies.named("study").folder.iterdir() if path.is_file()]
    assert not any(b"royal" in path.read_bytes() for path in kept)
    eventually(lambda: not list(federation.studies.named("study").folder.glob("tabulation*")))


def test_a_second_study_of_nearly_the_same_people_is_warned_of(counted):
    federation = counted[0]
    open_study(federation, split(people()[:-1]), "again", classifiers=[], tables=TABLES[:1])
    reports = federation.run("again")
    (warning,) = reports["insurer"]["warnings"]
    assert "'plan', for a list that differs by 1 person" in warning and "differenced" in warning
    assert reports["pharmacy"]["warnings"] == []


@pytest.mark.parametrize("kind", [{}, {"max_joint_risk": 0.09}], ids=["plain", "joint"])
def test_models_are_planned_within_what_the_counts_leave(federation, kind):
    asked = COUNTS | kind | {"classifiers": ["cart"]}
    study = open_study(federation, split(population(300)), **asked)
    report = federation.run()["hospital"]
    spent = Workspace(federation.homes["hospital"].path, study.uid).record.exact_counts
    assert spent["tabulation.2"] < sum(spent.values()) == report["audit"]["exact_counts"] <= 270
    assert report["models"]["cart"]["on_original"] and len(report["tables"]) == 2
    assert 'id="odds"' in (federation.out("hospital") / "report.html").read_text()


def test_a_party_refuses_before_anything_leaves(federation):
    open_study(federation, **COUNTS)
    with pytest.raises(InputError, match="left out by --keep or --drop"):
        federation.submit("insurer", drop=("plan",))
    with pytest.raises(PrivacyRefusal, match="--max-disclosure"):
        federation.submit("insurer", sensitive=("plan",), max_disclosure=0.3)
    with pytest.raises(PrivacyRefusal, match="exact counts of the sensitive 'outcome'"):
        federation.submit("hospital", sensitive=("outcome",), max_disclosure=0.3)
    (federation.homes["insurer"].path / "policy.toml").write_text('never_release = ["Plan"]')
    with pytest.raises(PrivacyRefusal, match="never_release"):
        federation.submit("insurer")
    assert sent_by(federation, "insurer") == []


def test_a_party_approves_its_bands_and_holds_the_server_to_them(federation):
    class Refuses(ApprovesAll):
        def approve_counts(self, request):
            assert request.bands["plan"] == ("basic", "gold", "(missing)")
            raise PrivacyRefusal("Not approved.")

    open_study(federation, **COUNTS)
    federation.advance_to("tabulating")
    with pytest.raises(PrivacyRefusal, match="Not approved"):
        federation.submit("insurer", approver=Refuses())
    assert sent_by(federation, "insurer") == ["tokens"]
    federation.step(*PARTIES)
    study = eventually(lambda: (now := federation.studies.named("study")).round and now)
    named = NamedBands.of(study)
    widths = named.plan.widths
    for change, refusal in [
        ({"insurer.claims": 40}, "misstates"),
        ({"insurer.other": 2}, "not those of the agreed"),
        ({"hospital.age": 64, "hospital.ward": 64}, "exact counts"),
    ]:
        named.replace(plan=named.plan.replace(widths=widths | change)).store(study)
        with pytest.raises(PrivacyRefusal, match=refusal):
            federation.submit("insurer")
    named.store(study)
    with pytest.raises(PrivacyRefusal, match="bands would now differ"):
        federation.submit("insurer", categorical=("claims",))
    assert sent_by(federation, "insurer") == ["tokens", "names of bands"]


def test_counts_over_an_optional_partys_columns(federation):
    frame = population(600)
    frame["sex"] = np.where(frame.index < 9, "f", np.resize(["m", "m", "f"], 600))
    frame.loc[9:105, "sex"] = "m"
    frame["drug"] = np.resize(list("abcdefg"), 600)
    tables = {
        "hospital": frame[["id", "sex", "outcome"]],
        "insurer": frame[["id", "plan"]],
        "pharmacy": frame[["id", "drug", "visits"]][106:],
    }
    keys = {
        "classifiers": [],
        "optional_parties": ["pharmacy"],
        "tables": [["pharmacy.drug", "hospital.sex"]],
    }
    open_study(federation, tables, **keys)
    report = federation.run()["insurer"]
    assert report["matching"]["no_record"] == {"pharmacy": 106}
    assert report["settings"]["optional_parties"] == ["pharmacy"]
    # Shown as 95, the 97 men would leave the women exactly 9 of the 106.
    assert report["tables"][0]["levels"][0][-1] == "no record"
    assert report["tables"][0]["counts"][-1] == [None, None]

    covariates = ["pharmacy.drug", "pharmacy.visits"]
    open_study(federation, tables, "again", **keys, odds_ratios=covariates)
    report = federation.run("again")["pharmacy"]
    assert "'drug', for people who may be the same" in report["warnings"][0]
    missing = [each["level"] for each in report["odds_ratios"] if each["odds_ratio"] is None]
    assert missing == ["no record", "(missing)"]


def test_too_many_covariates_fail_the_study_before_any_count(federation):
    covariates = [*COVARIATES, "hospital.age", "pharmacy.doses"]
    open_study(federation, split(population(70), absent=0), classifiers=[], odds_ratios=covariates)
    error = federation.run()["hospital"]
    assert isinstance(error, StudyFailed) and "too many covariates for the budget" in str(error)
    assert "counts for tables" not in sent_by(federation, "hospital")


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"classifiers": []}, "give tables or odds_ratios"),
        ({"tables": ["a.x", "b.y"]}, "two columns a table"),
        ({"tables": [["a.x", "c.y"]]}, "PARTY.COLUMN"),
        ({"tables": [["a.x", "b.y"], ["b.y", "a.x"]]}, "twice"),
        ({"odds_ratios": ["a.Outcome"]}, "is the label"),
        ({"odds_ratios": ["a.x"], "model_from": "earlier"}, "model_from"),
        ({"odds_ratios": ["a.Postcode"], "match_on": "name,born,postcode"}, "field of match_on"),
        ({"tables": [["a.x", "b.outcome"]], "optional_parties": ["b"]}, "sends no label"),
    ],
)
def test_a_faulty_study_file_is_refused(keys, message):
    with pytest.raises(InputError, match=message):
        StudyConfig.checked({"name": "s", "label": "outcome", "parties": ["a", "b"], **keys}, "It")
