"""The site policy as it is read, and the lists of people that it rests on."""

from pathlib import Path

import pyarrow as pa
import pytest

from ppdm.client.governance import policy_files
from ppdm.client.governance.exclusion import count_scoring
from ppdm.client.governance.id_lists import listed, read_id_list
from ppdm.client.governance.policy import Policy
from ppdm.client.governance.policy_files import load_policy, read_files, strictest
from ppdm.common.basics.errors import InputError, PrivacyRefusal
from ppdm.common.model.options import PartyOptions


def test_the_strictest_value_of_the_two_files_wins(tmp_path, monkeypatch):
    machine, own = tmp_path / "machine.toml", tmp_path / "policy.toml"
    monkeypatch.setattr(policy_files, "machine_files", lambda: [machine])
    machine.write_text(
        'max_risk = 0.1\nmin_people = 50\nmethods = ["mondrian", "ipso"]\nallow_publish = false\n'
        'never_release = "hiv"\nretention_days = 90'
    )
    own.write_text(
        'max-risk = 0.5\nmin_people = 80\nmethods = ["none", "ipso"]\nallow_publish = true\n'
        'never_release = ["name"]\nretention_days = 30',
        encoding="utf-16",
    )
    policy, sources = strictest(read_files(tmp_path))
    assert policy == Policy(
        max_risk=0.1,
        min_people=80,
        methods=("ipso",),
        allow_publish=False,
        never_release=("hiv", "name"),
        retention_days=30,
    )
    assert (sources["max_risk"], sources["min_people"]) == ([machine], [own])
    assert sources["never_release"] == [machine, own]
    assert set(policy_files._STRICTEST) == set(Policy.model_fields)


@pytest.mark.parametrize(
    "text",
    [
        "max_rsk = 0.1",
        "max_risk = 0.1\nmax-risk = 1",
        "max_risk = true",
        "max_risk = nan",
        'allow_publish = "no"',
        'methods = ["mondrain"]',
        "[policy]\nmax_risk = 0.1",
        "max_risk =",
        None,
    ],
)
def test_a_policy_that_cannot_be_understood_is_a_refusal(tmp_path, text):
    file = tmp_path / "policy.toml"
    file.symlink_to(tmp_path / "gone") if text is None else file.write_text(text)
    with pytest.raises(PrivacyRefusal, match=r"policy\.toml"):
        load_policy(tmp_path)


def test_a_column_is_known_under_other_spellings_and_as_a_summary():
    policy = Policy(never_release=("HIV status", "name"))
    columns = ["hiv_status", "Hiv-Status", "hiv status_max", "NAME", "surname", "hiv", "age"]
    assert policy.barred(columns) == columns[:4]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_an_opt_out_is_recognised_however_it_is_spelled(tmp_path, encoding):
    file = tmp_path / "ids"
    file.write_bytes('ZOË-1\r\n\r\n 007 \n414 258 7166,\n"Doe, Jo"\n1-23\n12.0'.encode(encoding))
    out = ["zoe\u0308-1", "7", "4142587166", "414-258-7166", "Doe, Jo", "1-23", "12"]
    stay = ["zoe-1", "70", "Doe", "12-3", "123", "120"]
    found = listed(pa.array(out + stay), read_id_list(file))
    assert found.tolist() == [True] * len(out) + [False] * len(stay)


@pytest.mark.parametrize("data", [b"7,2024-01-01", b"7\tx", b'"7";"x"', b"PK\x03\x04\x14\x00"])
def test_a_list_that_would_silently_match_nobody_is_refused(tmp_path, data):
    (tmp_path / "ids").write_bytes(data)
    with pytest.raises(InputError, match=r"not a text file|one to a line"):
        read_id_list(tmp_path / "ids")


def test_scorings_are_counted_for_each_person_and_a_retry_counts_once(tmp_path):
    policy = Policy(max_scorings_per_person=2)
    count_scoring(Policy(), tmp_path, "january", pa.array(["a", "b"]))
    for _ in range(3):
        count_scoring(policy, tmp_path, "february", pa.array(["A", "c"]))
    with pytest.raises(PrivacyRefusal, match="1 person would be scored more often"):
        count_scoring(policy, tmp_path, "march", pa.array(["a", "b"]))
    count_scoring(policy, tmp_path, "april", pa.array(["b", "c"]))
    (tmp_path / "people" / "key").unlink()
    with pytest.raises(PrivacyRefusal, match="damaged or missing"):
        count_scoring(policy, tmp_path, "may", pa.array(["a"]))


def test_the_example_policy_is_valid_and_loosens_no_default():
    policy = load_policy(Path(__file__).parents[3] / "deploy")
    assert policy.retention_days == 90
    assert policy.tightened(PartyOptions()).model_dump() == PartyOptions().model_dump() | {
        "max_disclosure": 0.5
    }


def test_the_command_shows_the_default_limit_on_scorings(clinic, capsys):
    assert clinic.command("policy") == 0
    assert "max_scorings_per_person = 24" in capsys.readouterr().out
