"""A study's copy of the table is deleted in time, and what later studies need is not."""

import json
from datetime import timedelta

import pandas as pd
import pytest

from ppdm.client.governance import retention
from ppdm.client.store.milestones import now
from ppdm.client.store.workspace import Workspace
from ppdm.common.basics.errors import PrivacyRefusal
from ppdm.common.basics.files import write_atomically
from ppdm.common.protocol.release_file import ReleaseFile
from tests.client.governance.test_erasure import erase, holding
from tests.support.clinic import COLUMNS
from tests.support.people import population

TRACES = [b"person-0-"]


def days_later(monkeypatch, days):
    later = now() + timedelta(days=days)
    monkeypatch.setattr(retention, "now", lambda: later)


@pytest.mark.parametrize("command", [("status",), ("submit", "study", "x.csv", "--out")])
def test_a_failed_studys_copy_goes_at_the_next_command(clinic, command):
    clinic.open(), clinic.federation.advance_to("auditing")
    clinic.federation.studies.cancel("study")
    assert holding(clinic.home, TRACES)
    clinic.command(*command, *[clinic.out] * (len(command) > 1))
    assert holding(clinic.home, TRACES) == []
    assert not list(clinic.home.rglob("table.arrows"))


def test_a_finished_studys_copy_goes_when_its_time_is_up(clinic, monkeypatch):
    federation = clinic.federation
    study = federation.open("first", {"hospital": population(600)[COLUMNS]}, classifiers=("cart",))
    report = federation.submit("hospital", "first")
    for days, policy in ((89, ""), (91, "retention_days = 365"), (91, "retention_dys = 365")):
        clinic.policy(policy), days_later(monkeypatch, days)
        assert clinic.command("log") == 0
        assert holding(clinic.home, TRACES), policy
    clinic.policy("")
    assert clinic.command("log") == 0
    assert holding(clinic.home, TRACES) == []
    assert {path.name for path in clinic.home.rglob("*.arrows")} == {"reference.arrows"}

    record = json.loads((federation.out("hospital", "first") / "record.json").read_text())
    assert record["retention"]["table_deleted"]
    assert federation.submit("hospital", "first") == report

    people = population(600).drop([3, 4])
    for name, column in (("same", "age"), ("renamed", "months")):
        table = people[["id", "outcome"]].assign(**{column: 12 * people["age"]})
        federation.open(name, {"hospital": table})
        with pytest.raises(PrivacyRefusal, match=f"'first' was already sent '{column}' for 598"):
            federation.submit("hospital", name)
    clinic.open("strangers", seed=5), federation.submit("hospital", "strangers")

    assert erase(clinic, "person-0-00007") == 0
    assert ReleaseFile(study.file_of("hospital", "release")).label().missing.sum() == 1


def test_a_study_that_an_earlier_release_stored_keeps_its_terms(clinic, monkeypatch):
    study = clinic.open()
    clinic.submit()
    workspace = Workspace(clinic.home, study.uid)
    stored = workspace.record.model_dump(mode="json", exclude={"retention_days"}) | {"format": 2}
    write_atomically(workspace.folder / "study.json", json.dumps(stored).encode())
    days_later(monkeypatch, 9999)
    assert clinic.command("status") == 0
    assert Workspace(clinic.home, study.uid).copy.is_whole


def test_a_scorecard_still_scores_once_the_copy_is_deleted(clinic, monkeypatch, tmp_path):
    def scored(batch):
        flags = ("--batch", batch, "--yes", "--out", tmp_path / batch)
        assert clinic.command("score", "study", clinic.file, *flags) == 0
        return pd.read_csv(tmp_path / batch / "predictions.csv")

    clinic.open(classifiers=("scorecard",)), clinic.submit()
    before, report = scored("before"), (clinic.out / "report.json").read_text()
    days_later(monkeypatch, 91)
    assert clinic.command("report", "study", "--out", clinic.out) == 0
    assert holding(clinic.home, TRACES) == []
    assert (clinic.out / "report.json").read_text() == report
    pd.testing.assert_frame_equal(scored("after"), before)


def test_with_no_days_the_outputs_are_written_first(clinic):
    clinic.open(), clinic.policy("retention_days = 0")
    assert clinic.submit() == 0
    assert len(pd.read_parquet(clinic.out / "released.parquet")) == 200
    assert holding(clinic.home, TRACES) == []
