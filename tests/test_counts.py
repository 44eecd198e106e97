"""Noisy counts and their budgets, through real clients and a real aggregator."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest

import ppdm
from ppdm.client.governance.log import Ledger
from ppdm.client.store.home import ClientHome
from ppdm.client.submission import ApprovesAll
from ppdm.common.basics.errors import InputError, PrivacyRefusal
from ppdm.common.model.asking import count
from ppdm.common.model.queries import Band, Count
from ppdm.common.model.study_config import StudyConfig
from ppdm.common.protocol.alignment import Entrance
from ppdm.common.protocol.notes import read_note
from ppdm.mining.from_counts import registry
from ppdm.server.store.home import ServerHome
from tests.support.clinic import Clinic
from tests.support.federation import Federation, eventually
from tests.support.people import PARTIES, population, split

TABLES = [["hospital.age", "insurer.plan"], ["hospital.ward", "hospital.age"]]
COVARIATES = ["hospital.ward", "insurer.claims", "pharmacy.visits"]
COUNTS = {"classifiers": [], "crossing": TABLES, "odds_ratios": COVARIATES}
ONE_TABLE = {"classifiers": [], "crossing": [["hospital.ward", "insurer.plan"]]}
DEFAULTS = {"max_joint_risk": 0.09, "max_epsilon": 4, "max_total_epsilon": 16, "min_leaf": 5}


def people():
    frame = population(600)
    frame["plan"] = frame["plan"].replace("gold", "=1+1")
    frame.loc[100:102, "plan"] = "royal household"
    frame.loc[103, "age"] = 117
    frame.loc[200:219, "outcome"] = None
    return frame


def log_of(federation, party, study="study"):
    return [e for e in Ledger(federation.homes[party].path).entries() if e.study == study]


@pytest.fixture(scope="module")
def shared_federation(tmp_path_factory):
    with Federation(tmp_path_factory.mktemp("counts")) as federation:
        yield federation.start().join()


@pytest.fixture(scope="module")
def counted(shared_federation):
    shared_federation.open(tables=split(people()), **COUNTS)
    return shared_federation, shared_federation.run(**DEFAULTS)


def test_with_a_huge_epsilon_a_table_is_the_pooled_one_within_the_cohort(shared_federation):
    frame = population(600, seed=1)
    cohort = {"pharmacy.visits": {"min": 10}, "insurer.plan": ["gold", "basic"]}
    shared_federation.open("exact", split(frame), epsilon=1e6, cohort=cohort, **ONE_TABLE)

    (table,) = shared_federation.run("exact")["pharmacy"]["tables"]

    inside = frame[30:].query("visits >= 10").dropna(subset="plan")
    assert (
        table["counts"]
        == pd.crosstab(inside.ward, inside.plan)
        .loc[*map(list, table["levels"])]
        .to_numpy()
        .tolist()
    )


def test_no_row_and_no_label_leaves_and_the_log_and_record_say_what_did(counted):
    federation, reports = counted
    privacy, out, log = (
        reports["insurer"]["privacy"],
        federation.out("insurer"),
        log_of(federation, "insurer"),
    )

    assert [entry.sent for entry in log] == ["tokens", *["noisy counts"] * 3]
    assert privacy == {
        "epsilon": 4,
        "delta": 1e-6,
        "rho": pytest.approx(0.311, 1e-3),
        "whole_study": True,
    }
    assert sum(entry.rho or 0 for entry in log) == pytest.approx(privacy["rho"])
    assert 0 < sum(entry.cost.delta for entry in log[1:]) <= 1e-9
    record = json.loads((out / "record.json").read_text())
    assert record["release"] is None and not (out / "released.parquet").exists()
    assert record["privacy"] == pytest.approx(privacy)
    assert set(record["columns"]["tabulated"]) == {"plan", "claims"}
    assert record["counts"]["exact_counts"] == reports["insurer"]["audit"]["exact_counts"] == 0
    assert reports["insurer"]["rows"] == {"matched": 570, "train": 0, "test": 0, "unlabelled": 20}
    assert ",'=1+1," in (out / "table-1.csv").read_text()

    folder = federation.studies.named("study").folder
    eventually(lambda: not list(folder.glob("tabulation*")))
    assert not any(b"royal" in path.read_bytes() for path in folder.iterdir() if path.is_file())


def test_a_private_study_takes_the_first_holders_label_and_compares_none(shared_federation):
    frame = population(300, seed=2)
    tables = split(frame)
    tables["insurer"]["outcome"] = "another"
    tables["insurer"].iloc[::2, -1] = "label"
    study = shared_federation.open("two holders", tables, **ONE_TABLE)
    shared_federation.step("hospital", study="two holders")

    assert not read_note(study.file_of("hospital", "tokens"), Entrance)[0].has_label_checks
    assert shared_federation.run("two holders")["pharmacy"]["classes"] == ["readmitted", "well"]


def test_a_party_refuses_before_anything_leaves(shared_federation):
    federation, tables = shared_federation, split(population(seed=3))
    for name, keys, options, error, words in [
        ("dropped", COUNTS, {"drop": ["plan"]}, InputError, "left out by --keep or --drop"),
        (
            "unknown",
            {"classifiers": [], "describe": ["insurer.plam"]},
            {},
            InputError,
            "Did you mean 'plan'",
        ),
        ("dear", COUNTS | {"epsilon": 4.1}, {}, PrivacyRefusal, "--max-epsilon 4.1"),
        ("dear in all", COUNTS, {"max_total_epsilon": 3}, PrivacyRefusal, "--max-total-epsilon"),
        ("plain", {}, {}, PrivacyRefusal, "no ceiling.*--max-joint-risk 1"),
        ("loose", {"max_joint_risk": 0.1}, {}, PrivacyRefusal, "--max-joint-risk 0.1"),
        (
            "small rules",
            {"max_joint_risk": 0.09, "min_leaf": 4},
            {},
            PrivacyRefusal,
            "--min-leaf 4",
        ),
    ]:
        federation.open(name, tables, **keys)
        with pytest.raises(error, match=words):
            federation.submit("insurer", name, **DEFAULTS | options)
        assert log_of(federation, "insurer", name) == []


def test_a_party_approves_its_bands_before_they_leave(shared_federation):
    class Refuses(ApprovesAll):
        def approve_counts(self, request):
            if request.bands:
                assert set(request.bands["plan"]) == {"basic", "gold"} and request.epsilon == 4
                raise PrivacyRefusal("Not approved.")

    shared_federation.open("approved", split(population(seed=4)), **ONE_TABLE)
    with ThreadPoolExecutor(2) as pool:
        for party in ("hospital", "pharmacy"):
            pool.submit(shared_federation.submit, party, "approved")
        with pytest.raises(PrivacyRefusal, match="Not approved"):
            shared_federation.submit("insurer", "approved", approver=Refuses())
        assert not any(entry.columns for entry in log_of(shared_federation, "insurer", "approved"))
        assert shared_federation.submit("insurer", "approved")["tables"]


def test_each_persons_total_is_held_to_the_limit(federation, monkeypatch, capsys):
    clinic, table = (
        Clinic(federation, monkeypatch),
        {"classifiers": [], "crossing": [["hospital.ward", "hospital.plan"]]},
    )

    def submit(name, frame, *flags):
        federation.open(name, {"hospital": frame}, **table)
        arguments = (
            name,
            federation.file("hospital", name),
            "--out",
            federation.out("hospital", name),
        )
        return clinic.command("submit", *arguments, "--yes", "--max-total-epsilon", 6, *flags) or 0

    def spent():
        capsys.readouterr()
        clinic.command("budget", "--json")
        return json.loads(capsys.readouterr().out)["spent_epsilon"]

    ours, others = population(200), population(200, seed=1)
    assert spent() == 0
    assert (submit("first", ours), submit("others", others), spent()) == (0, 0, pytest.approx(4))
    assert (submit("second", ours[150:]), spent()) == (0, pytest.approx(5.9, abs=0.05))
    assert submit("one too many", pd.concat([ours[199:], others])) == 3
    assert log_of(federation, "hospital", "one too many") == []
    # Under another heading, they may be anybody.
    assert (
        submit("renamed", population(200, seed=2).rename(columns={"id": "nhs"}), "--id", "nhs") == 3
    )

    clinic.policy("retention_days = 0")
    clinic.command("status")
    assert not list(clinic.home.glob("studies/*/table.arrows"))
    assert (submit("after retention", ours), submit("spared", ours[:150])) == (3, 0)


def test_studies_that_run_at_once_cannot_spend_one_budget_twice(shared_federation):
    tables = split(population(seed=5))
    for name in "ab":
        shared_federation.open(name, tables, **ONE_TABLE)

    def enters(name):
        try:
            shared_federation.step("insurer", study=name, max_total_epsilon=5)
        except PrivacyRefusal:
            return False
        return True

    with ThreadPoolExecutor(2) as pool:
        entered = dict(zip("ab", pool.map(enters, "ab"), strict=True))
    assert sorted(entered.values()) == [False, True]

    shared_federation.studies.cancel(max(entered, key=entered.get))
    assert enters(min(entered, key=entered.get))


def test_restored_backups_draw_no_new_noise_and_charge_once(federation, tmp_path):
    federation.open(**ONE_TABLE)
    federation.advance_to("tabulating")
    federation.stop()
    for name in ("server", "insurer"):
        shutil.copytree(tmp_path / name, tmp_path / f"{name} before")
    first = federation.start().run(noise_seed=None)
    logs = {party: [(e.digest, e.rho) for e in log_of(federation, party)] for party in PARTIES}

    federation.stop()
    settings = federation.home.settings
    federation.use(ServerHome(tmp_path / "server before"))
    federation.home.settings, federation.homes["insurer"] = (
        settings,
        ClientHome(tmp_path / "insurer before"),
    )

    assert federation.start().run(noise_seed=None) == first
    assert {
        party: [(e.digest, e.rho) for e in log_of(federation, party)] for party in PARTIES
    } == logs


def test_a_joint_study_answers_tables_too_and_stays_within_both_budgets(shared_federation):
    asked = COUNTS | {"classifiers": ["cart"], "max_joint_risk": 0.09}
    shared_federation.open("joint", split(population(300, seed=6)), **asked)

    report = shared_federation.run("joint", **DEFAULTS)["hospital"]

    spent = sum(entry.exact_counts or 0 for entry in log_of(shared_federation, "pharmacy", "joint"))
    assert 0 < spent == report["audit"]["exact_counts"] <= 270
    assert report["privacy"]["epsilon"] == 4 and not report["privacy"]["whole_study"]
    assert report["models"]["cart"]["on_original"] and len(report["tables"]) == 2


def test_a_plain_study_counts_only_the_labelled_and_no_model_reads_the_time(shared_federation):
    frame = population(400, seed=8)
    frame["Days"] = (frame.outcome == "well") * 300 + frame.visits + 1
    frame.loc[:99, "outcome"] = None
    tables = split(frame, 0)
    tables["hospital"]["Days"] = frame["Days"]
    asked = ONE_TABLE | {
        "classifiers": ["cart"],
        "survival_curves": ["insurer.plan"],
        "odds_ratios": ["insurer.plan"],
    }
    shared_federation.open("timed", tables, time="days", epsilon=1e6, **asked)

    report = shared_federation.run("timed")["hospital"]

    assert report["noisy_tables"]["people"] == 300
    assert sum(n or 0 for row in report["tables"][0]["counts"] for n in row) <= 300
    assert "Days" not in [feature["column"] for feature in report["features"]]
    assert report["alone"]["cart"]["auc"] < 0.95


@pytest.mark.parametrize("epsilon", [1e-9, 1e-4])
def test_an_epsilon_whose_noise_would_fill_the_memory_fails_the_study(shared_federation, epsilon):
    name, asked = f"tiny {epsilon}", COUNTS | {"epsilon": epsilon}
    shared_federation.open(name, split(population(100, seed=9)), **asked)

    assert "raise epsilon" in str(shared_federation.run(name)["hospital"])


def test_the_scorecard_reads_no_holders_copy_of_the_time(shared_federation):
    frame = population(300, seed=10)
    frame["days"] = (frame.outcome == "well") * 300 + frame.visits + 1
    tables = {
        "hospital": frame[["id", "age", "days", "outcome"]],
        "insurer": frame[["id", "plan", "days", "outcome"]],
    }
    asked = {"classifiers": ["scorecard"], "survival_curves": ["insurer.plan"], "time": "days"}
    shared_federation.open("times", tables, epsilon=100, **asked)

    shared_federation.run("times")

    model = (shared_federation.out("insurer", "times") / "model-scorecard.json").read_text()
    assert '"age"' in model and '"days"' not in model


class HeadCount:
    """Stands for the module that docs/contributing.md adds."""

    @staticmethod
    def is_asked(config):
        return bool(config.cohort)

    @staticmethod
    def analyse(facts, rho):
        [table] = yield from count([Count(digits=[Band.named(facts.label)], rho=rho)])
        return {"warnings": [f"The cohort has about {table.cells.sum():.0f} people."]}


def test_a_new_analysis_is_one_module_and_one_line(monkeypatch):
    monkeypatch.setattr(registry, "ANALYSES", [*registry.ANALYSES, (HeadCount, 0.1)])
    frame, cohort = population(), {"pharmacy.visits": {"max": 19}}

    found = ppdm.simulate(
        split(frame, 0),
        id="id",
        label="outcome",
        cohort=cohort,
        epsilon=1e6,
        classifiers=[],
        tables=TABLES,
    )

    assert (
        f"The cohort has about {(frame.visits < 20).sum()} people." in found.to_dict()["warnings"]
    )


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"classifiers": []}, "give tables, describe"),
        ({"cohort": {"a.x": ["v"]}}, "cohort needs a private study"),
        ({"sites": {"a": ["c", "d"]}}, "sites needs a private study"),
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
        StudyConfig.from_file(
            {"name": "s", "label": "outcome", "parties": ["a", "b"], **keys}, "It"
        )


@pytest.mark.parametrize("rarer", ["ill", "well", None])
def test_a_cohort_has_one_event_and_a_warning_where_it_is_in_doubt(rarer):
    frame = population(1_000)
    is_inside, is_rare = frame.visits < 20, frame.index % 5 == 0
    frame["outcome"] = "well"
    is_ill = {"ill": is_inside == is_rare, "well": is_inside != is_rare, None: frame.index % 2 == 0}
    frame.loc[is_ill[rarer], "outcome"] = "ill"
    keys = {"cohort": {"pharmacy.visits": {"max": 19}}, "odds_ratios": ["insurer.plan"]}

    report = ppdm.simulate(
        split(frame, 0),
        id="id",
        label="outcome",
        classifiers=["scorecard"],
        epsilon=20 if rarer else 2,
        seed=0,
        **keys,
    ).to_dict()

    bands = report["models"]["scorecard"].get("risk_bands") or {"outcome": report["event"]}
    assert bands["outcome"] == report["odds_model"]["outcome"] == (rarer or report["event"])
    assert any("Set `event`" in each for each in report["warnings"]) == (rarer is None)
