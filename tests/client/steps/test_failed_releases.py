"""A failed study does not force a second noisy copy."""

import json
from dataclasses import replace

import pandas as pd
import pytest

from ppdm.client.governance.log import Ledger
from ppdm.client.results.outputs import write_released
from ppdm.client.store.workspace import Workspace
from ppdm.client.transport.connection import Connection
from ppdm.common.basics.errors import PrivacyRefusal
from ppdm.common.protocol.release_file import ReleaseFile
from ppdm.common.v1 import federation_pb2 as wire
from tests.support.people import population

PEOPLE = population(200)
COLUMNS = ["age", "claims", "ward"]


def open_study(federation, name, columns=COLUMNS, people=PEOPLE, **config):
    table = people[["id", "outcome", *columns]].sample(frac=1, random_state=len(name))
    return federation.open(name, {"hospital": table}, classifiers=("cart",), **config)


@pytest.fixture(autouse=True)
def fresh_keys_and_noise(federation, monkeypatch):
    made = federation.submission

    def seeded_by_study(party, study, *more, **options):
        seed = sum(study.encode())
        submission = made(party, study, *more, **options)
        return replace(submission, noise_seed=seed, drawn_key=seed.to_bytes(32))

    monkeypatch.setattr(federation, "submission", seeded_by_study)


def fail(federation, name, columns=COLUMNS, config=None, **options):
    """Cancel a study once its release has left. The result is the cells that left."""
    study = open_study(federation, name, columns, **config or {})
    with pytest.MonkeyPatch.context() as patch:
        real = Connection.upload

        def and_then_drop(self, study, kind, *more):
            state = real(self, study, kind, *more)
            return 1 / 0 if kind == wire.UPLOAD_KIND_RELEASE else state

        patch.setattr(Connection, "upload", and_then_drop)
        with pytest.raises(ZeroDivisionError):
            federation.submit("hospital", name, **options)
    federation.studies.cancel(name)
    out = federation.out("hospital", name)
    out.mkdir(parents=True)
    write_released(Workspace(federation.homes["hospital"].path, study.uid), out)
    return cells(federation, name)


def cells(federation, name):
    return pd.read_parquet(federation.out("hospital", name) / "released.parquet").set_index("id")


def releases(federation):
    entries = Ledger(federation.homes["hospital"].path).entries()
    return [entry for entry in entries if entry.sent == "release"]


@pytest.mark.parametrize(
    "options",
    [{}, {"method": "mondrian"}, pytest.param({"method": "rank-swap"}, marks=pytest.mark.soak)],
)
def test_the_next_study_sends_the_same_cells_in_its_own_order(federation, options):
    first = fail(federation, "first", **options)
    assert (
        fail(federation, "second", again=bool(options), **options)
        .sort_index()
        .equals(first.sort_index())
    )
    open_study(federation, "third")
    federation.submit("hospital", "third", **options)
    third = cells(federation, "third")
    pd.testing.assert_frame_equal(third.sort_index(), first.sort_index())
    before, _, after = releases(federation)
    home = federation.homes["hospital"].path
    files = [ReleaseFile(Workspace(home, e.study_uid).release_file) for e in (before, after)]
    assert list(files[0].label().codes) != list(files[1].label().codes)
    assert (after.risk, after.reused_from) == (before.risk, ("first",))
    record = json.loads((federation.out("hospital", "third") / "record.json").read_text())
    assert record["release"]["reused_from"] == ["first"]

    open_study(federation, "fourth")
    with pytest.raises(PrivacyRefusal, match="'third' was already sent"):
        federation.submit("hospital", "fourth", **options)


@pytest.mark.parametrize("columns", [["ward", "age"], ["visits", "claims", "plan"]])
def test_some_columns_are_reused_beside_new_ones_and_for_fewer_people(federation, columns):
    first = fail(federation, "first", settings={"strength": 2})
    open_study(federation, "second", columns)
    table = pd.read_csv(federation.file("hospital", "second"))
    federation.open("other", {"hospital": table, "insurer": table[["id", "outcome"]][20:]})
    report = federation.run("other")["hospital"]
    second, shared = cells(federation, "other"), [name for name in columns if name in COLUMNS]
    assert (len(second), list(second)) == (180, [*columns, "outcome"])
    pd.testing.assert_frame_equal(second[shared], first.loc[second.index, shared])
    assert report["parties"]["hospital"]["settings"]["strength"] == 2


def test_a_joint_study_reuses_cells_that_have_the_noise_that_it_plans(federation):
    first = fail(federation, "first", settings={"strength": 3})
    open_study(federation, "joint", max_joint_risk=0.15)
    report = federation.submit("hospital", "joint")
    second = cells(federation, "joint")
    pd.testing.assert_frame_equal(second, first.loc[second.index, list(second)])
    assert report["joint_risk"]["bound"] <= 0.15


def test_reused_groups_are_measured_as_they_are_and_not_as_they_would_form_now(federation):
    people = PEOPLE.assign(gold=1.0 * (PEOPLE["plan"] == "gold"))
    fail(
        federation,
        "first",
        ["age", "claims", "gold"],
        {"people": people},
        method="microaggregation",
    )
    table = people[["id", "outcome", "gold"]]
    federation.open("next", {"hospital": table, "insurer": PEOPLE[["id", "ward"]]})
    report = federation.run("next", method="microaggregation")["hospital"]
    rows = cells(federation, "next").join(
        pd.read_parquet(federation.out("insurer", "next") / "released.parquet").set_index("id")
    )
    assert report["joint_risk"]["bound"] >= len(rows.drop_duplicates()) / len(rows)


def test_cells_that_do_not_fit_are_neither_reused_nor_drawn_again(federation):
    fail(federation, "first")
    changed = PEOPLE.assign(age=PEOPLE["age"].mask(PEOPLE.index == 7, 99))
    unfit = {
        "true values of 'age' have changed": ({"people": changed}, {}),
        "do not cover all": ({"people": pd.concat([PEOPLE, population(5, seed=3)])}, {}),
        "lacks some of its people": ({"people": PEOPLE[1:]}, {}),
        "over the ceiling of 0.1": ({}, {"max_risk": 0.1}),
        "not 5": ({}, {"settings": {"strength": 5}}),
        "--method controlled-noise": ({}, {"method": "mondrian"}),
        "has a strength of": ({"max_joint_risk": 0.03}, {}),
    }
    for number, (reason, (study, options)) in enumerate(unfit.items()):
        open_study(federation, f"next{number}", **study)
        with pytest.raises(PrivacyRefusal, match=f"cannot be reused, as .*{reason}"):
            federation.submit("hospital", f"next{number}", **options)
    assert len(releases(federation)) == 1
    federation.submit("hospital", "next0", again=True, max_risk=1)
    assert releases(federation)[1].reused_from is None
