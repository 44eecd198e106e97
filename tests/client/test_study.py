"""The party stays in control: its ceiling, its copy of the table, its log."""

import json
import shutil
from dataclasses import replace

import pytest

from ppdm.client.governance.log import Ledger
from ppdm.client.study import take_part
from ppdm.client.submission import ApprovesAll
from ppdm.client.transport.connection import Connection
from ppdm.common.basics.errors import InputError, NotAccepted, PrivacyRefusal, StillWaiting
from ppdm.server.backup import back_up, restore
from ppdm.server.rpc import service
from ppdm.server.store.home import ServerHome
from tests.support.people import PARTIES, population, split


def sent_by(federation, party):
    return [entry.sent for entry in Ledger(federation.homes[party].path).entries()]


@pytest.mark.parametrize(
    "options", [{"settings": {"strength": 0}}, {"method": "none"}, {"method": "rotation"}]
)
def test_a_release_over_the_ceiling_is_refused_and_another_can_follow(federation, options):
    study = federation.open()
    federation.advance_to("releasing")
    with pytest.raises(PrivacyRefusal, match="ceiling"):
        federation.submit("pharmacy", **options)
    assert sent_by(federation, "pharmacy") == ["tokens"]
    assert not list(study.folder.glob("release*"))
    report = federation.run(method="additive-noise")["pharmacy"]
    assert report["parties"]["pharmacy"]["risk"]["linkage"] <= 0.2


def test_a_release_that_is_not_approved_does_not_leave(federation):
    class Refuses(ApprovesAll):
        def approve_release(self, preview, options):
            assert preview.rows == 370
            raise PrivacyRefusal("no")

    federation.open()
    federation.step("hospital", "insurer")
    with pytest.raises(PrivacyRefusal):
        federation.submit("pharmacy", approver=Refuses())
    assert sent_by(federation, "pharmacy") == ["tokens"]
    assert [
        f["column"]
        for f in federation.run(each={"pharmacy": {"drop": ("visits",)}})["insurer"]["features"]
        if f["party"] == "pharmacy"
    ] == ["doses"]


def test_a_resumed_study_uses_the_first_copy_and_the_first_options(federation):
    federation.open()
    federation.step("insurer", max_risk=0.1, drop=("plan",))
    federation.file("insurer").unlink()
    report = federation.run()["insurer"]
    assert report["parties"]["insurer"]["max_risk"] == 0.1
    assert "plan" not in [feature["column"] for feature in report["features"]]
    assert federation.submit("insurer", max_risk=0.1) == report
    with pytest.raises(InputError, match="--max-risk can no longer change"):
        federation.submit("insurer", max_risk=0.05)


def test_a_direct_identifier_stops_before_anything_leaves(federation):
    tables = split(population())
    tables["insurer"]["contact"] = tables["insurer"].index.map("someone{}@example.org".format)
    federation.open(tables=tables)
    with pytest.raises(PrivacyRefusal, match="contact"):
        federation.submit("insurer")
    assert sent_by(federation, "insurer") == []


def test_a_study_cannot_name_a_detailed_column_as_its_label(federation):
    federation.open(label="claims")
    with pytest.raises(InputError, match="class label"):
        federation.submit("insurer")
    assert sent_by(federation, "insurer") == []


def test_the_same_columns_of_the_same_people_need_a_flag_to_leave_again(federation):
    people = population()
    federation.open("first", split(people))
    federation.run("first")

    renamed = {
        party: table.rename(columns={"claims": "cost", "plan": "tier"})
        for party, table in split(people).items()
    }
    renamed["insurer"]["id"] = renamed["insurer"]["id"].str.upper()
    for name, tables in {"same": split(people), "renamed": renamed}.items():
        federation.open(name, tables, id_matching="casefold")
        refusal = federation.run(name, again=True, max_risk=1, each={"insurer": {"again": False}})[
            "insurer"
        ]
        assert isinstance(refusal, PrivacyRefusal)
        assert "'first'" in str(refusal)
        assert "--allow-repeat-release" in str(refusal)
    assert sent_by(federation, "insurer").count("release") == 1

    federation.open("allowed", split(people))
    assert federation.run("allowed", again=True, max_risk=1)["insurer"]["rows"]["matched"] == 370
    federation.open("strangers", split(population(seed=5)))
    assert federation.run("strangers")["insurer"]["rows"]["matched"] == 370


def tamper_with_state(monkeypatch, change):
    real = service.state_of

    def tampered(*arguments):
        state = real(*arguments)
        change(state)
        return state

    monkeypatch.setattr(service, "state_of", tampered)


def with_terms(**changes):
    return lambda state: setattr(state, "terms", json.dumps(json.loads(state.terms) | changes))


@pytest.mark.parametrize(
    ("change", "error"),
    [
        (with_terms(max_risk=1), InputError),
        (with_terms(method="none"), InputError),
        (with_terms(label="plan"), PrivacyRefusal),
        (with_terms(name="other"), NotAccepted),
        (lambda state: setattr(state, "uid", "../../elsewhere"), NotAccepted),
        (lambda state: setattr(state, "uid", "0" * 32), InputError),
        (lambda state: setattr(state, "phase", 99), NotAccepted),
        (lambda state: setattr(state, "matched_rows", 5), NotAccepted),
        (lambda state: state.parties.pop(), NotAccepted),
    ],
)
def test_nothing_that_the_server_says_loosens_the_ceiling_or_changes_the_log(
    federation, monkeypatch, change, error
):
    federation.open()
    federation.advance_to("releasing")
    log = federation.homes["insurer"].path / "log.jsonl"
    before = log.read_bytes()
    tamper_with_state(monkeypatch, change)
    with pytest.raises(error):
        federation.submit("insurer")
    assert log.read_bytes() == before


def test_the_key_is_not_sealed_to_a_certificate_of_another_party(federation, monkeypatch):
    federation.open()
    tamper_with_state(
        monkeypatch,
        lambda state: setattr(state.parties[2], "certificate", state.parties[0].certificate),
    )
    with pytest.raises(NotAccepted, match="false certificate for pharmacy"):
        federation.submit("insurer")


def test_a_party_that_lost_its_copy_still_gets_the_report(federation):
    federation.open()
    federation.advance_to("auditing")
    shutil.rmtree(federation.homes["insurer"].path / "studies")
    assert "insurer declined" in federation.submit("insurer")["audit"]["reason"]


def test_a_refused_release_leaves_no_loose_option_behind(federation):
    class Refuses(ApprovesAll):
        def approve_release(self, preview, options):
            raise PrivacyRefusal("no")

    federation.open()
    federation.step("hospital", "pharmacy")
    loose = {"method": "none", "max_risk": 1, "share_units": True, "allow_publish": True}
    with pytest.raises(PrivacyRefusal):
        federation.submit("insurer", approver=Refuses(), drop=("plan",), **loose)
    with pytest.raises(PrivacyRefusal, match="would pass"):
        federation.submit("insurer", settings={"strength": 0.001})
    assert federation.run()["insurer"]["parties"]["insurer"]["risk"]["interval"] <= 0.2
    _, release, answers = Ledger(federation.homes["insurer"].path).entries()
    assert (release.columns, release.shared_units) == (("claims",), False)
    assert answers.sent == "audit answers"


@pytest.mark.parametrize("drop", [("wrad",), ("outcome",)])
def test_a_mistaken_option_is_not_remembered(federation, drop):
    federation.open()
    federation.step("hospital")
    with pytest.raises(InputError):
        federation.submit("hospital", drop=drop)
    assert federation.run()["hospital"]["rows"]["matched"] == 370


def test_a_release_that_was_stored_but_not_logged_is_checked_for_repeats_again(federation):
    federation.open("first")
    federation.advance_to("releasing", "first")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Ledger, "add", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            federation.submit("insurer", "first")
    federation.open("second")
    federation.run("second")
    with pytest.raises(PrivacyRefusal, match="'second' was already sent"):
        federation.submit("insurer", "first")


def test_a_restored_study_gets_no_second_copy_from_a_party_that_deleted_the_first(federation):
    federation.open()
    back_up(federation.home, federation.folder / "backup")
    federation.run()
    shutil.rmtree(federation.homes["insurer"].path / "studies")
    federation.stop()
    restore(federation.folder / "backup", federation.folder / "restored")
    federation.use(ServerHome(federation.folder / "restored"))
    with pytest.raises(PrivacyRefusal, match="already been sent"):
        federation.start().submit("insurer")


def test_a_new_key_for_a_party_brings_a_new_study_key(federation):
    def key_offered_by(party):
        submission = replace(federation.submission(party, wait=False), drawn_key=None)
        with Connection(federation.homes[party]) as connection, pytest.raises(StillWaiting):
            take_part(connection, submission, ApprovesAll())
        return federation.studies.named("study").key_id

    federation.open()
    first, aligning = key_offered_by("hospital"), federation.studies.named("study")
    federation.join("insurer").trust("insurer")
    federation.studies.move(aligning, "releasing")  # An alignment that was under way.
    assert key_offered_by("hospital") not in (first, None)


def test_a_stricter_limit_outlives_any_refusal(federation):
    class RefusesTheStudy(ApprovesAll):
        def approve_study(self, *shown, **more):
            raise PrivacyRefusal("no")

    class RefusesTheRelease(ApprovesAll):
        def approve_release(self, preview, options):
            raise PrivacyRefusal("no")

    federation.open()
    federation.step("hospital")
    with pytest.raises(PrivacyRefusal):
        federation.submit("pharmacy", approver=RefusesTheStudy(), max_risk=0.08)
    federation.step("pharmacy")
    for max_risk in (0.05, 1):
        with pytest.raises(PrivacyRefusal):
            federation.submit("insurer", approver=RefusesTheRelease(), max_risk=max_risk)
    parties = federation.run()["insurer"]["parties"]
    assert [parties[party]["max_risk"] for party in PARTIES] == [0.2, 0.05, 0.08]


@pytest.mark.parametrize("name", ["plan", "tier"])
def test_a_column_that_left_with_noise_cannot_leave_exact_as_a_label(federation, name):
    people = population()
    federation.open("first", {"insurer": people[["id", "plan", "outcome"]]})
    federation.run("first")
    people[name] = people["plan"].map({"gold": 1, "basic": 0})
    federation.open("second", {"insurer": people[["id", "age", name]]}, label=name)
    with pytest.raises(PrivacyRefusal, match="it would leave exact"):
        federation.submit("insurer", "second")
    assert sent_by(federation, "insurer").count("release") == 1
