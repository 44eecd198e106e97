"""The log shows tampering, and only tampering."""

import json

import pytest

from ppdm.client.cli.log_view import show_log
from ppdm.client.governance.log import Entry, Ledger
from ppdm.common.basics.errors import InputError

ENTRIES = [Entry(study="s", study_uid=uid, sent="tokens", rows=100) for uid in "abcd"]


@pytest.fixture
def ledger(tmp_path):
    """Its first line is release 1's."""
    (tmp_path / "log.jsonl").write_text(ENTRIES[0].model_dump_json() + "\n")
    ledger = Ledger(tmp_path)
    assert ledger.entries() == ENTRIES[:1]
    for entry in ENTRIES[1:3]:
        ledger.add(entry)
    return ledger


def test_the_log_survives_a_line_that_was_cut_short_and_notices_damage(tmp_path):
    ledger, file = Ledger(tmp_path), tmp_path / "log.jsonl"
    first, second = (Entry(study="s", study_uid=uid, sent="tokens") for uid in "ab")
    ledger.add(first), ledger.add(first)
    torn = file.read_bytes() + b'{"time": "20'
    file.write_bytes(torn)
    ledger.add(second)
    assert ledger.entries() == [first, second]
    assert file.read_bytes().startswith(torn)
    file.write_bytes(b"x" + file.read_bytes())
    with pytest.raises(InputError, match="Line 1"):
        ledger.entries()


def test_any_changed_byte_and_any_cut_breaks_the_chain(ledger, tmp_path):
    file = tmp_path / "log.jsonl"
    whole = file.read_bytes()
    assert ledger.read().fault is None
    for at in range(len(whole)):
        for tampered in (whole[:at], whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]):
            file.write_bytes(tampered)
            assert ledger.read().fault, at


@pytest.mark.parametrize("lines", [[1, 2], [0, 2], [0, 2, 1], [0, 1, 2, 2], [0, 1, 2, 0], []])
def test_a_log_with_lines_removed_or_added_stops_all_sending(ledger, tmp_path, lines, capsys):
    file = tmp_path / "log.jsonl"
    written = file.read_bytes().splitlines(keepends=True)
    file.write_bytes(b"".join(written[line] for line in lines))
    with pytest.raises(InputError, match="hash chain"):
        ledger.add(ENTRIES[3])
    with pytest.raises(InputError, match="broken"):
        show_log(ledger, as_json=True)
    shown = json.loads(capsys.readouterr().out)
    assert (len(shown["entries"]), shown["chain"]["intact"]) == (len(lines), False)


def test_a_head_that_is_behind_is_a_crash_and_one_that_is_gone_is_not(ledger, tmp_path):
    head, second = tmp_path / "log.head", tmp_path / "people" / "log.head"
    before = head.read_bytes()
    ledger.add(ENTRIES[3])
    head.write_bytes(before), second.write_bytes(before)
    assert ledger.entries() == ENTRIES
    head.unlink()
    assert "cut off" in ledger.read().fault


def test_a_log_that_is_set_back_with_its_head_is_noticed(ledger, tmp_path):
    files = {path: path.read_bytes() for path in (tmp_path / "log.jsonl", tmp_path / "log.head")}
    ledger.add(ENTRIES[3])
    for path, before in files.items():
        path.write_bytes(before)
    assert "set back" in ledger.read().fault


@pytest.mark.parametrize("files", ["log.*", "**/log.*"])
def test_a_deleted_log_stops_all_sending_and_refunds_nobody(clinic, capsys, files):
    clinic.open("first", classifiers=(), describe=["hospital.ward"])
    clinic.federation.submit("hospital", "first")
    assert clinic.command("log", "--start-again") == 2
    for path in list(clinic.home.glob(files)):
        path.unlink()
    clinic.open(classifiers=(), describe=["hospital.ward"])
    assert [clinic.command("log"), clinic.command("budget"), clinic.submit()] == [2, 2, 2]
    assert capsys.readouterr().err.count("was deleted") == 3
    assert clinic.command("log", "--start-again") == 0
    assert "first: whatever a lost log held" in capsys.readouterr().out
    assert clinic.command("budget", "--json") == 0
    assert json.loads(capsys.readouterr().out)["spent_epsilon"] == pytest.approx(4)
    assert (clinic.submit("--max-total-epsilon", 5), clinic.received) == (3, set())


def test_a_lost_log_charges_what_another_partys_sensitive_column_may_have_cost(clinic, capsys):
    clinic.open()  # This party plans no noisy count.
    assert clinic.submit() == 0
    for path in list(clinic.home.glob("log.*")):
        path.unlink()
    assert clinic.command("log", "--start-again") == 0
    capsys.readouterr()
    assert clinic.command("budget", "--json") == 0
    assert json.loads(capsys.readouterr().out)["spent_epsilon"] == pytest.approx(4)
