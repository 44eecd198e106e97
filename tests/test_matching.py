"""Whole studies whose parties spell their IDs differently, share none, or lack some people."""

import json
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import ppdm
from benchmarks.identities import FIELDS, identities, mistyped
from ppdm.client.governance import erasure
from ppdm.client.governance.housekeeping import tidy_up
from ppdm.client.governance.policy import Policy
from ppdm.client.scoring import batch_table
from ppdm.client.scoring.trained import TrainedStudy
from ppdm.client.store.workspace import Workspace
from ppdm.client.submission import ApprovesAll
from ppdm.client.transport.connection import Connection
from ppdm.common.basics.errors import InputError, PrivacyRefusal, StillWaiting, StudyFailed
from ppdm.common.model.metrics import Matching
from ppdm.common.protocol.release_file import ReleaseFile
from ppdm.common.protocol.status import StudyStatus
from ppdm.readers.as_trained import Trained
from ppdm.server.steps.matching.matches import matching_of
from ppdm.server.steps.scoring_plans import scoring_plan
from tests.support.federation import Federation, eventually
from tests.support.people import population, split


class Notes(ApprovesAll):
    def __init__(self):
        self.agreed = []

    def approve_study(self, config, dataset, options, *, has_secret):
        self.agreed.append((config.id_matching, options.drop))


@pytest.fixture(scope="module")
def aligning(tmp_path_factory):
    """One federation for all the studies in which no row leaves."""
    with Federation(tmp_path_factory.mktemp("aligning")) as federation:
        yield federation.start().join()


def with_nhs_numbers(table, form):
    numbers = [f"41425{person[-5:]}" for person in table["id"]]
    return table.assign(id=[form.format(n[:3], n[3:6], n[6:]) for n in numbers])


def test_a_study_with_no_overlap_is_explained_and_goes_on_once_it_is_amended(federation):
    tables = split(population())
    tables = {
        "hospital": with_nhs_numbers(tables["hospital"], "{} {} {}"),
        "insurer": with_nhs_numbers(tables["insurer"], "{}{}{}"),
    }
    config, notes = federation.open(tables=tables, classifiers=["cart"]).config, Notes()
    dropped = (tables["insurer"].columns[-1],)
    federation.step("insurer", approver=notes, drop=dropped)  # It never hears of the failure.
    with pytest.raises(StudyFailed) as failure:
        federation.submit("hospital")
    message = str(failure.value)
    assert "hospital's are 12 characters long (digits, spaces)" in message
    assert 'Try id_matching = "digits"' in message and "--amend" in message
    assert "414" not in message and "stack" not in message

    eventually(lambda: not any(federation.studies.named("study").folder.iterdir()))
    federation.studies.amend(config.replace(id_matching="digits"))
    reports = federation.run(each={"insurer": {"approver": notes}})
    assert reports["insurer"]["rows"]["matched"] == 380
    assert notes.agreed == [("exact", dropped), ("digits", dropped)]
    with pytest.raises(InputError, match="already ended"):
        federation.studies.amend(config)


def test_ids_that_lost_their_zeros_stop_the_study_although_most_match(aligning):
    tables = split(population(), absent=0)
    for party, spelled in (("hospital", "{:03}"), ("insurer", "{}")):
        tables[party]["id"] = [spelled.format(int(i[-5:])) for i in tables[party]["id"]]
    aligning.open("zeros", tables={party: tables[party] for party in ("hospital", "insurer")})
    failure = aligning.run("zeros")["hospital"]
    assert "insurer's IDs seem to have lost" in str(failure)
    assert 'id_matching = "number"' in str(failure)
    participants = aligning.studies.named("zeros").participants.values()
    assert {upload for each in participants for upload in each.uploads} <= {"tokens"}


def test_the_matching_is_fixed_once_a_party_has_released(federation):
    tables = split(population())
    config = federation.open(tables={p: tables[p] for p in ("hospital", "insurer")}).config
    federation.advance_to("releasing")
    federation.studies.amend(config.replace(id_matching="casefold"))
    federation.advance_to("releasing")
    federation.step("insurer")
    with pytest.raises(InputError, match="insurer already sent"):
        federation.studies.amend(config)


def test_parties_with_the_same_columns_are_told_that_tables_are_not_stacked(aligning):
    table = split(population())["hospital"]
    aligning.open("same", tables={"hospital": table[:150], "insurer": table[150:].iloc[:, ::-1]})
    message = str(aligning.run("same")["insurer"])
    assert "hospital and insurer have the same columns" in message
    assert "under [sites]" in message and "alike in form" in message


MATCH_ON = FIELDS[:4]
RENAMED = {"insurer": {"match": ("surname=Family name",)}}


def without_shared_ids(frame):
    """The hospital and the pharmacy have numbers of their own, and the insurer has none."""
    people = identities(len(frame), seed=3).set_axis(frame["id"])
    tables = {}
    for seed, (party, table) in enumerate(split(frame).items()):
        fields = mistyped(people, 0.05, seed)[list(MATCH_ON)]
        tables[party] = table.join(fields, on="id").assign(id=party + "/" + table["id"])
    tables["insurer"] = tables["insurer"].rename(columns={"surname": "Family name"})
    return tables


def released(federation, party, study="study"):
    return pd.read_parquet(federation.out(party, study) / "released.parquet")


def matched_ids(federation, party):
    """In the aggregator's order, which no output keeps."""
    copy = Workspace(federation.homes[party].path, federation.studies.named("study").uid).copy
    return copy.ids(copy.rows("matched")).to_pandas()


@pytest.fixture(scope="module")
def linked(tmp_path_factory):
    """A finished study on match keys, whose optional pharmacy lacks a fifth of the people."""
    frame = population(500)
    frame.loc[frame.index[-40:], "outcome"] = None
    tables = without_shared_ids(frame)
    tables["pharmacy"] = tables["pharmacy"][~tables["pharmacy"]["id"].str[-1].isin(["0", "5"])]
    insured = tables["insurer"].pop("id").str[-5:].tolist()
    with Federation(tmp_path_factory.mktemp("linked")) as federation:
        federation.start().join().open(
            tables=tables, match_on=MATCH_ON, optional_parties=["pharmacy"], classifiers=["cart"]
        )
        federation.reports = federation.run(each=RENAMED)
        federation.tables, federation.insured = tables, insured
        federation.ids = {party: matched_ids(federation, party) for party in tables}
        yield federation


def test_match_keys_put_the_same_people_in_one_random_order(linked):
    report = linked.reports["hospital"]
    people = linked.ids["hospital"].str[-5:]
    rows = linked.ids["insurer"].str.removeprefix("study:").astype(int)
    assert [linked.insured[row - 1] for row in rows] == people.tolist()
    at_pharmacy = linked.ids["pharmacy"].str[-5:]
    assert (at_pharmacy.isna() | (at_pharmacy == people)).all()
    assert abs(np.corrcoef(people.astype(int), np.arange(len(people)))[0, 1]) < 0.2
    assert abs(np.corrcoef(rows, np.arange(len(people)))[0, 1]) < 0.2

    matching = report["matching"]
    assert 465 <= report["rows"]["matched"] == matching["full_key"] + matching["weaker_keys"] <= 480
    assert 100 < matching["weaker_keys"] < matching["full_key"]
    assert 96 <= matching["no_record"]["pharmacy"] == at_pharmacy.isna().sum() < 115
    assert "The full key matched" in (linked.out("insurer") / "report.html").read_text()


def test_no_match_field_is_released_logged_or_shown(linked):
    names = [
        name.encode() for name in linked.tables["hospital"]["surname"].dropna() if len(name) > 7
    ]
    files = [path for path in linked.folder.glob("*/**/*") if path.is_file()]
    holding = {path.name for path in files if any(name in path.read_bytes() for name in names[:20])}
    assert holding == {"match-fields.arrows"}
    assert list(released(linked, "insurer")) == ["row", "claims", "plan"]
    record = json.loads((linked.out("insurer") / "record.json").read_text())
    assert record["columns"]["stayed"]["Family name"] == "used for matching"


def test_a_release_does_not_show_whom_an_optional_party_lacks(linked):
    cells = released(linked, "pharmacy")
    is_absent, is_missing = cells["id"].isna(), cells["visits"].isna()  # It has no true gap.
    assert (is_absent & ~is_missing).sum() >= 5 and (is_missing & ~is_absent).sum() >= 5


def test_people_whom_an_optional_party_lacks_are_scored(linked):
    predictions = pd.read_csv(linked.out("hospital") / "predictions.csv").dropna()
    assert len(predictions) >= 38 and predictions["id"].str[-1].isin(["0", "5"]).sum() >= 7

    tables = {party: linked.file(party) for party in linked.tables}
    clients = {party: ppdm.Client(linked.homes[party].path) for party in tables}
    tables["hospital"] = linked.tables["hospital"].query("id.str.endswith('50')")
    found = {}

    def all_have_scored():
        for party, client in clients.items():
            with suppress(StillWaiting):
                found[party] = client.score(
                    "study", tables[party], batch="b", approve=True, wait=False
                )
        return len(found) == len(clients)

    eventually(all_have_scored)
    assert len(found["hospital"].dropna()) == len(tables["hospital"]) == 5


def test_a_batch_on_match_keys_keeps_a_category_that_reads_as_missing(linked, monkeypatch):
    home, uid = linked.homes["hospital"].path, linked.studies.named("study").uid
    earlier = TrainedStudy(Workspace(home, uid), "hospital")
    known = {"ward": Trained("category", ("N/A", "north"))}
    monkeypatch.setattr(TrainedStudy, "known", lambda *_: known)
    plan = scoring_plan(linked.studies.named("study"), "hospital").replace(trees={})
    one = linked.tables["hospital"].dropna()[:1].assign(ward="N/A")
    one.to_csv(linked.file("hospital", "one"), index=False)
    read = batch_table.read(linked.submission("hospital", "one"), earlier, plan, Policy())
    assert read.features["ward"].names == ("N/A",) and len(read.match_fields) == len(MATCH_ON)


def test_a_table_without_ids_is_not_released_twice(linked):
    tables = {party: linked.tables[party][::-1] for party in ("hospital", "insurer")}
    linked.open("again", tables, match_on=MATCH_ON)
    with pytest.raises(PrivacyRefusal, match="already sent 'claims', 'plan' for people who may"):
        linked.submit("insurer", "again", **RENAMED["insurer"])
    linked.studies.cancel("again")


def test_an_optional_party_erases_its_own_person(linked):
    before, home = released(linked, "pharmacy"), linked.homes["pharmacy"]
    row = int((ids := linked.ids["pharmacy"]).last_valid_index())
    erasure.list_as_erased(home.path, pa.array([ids[row]]))
    with Connection(home) as connection:
        tidy_up(connection)
    study = linked.studies.named("study")
    ages = ReleaseFile(study.file_of("hospital", "release")).features(np.arange(len(before)))["age"]
    assert np.flatnonzero(ages.missing).tolist() == [row]
    assert len(released(linked, "pharmacy")) == len(before) - 1
    assert not list(Workspace(home.path, study.uid).folder.glob("match-fields*"))


def test_a_joint_study_keeps_everyone_whom_an_optional_party_lacks():
    frame = population(600)
    tables = split(frame, absent=0)
    tables["pharmacy"] = frame[["id", "doses", "ward", "outcome"]][120:]
    del tables["insurer"]
    report = ppdm.simulate(
        tables,
        id="id",
        label="outcome",
        optional_parties="pharmacy",
        max_joint_risk=0.09,
        classifiers="cart",
        seed=0,
    ).to_dict()
    assert report["rows"]["matched"] == 600
    assert report["matching"]["no_record"] == {"pharmacy": 120}
    assert report["joint_risk"]["linkage"] <= report["joint_risk"]["bound"] <= 0.09


def test_an_optional_party_refuses_a_method_that_would_show_whom_it_lacks(aligning):
    aligning.open("swap", optional_parties=["pharmacy"])
    with pytest.raises(PrivacyRefusal, match="whom an optional party lacks"):
        aligning.submit("pharmacy", "swap", method="rank-swap")


def test_two_labels_under_a_weaker_key_are_two_people_and_so_are_twins(aligning):
    people = identities(200)[list(MATCH_ON)].join(population(200)[["age", "outcome"]])
    other = people.rename(columns={"age": "years"})
    other.loc[:19, "given_name"] += "x"
    other.loc[20:24, "given_name"] = ["Mira", "Anton", "Lotte", "Pavel", "Greta"]
    other.loc[:9, "outcome"] = "moved"
    aligning.open("labels", tables={"hospital": people, "insurer": other}, match_on=MATCH_ON)
    aligning.advance_to("releasing", "labels")
    study = aligning.studies.named("labels")
    assert study.matched_rows == 185
    assert matching_of(study) == Matching(full_key=175, weaker_keys=10, left_apart=5)


def test_guessed_labels_and_mistyped_records_do_not_show_who_has_which_label(aligning):
    people = identities(200)[list(MATCH_ON)].join(population(200)[["age", "outcome"]])
    guesses = people.rename(columns={"age": "years"})
    guesses.loc[20:, "given_name"] += "x"
    guesses.loc[20:, "outcome"] = "readmitted"
    aligning.open("guesses", tables={"hospital": people, "insurer": guesses}, match_on=MATCH_ON)

    assert "disagree on the label" in str(aligning.run("guesses")["insurer"])
    assert aligning.studies.named("guesses").matched_rows == 0


def test_status_counts_the_people_who_stay_at_home_as_the_report_does(federation):
    frame = population()
    frame.loc[frame.index[-40:], "outcome"] = None
    federation.open(tables=split(frame, absent=0), classifiers=["cart"], max_joint_risk=0.09)
    report = federation.run()["hospital"]
    with Connection(federation.homes["insurer"]) as connection:
        status = StudyStatus.of(connection.study("study"))
    assert status.matched_rows == report["rows"]["matched"] == 400
    assert report["rows"]["unlabelled"] == 40
