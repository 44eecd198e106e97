"""No flag, config, call, resumed study or server gets past the site policy."""

import json
import sqlite3
from contextlib import closing

import pandas as pd
import pytest

import ppdm
from ppdm.client.governance.log import Ledger
from ppdm.client.submission import ApprovesAll
from ppdm.client.transport.connection import Connection
from ppdm.common.basics.errors import PrivacyRefusal

BEYOND = {
    "max_risk = 0.1": {"max_risk": 0.15},
    "max_disclosure = 0.3": {"max_disclosure": 0.4},
    'methods = ["controlled-noise"]': {"method": "additive-noise"},
    'never_release = ["Ward"]': {"keep": ["ward", "age"]},
    'never_release = ["outcome"]': {},
    "allow_publish = false": {"allow_publish": True},
    "allow_share_units = false": {"share_units": True},
    "max_joint_risk = 0.09": {},
    "min_people = 201": {},
    'exclude_ids = "missing.txt"': {},
    "max_rsk = 0.1": {},
}


def as_flags(options):
    for name, value in options.items():
        for each in value if isinstance(value, list) else [value]:
            yield f"--{name.replace('_', '-')}" + ("" if each is True else f"={each}")


def test_a_run_that_asks_for_more_sends_nothing(clinic, tmp_path, capsys):
    clinic.open()
    client, table, config = ppdm.Client(clinic.home), pd.read_csv(clinic.file), tmp_path / "c.toml"
    on_terms = {
        "max_epsilon = 1": {},
        "min_leaf = 50": {},
        "max_total_epsilon = 5": {"max_total_epsilon": 6},
    }
    for policy, options in (BEYOND | on_terms).items():
        clinic.policy(policy)
        config.write_text("\n".join(f"{key} = {json.dumps(v)}" for key, v in options.items()))
        assert [clinic.submit(*as_flags(options)), clinic.submit("--config", config)] == [3, 3]
        assert capsys.readouterr().err.count("site policy") >= 2, policy
        with pytest.raises(PrivacyRefusal, match="site policy"):
            client.submit("study", table, approve=True, max_joint_risk=1, **options)
    assert (clinic.sent, clinic.received) == ([], set())


@pytest.mark.parametrize("policy", [*BEYOND, 'exclude_ids = "opt-outs.txt"'])
def test_a_study_that_began_before_the_policy_releases_nothing_beyond_it(clinic, policy):
    clinic.open()
    clinic.federation.advance_to("releasing", **BEYOND.get(policy, {}))
    clinic.policy(policy)
    assert clinic.submit() == 3
    assert (clinic.sent, clinic.received) == (["tokens"], {"tokens"})


@pytest.mark.parametrize(
    ("policy", "options"),
    [
        ("max_risk = 0.02", {}),
        ('methods = ["mondrian"]', {}),
        ('never_release = ["ward"]', {}),
        ('sensitive = ["ward"]', {}),
        ("allow_share_units = false", {"share_units": True}),
        ('exclude_ids = "opt-outs.txt"', {}),
    ],
)
def test_a_stored_release_is_not_resent_beyond_the_policy(clinic, policy, options):
    clinic.open()
    clinic.stop_before_upload(**options)
    clinic.policy(policy)
    assert [clinic.submit(), clinic.submit()] == [3, 3]
    assert clinic.received == {"tokens"}


def test_the_audit_and_consent_are_held_to_todays_policy(clinic):
    clinic.open()
    clinic.federation.advance_to("auditing")
    clinic.policy('never_release = ["ward"]\nallow_publish = false')
    assert [clinic.submit(), clinic.submit("--no-audit")] == [3, 0]
    assert clinic.command("allow-publish", "study") == 3
    assert clinic.sent == ["tokens", "release"]


def test_a_policy_that_comes_while_the_steward_decides_still_holds(clinic):
    class Slow(ApprovesAll):
        def approve_release(self, preview, options):
            clinic.policy('never_release = ["ward"]')

    clinic.open()
    with pytest.raises(PrivacyRefusal, match="changed"):
        clinic.federation.submit("hospital", approver=Slow())
    assert clinic.submit() == 0
    assert Ledger(clinic.home).entries()[1].columns == ("age", "plan")


def test_defaults_tighten_and_a_refused_option_does_not_linger(clinic, capsys):
    clinic.open(purpose="Who is\nreadmitted")
    clinic.policy(
        'max_risk = 0.1\nnever_release = ["ward", "id"]\nsensitive = ["plan"]\nmin_people = 198\n'
        'methods = ["none", "additive-noise"]\nexclude_ids = "opt-outs.txt"'
    )
    assert clinic.submit("--max-risk", 0.15) == 3
    assert clinic.submit("--header-row", 0, "--id", "column1", "--missing", "age") == 3
    assert clinic.submit() == 0
    shown = capsys.readouterr()
    assert "Purpose     Who is readmitted" in shown.out
    assert "leaves out 'ward'" in shown.err
    assert "2 people" in shown.err

    own = json.loads((clinic.out / "report.json").read_text())["parties"]["hospital"]
    assert (own["method"], own["max_risk"]) == ("additive-noise", 0.1)
    assert own["sensitive_patterns"] is not None
    released = pd.read_parquet(clinic.out / "released.parquet")
    assert list(released) == ["id", "age", "plan", "outcome"]
    assert Ledger(clinic.home).entries()[0].rows == len(released) == 198
    assert not released["id"].isin(["person-0-00007", "person-0-00008"]).any()

    assert clinic.command("policy", "--json") == 0
    limit = json.loads(capsys.readouterr().out)["limits"]["max_risk"]
    assert limit == {"value": 0.1, "files": [str(clinic.home / "policy.toml")]}


@pytest.mark.parametrize("key", ["never_release", "sensitive"])
def test_a_query_cannot_give_a_listed_column_another_name(clinic, tmp_path, key):
    clinic.open(), clinic.policy(f'{key} = ["ward"]')
    with closing(sqlite3.connect(tmp_path / "people.sqlite")) as database:
        pd.read_csv(clinic.file).to_sql("people", database, index=False)
    clinic.file = tmp_path / "people.sqlite"
    assert clinic.submit("--query", 'SELECT id, outcome, "Ward" AS site FROM people') == 3
    assert clinic.sent == []


def test_someone_who_opts_out_before_the_tokens_leave_is_left_out(clinic):
    clinic.open()
    with pytest.MonkeyPatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(Connection, "offer_key", lambda *_: 1 / 0)
        clinic.federation.submit("hospital")
    clinic.policy('exclude_ids = "opt-outs.txt"')
    clinic.federation.advance_to("releasing")
    assert Ledger(clinic.home).entries()[0].rows == 198


def test_too_few_matched_people_stop_the_release(federation):
    federation.open()
    (federation.homes["pharmacy"].path / "policy.toml").write_text("min_people = 380")
    federation.step("hospital", "insurer")
    with pytest.raises(PrivacyRefusal, match="at most 370"):
        federation.submit("pharmacy")
    assert [e.sent for e in Ledger(federation.homes["pharmacy"].path).entries()] == ["tokens"]


@pytest.mark.parametrize("command", ["submit", "preview"])
def test_a_name_in_the_policy_that_matches_no_column_is_said_aloud(clinic, capsys, command):
    clinic.open()
    # A process gives each warning once, so each case misspells in its own way.
    clinic.policy(
        f'never_release = ["WARD", "{command}"]\nsensitive = "{command}s"\nmin_people = 999'
    )
    if command == "submit":
        clinic.submit()
    else:
        clinic.command("preview", clinic.file, "--out", clinic.out)
    warned = " ".join(capsys.readouterr().err.split())
    assert f"never_release lists '{command}', which matches no column" in warned
    assert f"sensitive lists '{command}s', which matches no column" in warned


@pytest.mark.parametrize("limit", ["max_risk = 0.2", "max_disclosure = 0.5"])
def test_a_limit_on_risk_forbids_a_second_copy(clinic, limit, capsys):
    clinic.open(), clinic.policy(limit)
    assert (clinic.submit("--allow-repeat-release"), clinic.sent) == (3, [])
    clinic.policy("")
    clinic.stop_before_upload(again=True)
    clinic.policy(limit)
    assert [clinic.submit("--allow-repeat-release"), clinic.submit()] == [3, 3]
    assert capsys.readouterr().err.count("--allow-repeat-release") == 3
    assert clinic.received == {"tokens"}
