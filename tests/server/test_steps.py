"""How a study ends when something is wrong with it, and what the operator can do."""

import json
import urllib.request
from datetime import UTC, datetime, timedelta

import pytest

from ppdm.common.basics.errors import InputError, PrivacyRefusal, StillWaiting, StudyFailed
from ppdm.server.engine import operations, progression
from ppdm.server.publishing.consent import table_to_publish
from ppdm.server.steps import mine
from tests.support.federation import Federation, eventually, free_ports
from tests.support.people import PARTIES, population, split


def failure_of(outcomes):
    assert all(isinstance(outcome, StudyFailed) for outcome in outcomes.values()), outcomes
    (message,) = {str(outcome) for outcome in outcomes.values()}
    return message


def numbered(tables, **formats):
    return {
        party: table.assign(id=[formats.get(party, "{}").format(int(i[-5:])) for i in table["id"]])
        for party, table in tables.items()
    }


def test_ids_that_differ_in_leading_zeros_stop_with_counts_and_the_setting(federation):
    tables = numbered(split(population()), insurer="{:05}")
    federation.open(tables=tables)
    message = failure_of(federation.run())
    assert all(
        words in message for words in ("overlap", "insurer has 390", 'id_matching = "exact"')
    )
    federation.open("again", tables, id_matching="number")
    assert federation.run("again")["insurer"]["rows"]["matched"] == 370


def test_a_low_overlap_warns(federation):
    tables = split(population())
    tables["insurer"].loc[tables["insurer"].index[:250], "id"] += "x"
    federation.open("low", tables)
    assert "overlap is low" in federation.run("low")["hospital"]["warnings"][0]


def test_duplicate_ids_stop_before_anything_is_sent(federation):
    tables = split(population())
    tables["insurer"].iloc[5, 0] = tables["insurer"].iloc[2, 0]
    federation.open(tables=tables)
    with pytest.raises(InputError, match=r"1 duplicate ID.*4.*7"):
        federation.submit("insurer")
    assert federation.studies.named("study").version == 1


def test_no_label_holder_stops_before_any_release(federation):
    federation.open(label="readmission")
    assert "No party holds the label column 'readmission'" in failure_of(federation.run())
    assert federation.studies.named("study").missing("release") == list(PARTIES)


@pytest.mark.parametrize("other", ["well", "unknown", None])
def test_disagreeing_labels_stop(federation, other):
    people = population()
    tables = split(people)
    tables["insurer"]["outcome"] = people["outcome"]
    tables["insurer"].loc[people.index[people["outcome"] == "readmitted"][-3:], "outcome"] = other
    federation.open(tables=tables)
    failure = failure_of(federation.run())
    assert "disagree on the label 'outcome'" in failure and not any(map(str.isdigit, failure))
    assert federation.studies.named("study").missing("release") == list(PARTIES)
    eventually(lambda: not list(federation.studies.named("study").folder.iterdir()))


def test_shared_secrets_must_match(federation, tmp_path):
    ours, from_windows, other = (tmp_path / name for name in "abc")
    ours.write_text("a long secret of the parties\n")
    from_windows.write_bytes("a long secret of the parties\r\n".encode("utf-16"))
    other.write_text("another long secret altogether")
    federation.open()
    message = failure_of(
        federation.run(shared_secret=ours, each={"insurer": {"shared_secret": other}})
    )
    assert "shared secrets do not match" in message
    assert "hospital and pharmacy; insurer" in message
    federation.open("again")
    reports = federation.run(
        "again", shared_secret=ours, each={"insurer": {"shared_secret": from_windows}}
    )
    assert reports["insurer"]["rows"]["matched"] == 370


def due_in(federation, seconds):
    config = federation.studies.named("study").config
    federation.studies.amend(
        config.replace(deadline=datetime.now(UTC) + timedelta(seconds=seconds))
    )


def test_a_party_that_never_submits_is_named_and_the_deadline_fails_all(federation):
    federation.open(deadline=datetime.now(UTC) + timedelta(hours=1))
    federation.step("hospital", "insurer")
    status = operations.status_of(federation.home, federation.studies.named("study"))
    assert status.waiting_for == ("pharmacy",)
    due_in(federation, 2)
    with pytest.raises(StudyFailed, match=r"deadline passed.*pharmacy"):
        federation.submit("hospital")


def test_only_the_deadline_and_the_matching_can_be_amended(federation):
    config = federation.open().config
    with pytest.raises(InputError, match="also changes label"):
        federation.studies.amend(config.replace(label="age"))
    with pytest.raises(InputError, match="exists already"):
        federation.open()
    with pytest.raises(InputError, match="has passed"):
        due_in(federation, -5)


def assert_no_audit(report, reason):
    assert reason in report["audit"]["reason"]
    assert report["patterns"]["hiding_failure"] is None
    assert report["models"]["cart"]["on_original"] is None
    assert report["models"]["cart"]["on_released"]["accuracy"] > 0.6
    assert report["parties"]["hospital"]["hiding_failure"] is not None


def test_a_declined_audit_still_gives_a_report_and_nobody_answers(federation):
    federation.open()
    assert_no_audit(
        federation.run(each={"insurer": {"no_audit": True}})["hospital"], "insurer declined"
    )
    assert federation.studies.named("study").missing("answers") == list(PARTIES)


def test_an_audit_that_misses_the_deadline_still_gives_a_report(federation, monkeypatch):
    monkeypatch.setattr(progression, "_MIN_OPTIONAL_SECONDS", 0)
    federation.open()
    federation.advance_to("auditing")
    federation.step("hospital", "insurer")
    due_in(federation, 2)
    assert_no_audit(federation.submit("hospital"), "pharmacy did not answer")


def test_cancelling_ends_the_study_and_deletes_what_it_was_sent(federation):
    study = federation.open()
    federation.advance_to("auditing")
    with pytest.raises(InputError, match="still running"):
        federation.studies.purge("study")
    with pytest.raises(StillWaiting):
        operations.results_of(federation.home, "study")
    federation.studies.cancel("study")
    assert "cancelled" in failure_of(federation.run())
    assert not list(study.folder.iterdir())


def test_a_bug_in_one_study_leaves_the_others_running(federation, monkeypatch, caplog):
    real = mine.mine
    monkeypatch.setattr(
        mine, "mine", lambda study: real(study) if study.name == "good" else {}["a cell"]
    )
    federation.open("bad"), federation.open("good", split(population(seed=1)))
    assert "A bug in ppdm" in failure_of(federation.run("bad"))
    assert federation.run("good")["hospital"]["rows"]["matched"] == 370
    assert "a cell" not in str([vars(record) for record in caplog.records])
    federation.aggregator.coordinator.last_bug = None


def test_publishing_needs_every_partys_consent(federation):
    federation.open()
    federation.run(allow_publish=True, each={"pharmacy": {"allow_publish": False}})
    with pytest.raises(PrivacyRefusal, match="pharmacy gave none"):
        table_to_publish(federation.home, "study")
    federation.submit("pharmacy", allow_publish=True)
    assert table_to_publish(federation.home, "study").rows == 370


def test_retention_deletes_releases_and_keeps_the_report_and_metrics_count(tmp_path):
    (port,) = free_ports(1)
    with Federation(tmp_path, retention_days=0, metrics_port=port) as federation:
        study = federation.start().join().open()
        report = federation.run()["hospital"]
        kept = {
            "results.json",
            "people",
            "offers.json",
            "cost.answers.json",
        }  # None is about a person.
        eventually(lambda: {path.name for path in study.folder.glob("[!.]*")} == kept)
        assert federation.submit("hospital") == report
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        metrics = direct.open(f"http://127.0.0.1:{port}/metrics").read().decode()
        events = json.dumps(federation.home.database.events("study"))
    assert 'ppdm_studies{phase="done"} 1.0' in metrics
    assert 'ppdm_calls_total{code="OK",method="Upload"} 9.0' in metrics
    assert all(event in events for event in ("opened", "release received", "done", "purged"))
