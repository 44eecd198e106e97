"""Joint studies: what is chosen, what the aggregator gets, and what is refused."""

from collections import Counter
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import ppdm
from ppdm.client.cli.prompts import TerminalApprover
from ppdm.client.governance.log import Ledger
from ppdm.client.submission import ApprovesAll
from ppdm.common.basics.errors import InputError, PrivacyRefusal, StudyFailed
from ppdm.common.basics.limits import MAX_CLASSES
from ppdm.common.model.rounds import HomeAnswers
from ppdm.common.model.row_queries import MIN_DRAWS
from ppdm.common.protocol.notes import read_note
from ppdm.common.protocol.release_file import ReleaseFile
from ppdm.secure.masked_sum import MaskedSum
from ppdm.server.rpc.uploads import Uploads
from ppdm.server.store.step_records import Choice, Ranking
from tests.support.federation import Federation
from tests.support.people import PARTIES, population, split

JOINT = {"max_joint_risk": 0.09, "classifiers": ("cart", "c45")}


def watched(folder, people):
    """A joint study, with each upload and each stretch of keystream that a mask was made from."""
    uploads, pads, commit, stream = {}, [], Uploads.commit, MaskedSum.stream

    def keeping(self, incoming, message):
        path = folder / f"{incoming.party}-{incoming.kind}"
        path.write_bytes(incoming.partial.read_bytes())
        uploads[incoming.party, incoming.kind] = path
        commit(self, incoming, message)

    def noting(side, purpose):
        pads.append((purpose, side.query))
        return stream(side, purpose)

    with pytest.MonkeyPatch.context() as patch, Federation(folder) as federation:
        patch.setattr(Uploads, "commit", keeping)
        patch.setattr(MaskedSum, "stream", noting)
        study = federation.start().join().open(tables=split(people), **JOINT)
        reports = federation.run()
        return SimpleNamespace(
            federation=federation, study=study, reports=reports, uploads=uploads, pads=pads
        )


@pytest.fixture(scope="module")
def joint(tmp_path_factory):
    return watched(tmp_path_factory.mktemp("joint"), population(600))


def released_in(report):
    return {(each["party"], each["column"]) for each in report["features"] if each["released"]}


def test_only_the_chosen_columns_leave_and_the_bound_meets_the_ceiling(joint):
    report = joint.reports["insurer"]
    assert report["joint_risk"]["bound"] <= report["joint_risk"]["max_risk"] == 0.09
    assert ("hospital", "age") in released_in(report)
    assert ("pharmacy", "visits") not in released_in(report)
    assert len(report["features"]) == 6
    assert report["models"]["cart"]["on_original"]["accuracy"] > 0.72
    assert 0 < report["audit"]["exact_counts"] <= report["rows"]["matched"]
    for party in PARTIES:
        own = {column for owner, column in released_in(report) if owner == party}
        assert set(ReleaseFile(joint.uploads[party, "release"]).manifest.features) == own
        kept = pd.read_parquet(joint.federation.out(party) / "released.parquet")
        assert set(kept) - {"id", "outcome"} == own
        sent = [entry.sent for entry in Ledger(joint.federation.homes[party].path).entries()]
        assert sent == ["tokens", "counts", "counts", "masked scores", "release", "audit answers"]


def masked_words(joint, party, kind):
    path = joint.uploads[party, kind]
    # The label's holder starts with the sizes of its classes, which leave with the label anyway.
    start = 2 * ((party, kind) == ("hospital", "counts"))
    return np.fromfile(path, "<u4", read_note(path, HomeAnswers)[1] // 4)[start:]


def looks_random(words):
    by_place = words.astype("<u4").view(np.uint8).reshape(-1, 4).T
    is_even = all(stats.chisquare(np.bincount(b, minlength=256)).pvalue > 1e-5 for b in by_place)
    in_a_row = stats.pearsonr(words[1:].astype(float), words[:-1].astype(float))
    return is_even and in_a_row.pvalue > 1e-5


def test_masked_uploads_look_random_until_all_are_added(joint):
    for kind in ("counts", "counts.2", "scores", "answers"):
        assert all(looks_random(masked_words(joint, party, kind)) for party in PARTIES)
    first, second, third = (masked_words(joint, party, "scores") for party in PARTIES)
    assert looks_random(first + second) and looks_random(second + third)
    assert not looks_random(first + second + third)


def test_no_mask_is_used_twice(joint):
    # One party adds each pad and the next takes it off.
    assert set(Counter(pad for pad in joint.pads if "pad of" in pad[0]).values()) == {2}
    # Two sums under one mask would differ by small numbers, wherever they stood in an upload.
    for party in PARTIES:
        kinds = ("counts", "counts.2", "scores")
        rows = joint.reports[party]["rows"]["matched"]
        sums = [
            words
            for kind, size in zip(kinds, (rows + 1, rows + 1, MIN_DRAWS + 1), strict=True)
            for words in masked_words(joint, party, kind).reshape(-1, size)
        ]
        starts = np.array([words[:16] >> 20 for words in sums])
        agreeing = (starts[:, None] == starts[None]).sum(axis=2) - 16 * np.eye(len(starts))
        assert agreeing.max() < 5


def test_each_total_is_coarse_and_in_an_order_of_its_own(joint):
    totals = sum(masked_words(joint, party, "scores") for party in PARTIES).view("<i4")
    totals = totals.reshape(-1, MIN_DRAWS + 1)[:, :-1] // (MAX_CLASSES + 1)  # Less the class.
    assert max(len(np.unique(each)) for each in totals) < 300
    # Nested sets share their draws, so in one order their totals would go closely together.
    between = np.corrcoef(totals[totals.std(axis=1) > 0])
    assert np.abs(between - np.eye(len(between))).max() < 0.1


def test_screening_counts_the_training_rows_and_shows_nothing_of_the_rest(joint):
    rows = joint.reports["hospital"]["rows"]
    parts = {p: masked_words(joint, p, "counts").reshape(-1, rows["matched"] + 1) for p in PARTIES}
    # The label's holder counts its own columns at home, and the others take turns.
    assert [len(parts[party]) for party in PARTIES] == [4, 2, 2]
    others = np.stack([parts["insurer"], parts["pharmacy"]], axis=1).reshape(4, -1)
    for cells in (parts["hospital"] + others)[:, :-1]:
        assert (cells < 16).sum() == rows["train"]
        hidden = cells[cells >= 16]
        assert stats.kstest(hidden / 2**32, "uniform").pvalue > 1e-4
        assert stats.chisquare(np.bincount(hidden % 8, minlength=8)).pvalue > 1e-4


def test_an_unchosen_column_sends_nothing_that_its_ranks_do_not_decide(joint, tmp_path):
    """Other values in the same order give the same bytes, so no value of it is in them."""
    people = population(600)
    people["visits"] = (1.3 ** people["visits"]).round(3) + 7000
    other = watched(tmp_path, people)
    assert ("pharmacy", "visits") not in released_in(other.reports["pharmacy"])
    assert other.uploads.keys() == joint.uploads.keys()
    for key, path in joint.uploads.items():
        assert path.read_bytes() == other.uploads[key].read_bytes(), key
    assert b"visits" in joint.uploads["pharmacy", "tokens"].read_bytes()
    assert b"visits" not in joint.uploads["pharmacy", "release"].read_bytes()


def sent_by_all(federation):
    return {e.sent for home in federation.homes.values() for e in Ledger(home.path).entries()}


def test_a_method_with_no_likelihood_is_refused_before_anything_leaves(federation):
    federation.open(**JOINT)
    with pytest.raises(PrivacyRefusal, match="rank-swap cannot"):
        federation.submit("hospital", method="rank-swap")
    assert sent_by_all(federation) == set()


def test_a_label_that_breaks_the_ceiling_stops_the_study_with_advice_that_holds(federation):
    people = population(210)  # Each class has just enough matched people not to be refused.
    people["outcome"] = [f"class {number % 15}" for number in range(len(people))]
    federation.open(tables=split(people), max_joint_risk=0.0834)
    error = federation.run()["insurer"]
    assert isinstance(error, StudyFailed) and "the label alone" in str(error)
    assert "release" not in sent_by_all(federation)
    advised = float(str(error).split("max_joint_risk = ")[2].split()[0])
    federation.open("again", tables=split(people), max_joint_risk=advised)
    assert federation.run("again")["insurer"]["joint_risk"]["bound"] <= advised


class Reviewer(ApprovesAll):
    def __init__(self, refuses=False):
        self.refuses = refuses

    def approve_release(self, preview, options):
        self.preview = preview
        if self.refuses:
            raise PrivacyRefusal("Not approved.")


def test_a_party_sees_the_plan_and_can_be_stricter_but_not_laxer(federation):
    study = federation.open(tables=split(population(600)), **JOINT)
    federation.advance_to("releasing")
    choice, reviewer = Choice.of(study), Reviewer(refuses=True)
    with pytest.raises(PrivacyRefusal, match="Not approved"):
        federation.submit("hospital", approver=reviewer, settings={"strength": 0}, max_risk=1)
    assert reviewer.preview.joint_risk.bound == choice.bound
    assert reviewer.preview.metrics.settings["strength"] == choice.strength
    assert [column.name for column in reviewer.preview.columns] == [*choice.columns_of("hospital")]
    for laxer in ({"method": "none"}, {"settings": {"scale": "raw"}}):
        with pytest.raises(InputError, match="calibrated for --method controlled-noise"):
            federation.submit("hospital", **laxer)
    more_noise = {"strength": 4, "column_strengths": {"age": 5}}
    stricter = {"hospital": {"settings": more_noise}, "insurer": {"drop": ["claims"]}}
    report = federation.run(each=stricter)["pharmacy"]
    assert report["parties"]["hospital"]["settings"]["strength"] == 4
    assert ("insurer", "claims") not in released_in(report)
    assert report["joint_risk"]["bound"] < choice.bound


def test_a_party_that_releases_nothing_is_told_just_that(federation, capsys, caplog):
    federation.open(**JOINT)
    federation.advance_to("releasing")
    approver = TerminalApprover(assume_yes=True)
    federation.step("pharmacy", approver=approver, sensitive=["visits"], drop=["doses"])
    shown = capsys.readouterr().out + caplog.text
    assert "No column" in shown and "The joint bound is" in shown
    assert "n/a" not in shown and "marked sensitive" not in shown


def test_a_party_refuses_a_plan_over_the_ceiling(federation, monkeypatch):
    honest = Choice.of
    monkeypatch.setattr(Choice, "of", lambda study: honest(study).replace(bound=0.1))
    federation.open(**JOINT)
    assert any("joint ceiling" in str(error) for error in federation.run().values())
    assert "release" not in sent_by_all(federation)


def test_a_party_releases_no_column_that_it_has_not_scored(federation, monkeypatch):
    def greedy(study):
        assert "visits" not in {column.column for column in Ranking.of(study).columns}
        choice = honest(study)
        return choice.replace(columns=[*choice.columns, {"party": "pharmacy", "column": "visits"}])

    honest = Choice.of
    monkeypatch.setattr(Choice, "of", greedy)
    federation.open(tables=split(population(600)), **JOINT)
    assert ("pharmacy", "visits") not in released_in(federation.run()["pharmacy"])


def dealt(people, parties, holders):
    columns = [name for name in people if name not in ("id", "outcome")]
    return {
        f"party{i}": people[["id", *columns[i::parties], *["outcome"] * (i < holders)]]
        for i in range(parties)
    }


def simulated(parties, **options):
    options = {"id": "id", "label": "outcome", "seed": 0, "baseline": False, **JOINT, **options}
    return ppdm.simulate(parties, **options).to_dict()


def test_twenty_parties_most_of_whom_release_nothing():
    people, rng = population(500), np.random.default_rng(1)
    people = people.assign(**{f"noise{i}": rng.normal(size=len(people)) for i in range(14)})
    report = simulated(dealt(people, 20, holders=1))
    assert report["joint_risk"]["linkage"] <= report["joint_risk"]["bound"] <= 0.09
    assert sum(not party["released_columns"] for party in report["parties"].values()) > 10
    assert report["models"]["cart"]["on_original"]["accuracy"] > 0.7
    assert report["audit"]["exact_counts"] <= 500


@pytest.mark.parametrize(
    "method", ["additive-noise", "correlated-noise", "microaggregation", "mondrian"]
)
def test_two_parties_with_each_method_that_states_its_likelihood(method):
    report = simulated(
        dealt(population(500), 2, holders=2), method=method, selection="cfs", classifiers="logistic"
    )
    assert report["joint_risk"]["linkage_ci"][0] <= report["joint_risk"]["bound"] <= 0.09
    assert report["models"]["logistic"]["on_released"]["accuracy"] > 0.62
    assert report["selection"]["method"] == "cfs"


def test_settings_may_name_columns_that_stay_at_home():
    people = population(300)
    parties = {"a": people[["id", "outcome"]], "b": people[["id", "age", "claims", "visits"]]}
    settings = {"method": "mondrian", "l": 2, "quasi_identifiers": "age,claims"}
    report = simulated(parties, sensitive="visits", classifiers="cart", **settings)
    assert ("b", "visits") not in released_in(report)
    assert report["joint_risk"]["linkage_ci"][0] <= report["joint_risk"]["bound"] <= 0.09


def test_a_plain_study_measures_its_merged_bound_and_is_not_green(federation):
    federation.open()
    reports = federation.run()
    joint = reports["pharmacy"]["joint_risk"]
    assert joint["max_risk"] is None and joint["linkage"] is None
    assert joint["bound"] > max(
        0.2, *(p["risk"]["linkage"] for p in reports["hospital"]["parties"].values())
    )
    assert "The merged table does not" in (federation.out("insurer") / "report.html").read_text()
