"""Scoring true values, through the real client and server."""

import stat

import numpy as np
import pandas as pd
import pytest
from scipy.special import logit

import ppdm
from ppdm.client.governance.log import Ledger
from ppdm.client.store.workspace import Workspace
from ppdm.client.transport.connection import Connection, config_of
from ppdm.common.basics.errors import (
    InputError,
    NotAccepted,
    PrivacyRefusal,
    StillWaiting,
    StudyFailed,
)
from ppdm.common.data.frames import categories_from
from ppdm.common.data.split import held_out
from ppdm.common.protocol.greeting import GREETING
from ppdm.common.v1 import federation_pb2 as wire
from ppdm.server.steps.auditing import blurring
from tests.support import commands
from tests.support.federation import Federation, eventually
from tests.support.people import PARTIES, split
from tests.support.scoring import (
    assert_as_pooled,
    new_people,
    refitted_shares,
    score_together,
    serve_config,
    served,
    study_people,
)

TERMS = {
    "classifiers": ("cart", "c45", "logistic", "knn"),
    "class_weight": "balanced",
    "selection": "none",
    "purpose": "Who is readmitted",
}


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    with Federation(tmp_path_factory.mktemp("scoring")) as federation:
        federation.start().join().open(tables=split(study_people()), **TERMS)
        federation.run(share_units=True, max_risk=0.9)
        yield federation


def client(federation, party):
    return ppdm.Client(federation.homes[party].path)


def step(federation, party, table, batch, **how):
    with pytest.raises(StillWaiting):
        client(federation, party).score(
            "study", table, batch=batch, wait=False, **{"approve": True} | how
        )


def assert_logistic_as_pooled(federation, predictions, frame):
    """Up to its calibration, and to each of three parties rounding its log odds to a tenth."""
    shares, _ = refitted_shares(federation, "logistic", frame)
    risk = predictions.set_index("id").loc[frame.id]["logistic P(well)"].to_numpy()
    is_precise = (risk > 1e-4) & (risk < 1 - 1e-4)
    refitted, found = logit(shares[is_precise, 1]), logit(risk[is_precise])
    line = np.polyfit(refitted, found, 1)
    assert line[0] > 0.5 and np.abs(np.polyval(line, refitted) - found).max() < 0.17


def test_real_processes_score_one_person_and_ten_thousand_as_the_pooled_rows_would(trained):
    frame = new_people(10_000, seed=5)
    tables, folder = split(frame, absent=0), trained.out("hospital")
    tree = ppdm.load_model(folder / "model-cart.json")
    assert all(any(party in rule for rule in tree.rules()) for party in PARTIES)
    trained.stop()
    services = []
    try:
        with commands.running_server(trained.home.path):
            for party in PARTIES[1:]:
                config, home = serve_config(trained, party, tables[party]), trained.homes[party]
                services.append(
                    commands.start("ppdm-client", "serve", "--config", config, "--home", home.path)
                )
            stranger = pd.DataFrame({"id": ["nobody"], "age": [50], "ward": ["west"]})
            for batch, people, more in (("one", frame[6:7], None), ("all", frame, stranger)):
                file, out = trained.folder / f"{batch}.csv", trained.folder / batch
                pd.concat([people[["id", "age", "ward"]], more]).to_csv(file, index=False)
                said = commands.run(
                    *("ppdm-client", "score", "study", file, "--batch", batch, "--yes"),
                    *("--out", out, "--home", trained.homes["hospital"].path),
                ).stdout
                predictions = pd.read_csv(out / "predictions.csv")
                assert_as_pooled(predictions, people, folder)
                assert stat.S_IMODE((out / "predictions.csv").stat().st_mode) == 0o600
            for service in services:
                service.terminate()
                assert "agreed to score 10,001 people" in commands.finish(service).stderr
    finally:
        for service in services:
            service.kill()
        trained.start()
    assert_logistic_as_pooled(trained, predictions, frame)
    assert predictions.iloc[-1].drop("id").isna().all()
    for words in (
        *("Who is readmitted", "up to 10,001 people", "knn cannot be applied: it is neither"),
        *(
            "1 person in your table did not match",
            "100 people met an unseen",
            "Other parties count 200 people",
            "Scored 10,000 people",
        ),
        str(out / "predictions.csv"),
    ):
        assert words in said


def test_only_the_label_holder_learns_and_the_server_keeps_no_part(trained):
    frame, asked = new_people(300, seed=6), []
    outcomes = score_together(trained, frame, "b1", approve=lambda each: not asked.append(each))
    assert outcomes["insurer"] is None and outcomes["pharmacy"] is None
    assert_as_pooled(outcomes["hospital"], frame, trained.out("hospital"))
    assert [(each.purpose, each.people) for each in asked] == [("Who is readmitted", 300)] * 3
    with Connection(trained.homes["insurer"]) as connection, pytest.raises(NotAccepted):
        connection.fetch("study/b1", wire.DOWNLOAD_KIND_MASKED_PREDICTIONS)
    batch = trained.studies.named("study/b1")
    eventually(lambda: not [*batch.folder.glob("parts*"), *batch.folder.glob("tokens*")])
    entries = [e for e in Ledger(trained.homes["insurer"].path).entries() if e.study == batch.name]
    assert [(e.sent, e.rows) for e in entries] == [("tokens", 300), ("parts of predictions", 300)]
    assert (entries[1].purpose, entries[1].goes_to) == ("Who is readmitted", ("hospital",))
    kept = Workspace(trained.homes["insurer"].path, batch.uid).folder
    assert not any(b"person-6" in path.read_bytes() for path in kept.glob("[!.]*"))

    score_together(trained, frame, "b2")
    names = ("study", "study/b1", "study/b2")
    assert len({trained.studies.named(name).key_id for name in names}) == 3

    hospital, table = client(trained, "hospital"), split(frame, 0)["hospital"]
    again = hospital.score("study", table[::-1], batch="b1", approve=True)
    pd.testing.assert_frame_equal(again, outcomes["hospital"])
    with pytest.raises(InputError, match="new --batch"):
        hospital.score("study", table.assign(age=table.age + 1), batch="b1", approve=True)


def test_parties_that_never_meet_finish_a_batch_and_a_refusal_sends_nothing(trained):
    frame = new_people(40, seed=7)
    tables = split(frame, absent=0)
    step(trained, "hospital", tables["hospital"], "apart")
    step(trained, "insurer", tables["insurer"], "apart")
    with pytest.raises(PrivacyRefusal):
        client(trained, "pharmacy").score(
            "study", tables["pharmacy"], batch="apart", approve=lambda request: False
        )
    assert trained.studies.named("study/apart").missing("tokens") == ["pharmacy"]
    trained.stop()
    trained.start()
    step(trained, "pharmacy", tables["pharmacy"], "apart")
    step(trained, "insurer", tables["insurer"].assign(claims=0), "apart")  # The copy counts.
    found = client(trained, "hospital").score(
        "study", tables["hospital"], batch="apart", approve=True, wait=False
    )
    assert_as_pooled(found, frame, trained.out("hospital"))


@pytest.mark.parametrize(
    ("change", "batch", "message"),
    [
        (lambda table: table.drop(columns="ward"), "bad", "need 'ward'"),
        (lambda table: table.assign(age="old"), "bad", "'age' holds text"),
        (lambda table: table.assign(id="same"), "bad", "duplicate ID"),
        (lambda table: table, "../x", "cannot name a batch"),
    ],
)
def test_a_table_that_does_not_fit_is_refused_before_anything_leaves(
    trained, change, batch, message
):
    table = change(split(new_people(5, seed=8), 0)["hospital"])
    with pytest.raises(InputError, match=message):
        client(trained, "hospital").score("study", table, batch=batch, approve=True)
    assert all(e.study != "study/bad" for e in Ledger(trained.homes["hospital"].path).entries())


def test_the_site_policy_limits_scoring(trained):
    frame, home = new_people(3, seed=9), trained.homes["insurer"].path
    tables = split(frame, absent=0)
    (home / "out.txt").write_text(frame.id[0])
    (home / "policy.toml").write_text(
        'max_scorings_per_person = 1\nmin_people = 100\nexclude_ids = "out.txt"\n'
    )
    try:
        found = score_together(trained, frame, "once")["hospital"].set_index("id")
        assert found.cart[frame.id].isna().tolist() == [True, False, False]
        for party in ("hospital", "pharmacy"):
            step(trained, party, tables[party], "twice")
        with pytest.raises(PrivacyRefusal, match="max_scorings_per_person"):
            client(trained, "insurer").score(
                "study", tables["insurer"], batch="twice", approve=True
            )
        (home / "policy.toml").write_text('never_release = ["plan"]')
        with pytest.raises(PrivacyRefusal, match="never_release"):
            client(trained, "insurer").score("study", tables["insurer"], batch="plan", approve=True)
    finally:
        (home / "policy.toml").unlink()
        for name in ("study/twice", "study/plan"):
            trained.studies.cancel(name)


def test_a_service_reads_its_source_afresh_and_leaves_the_rest_for_a_person(trained, caplog):
    caplog.set_level("INFO")
    frame, agreed = (
        new_people(30, seed=10),
        "[scoring.study]\nmax_people = 5\nmax_people_per_month = 99999\n",
    )
    configs = {p: serve_config(trained, p, split(frame, 0)[p], agreed) for p in PARTIES}
    hospital, folder, risks = client(trained, "hospital"), trained.out("hospital"), []
    with served(trained, configs):  # The hospital's own service must keep out of its batches.
        for batch, doses in (("before", 12.0), ("after", 30.0)):
            frame = frame.assign(doses=doses)
            serve_config(trained, "pharmacy", split(frame, 0)["pharmacy"], agreed)
            found = hospital.score("study", frame[:5], batch=batch, approve=True)
            assert_as_pooled(found, frame[:5], folder)
            risks.append(found["logistic P(readmitted)"].mean())
        assert risks[1] > risks[0]
        with pytest.raises(StudyFailed, match="no overlap"):
            hospital.score("study", frame[:1].assign(id="nobody"), batch="none", approve=True)
        step(trained, "hospital", frame[:6], "large")
        eventually(lambda: caplog.text.count("max_people is 5") == 2)
        assert not any(
            trained.studies.named("study/large").participants[party].uploads
            for party in PARTIES[1:]
        )
    assert "person-10" not in caplog.text


def test_a_batch_in_other_units_is_refused(trained):
    table = split(new_people(20, seed=8), 0)["pharmacy"]
    step(trained, "hospital", split(new_people(20, seed=8), 0)["hospital"], "units")
    with pytest.raises(InputError, match="'doses' seems to be on another scale"):
        step(trained, "pharmacy", table.assign(doses=table.doses * 12), "units")


def test_a_service_takes_part_in_the_very_study_that_it_agreed_to(federation, caplog, monkeypatch):
    """Its method leaves no real units, and nobody shares any."""
    monkeypatch.setattr(blurring, "noise_for", lambda *_: np.asarray)  # To compare exact counts.
    caplog.set_level("INFO")
    people = study_people(400)
    tables = split(people)
    terms = 'label = "outcome"\nparties = ["hospital", "insurer", "pharmacy"]\nselection = "none"\n'
    terms += 'classifiers = ["cart", "c45"]\nmax_joint_risk = 1\n'
    agreed = f"[studies.study]\n{terms}[studies.other]\n{terms}[scoring.study]\nmax_people = 400\n"
    agreed += '[options]\nmethod = "rotation"\nmax-risk = 1\nmax-joint-risk = 1\n'
    configs = {p: serve_config(federation, p, tables[p], agreed) for p in PARTIES[1:]}
    with served(federation, configs):
        federation.open("other", tables, selection="none", label="plan")
        federation.open("study", tables, selection="none")
        hospital, shown = client(federation, "hospital"), []
        study = hospital.submit(
            "study",
            tables["hospital"],
            id="id",
            max_joint_risk=1,
            approve=lambda each: not shown.append(each),
        )
        found = hospital.score("study", tables["hospital"], batch="again", approve=True)
        eventually((configs["insurer"].parent / "out/study/report.json").exists)
    assert "differ in 'label'" in caplog.text
    assert federation.studies.named("other").missing("tokens") == list(PARTIES)
    assert study.predictions is None and "<iframe" in study._repr_html_()
    assert "person-0" not in study._repr_html_() and shown[0].rows == 370
    assert shown[0]._repr_html_().startswith("<iframe")

    # The audit, which counts true rows by rule in another way, gives the same test accuracy.
    stored = federation.studies.named("study")
    order = Workspace(federation.homes["hospital"].path, stored.uid)
    ids = order.copy.ids(order.copy.rows("matched")).to_pylist()
    truth = people.set_index("id").outcome[ids]
    is_test = held_out(categories_from(truth), stored.config.test_share)
    for name, model in study.to_dict()["models"].items():
        is_right = found.set_index("id")[name][ids] == truth
        assert is_right[is_test].mean() == pytest.approx(model["on_original"]["accuracy"])


def test_lists_of_studies_hold_no_finished_batch(trained):
    frame = new_people(2, seed=12)
    score_together(trained, frame, "finished")
    step(trained, "hospital", frame, "waiting")
    stub, request = trained.stub("insurer"), wire.ListStudiesRequest()
    new = [config_of(state).name for state in stub.ListStudies(request, metadata=GREETING)]
    assert "study/waiting" in new and "study/finished" not in new
    with pytest.raises(InputError, match="cannot name a study"):
        trained.open("study/forged", {}, parties=PARTIES)


def test_a_logistic_model_of_many_classes_scores_nobody(trained):
    frame = new_people(400, seed=21)
    frame["outcome"] = np.take(["low", "middle", "high"], np.digitize(frame.age, [40, 60]))
    trained.open("three", split(frame), classifiers=("cart", "logistic"), selection="none")
    reason = trained.run("three")["hospital"]["models"]["logistic"]["reason"]
    found = score_together(trained, new_people(5, seed=22), "few", "three")["hospital"]
    assert "more than two classes" in reason
    assert "cart" in found and not any("logistic" in name for name in found)
