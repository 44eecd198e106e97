"""A damaged file gives the clean run's outputs, or an error with the file's name and a remedy."""

import re
import shutil
import sqlite3
from contextlib import closing

import pyarrow as pa
import pytest

from ppdm.client.governance.pseudonyms import People
from ppdm.common.basics.errors import PpdmError
from ppdm.common.basics.files import DIGESTS
from ppdm.common.basics.integrity import Damaged
from ppdm.server.backup import back_up, restore
from ppdm.server.engine import repair
from ppdm.server.store.home import ServerHome
from tests.support.commands import run
from tests.support.snapshots import Snapshots, outputs

REMEDY = re.compile(r"backup|new study|new invitation")


def altered(data):
    middle = len(data) // 2
    return (
        data[:middle] + bytes(byte ^ 1 for byte in data[middle : middle + 1]) + data[middle + 1 :]
    )


def zeroed(data):
    middle = len(data) // 2
    return (data[:middle] + bytes(64) + data[middle + 64 :])[: len(data)]


DAMAGES = {
    "emptied": lambda path: path.write_bytes(b""),
    "halved": lambda path: path.write_bytes(path.read_bytes()[: path.stat().st_size // 2]),
    "altered": lambda path: path.write_bytes(altered(path.read_bytes())),
    "zeroed": lambda path: path.write_bytes(zeroed(path.read_bytes())),
    "deleted": lambda path: path.unlink(),
}


@pytest.fixture(scope="module")
def joint(tmp_path_factory):
    return Snapshots(tmp_path_factory.mktemp("joint"), max_joint_risk=0.3)


def outcome(snapshots, moment, file, damage):
    """ "clean" or "named". Anything else fails."""
    DAMAGES[damage](snapshots.restore(moment) / file)
    try:
        with snapshots.reopened() as federation:
            ends = federation.start().run()
            written = outputs(federation)
    except PpdmError as error:
        ends = {"starting": error}
    errors = [end for end in ends.values() if isinstance(end, PpdmError)]
    for party in (party for party, end in ends.items() if not isinstance(end, PpdmError)):
        assert written[party] == snapshots.clean[party], "other figures"
    assert all(error.exit_status != 1 for error in errors)
    if errors:
        assert any(file.name in str(e) and REMEDY.search(str(e)) for e in errors), errors
    return "named" if errors else "clean"


def find(snapshots, moment, side, name):
    (file,) = [file for file in snapshots.files(moment, side) if file.name == name]
    return file


@pytest.mark.parametrize(
    ("moment", "side", "name", "damage", "expected"),
    [
        ("aligning, all in", "server", "tokens-1", "halved", "clean"),
        ("mining", "server", "release-0", "zeroed", "clean"),
        ("auditing, all in", "server", "answers-0", "halved", "clean"),
        ("done", "server", "server.key", "emptied", "clean"),
        ("releasing", "server", "matches-0", "altered", "named"),
        ("auditing", "server", "mined.json", "deleted", "named"),
        ("done", "server", "results.json", "deleted", "named"),
        ("done", "server", "predictions.masked", "altered", "named"),
        ("done", "server", "state.db", "emptied", "named"),
        ("done", "server", "ca.pem", "altered", "named"),
        ("releasing", "hospital", "token_order.npy", "altered", "named"),
        ("auditing", "hospital", "study.json", "deleted", "named"),
        ("done", "hospital", "table.arrows", "zeroed", "named"),
        ("done", "hospital", "client.pem", "halved", "named"),
    ],
)
def test_one_of_each_kind(joint, moment, side, name, damage, expected):
    assert outcome(joint, moment, find(joint, moment, side, name), damage) == expected


@pytest.mark.soak
@pytest.mark.parametrize("damage", DAMAGES)
@pytest.mark.parametrize("side", ["server", "hospital"])
def test_every_file_at_every_step(joint, side, damage):
    counts, wrong = {"clean": 0, "named": 0}, []
    for moment in joint.moments:
        for file in joint.files(moment, side):
            is_empty = not (joint.folder / moment / file).stat().st_size
            if is_empty and damage != "deleted":
                continue
            # A changed letter can make another valid host, which no test may call.
            if damage == "altered" and file.name in ("client.json", "server.toml"):
                continue
            try:
                counts[outcome(joint, moment, file, damage)] += 1
            except Exception as error:
                wrong.append(f"{moment}: {file.name}: {error!r}"[:600])
    print(side, damage, counts)
    assert not wrong, "\n".join(wrong)


def test_a_party_that_has_left_is_waited_for_to_send_its_release_again(joint):
    DAMAGES["halved"](joint.restore("mining") / find(joint, "mining", "server", "release-1"))
    with joint.reopened() as federation:
        assert not repair.is_intact(federation.home, federation.studies.named("study"))
        status = run("ppdm-server", "status", "--home", federation.home.path).stdout
        assert "Waiting for insurer to submit again, as a release was damaged" in status


def test_check_names_each_damaged_file_also_in_a_restored_backup(joint, tmp_path):
    home = joint.restore("auditing") / "server"
    with ServerHome(home) as opened:
        assert not list(repair.faults_in(opened))
        for name in ("release-2", "mined.json"):
            DAMAGES["altered"](home / "studies" / joint.uid / name)
        back_up(opened, tmp_path / "backup")
    restore(tmp_path / "backup", tmp_path / "restored")
    said = run("ppdm-server", "check", "--home", tmp_path / "restored", status=2).stderr
    assert "release-2 has changed since it was stored. pharmacy will be asked" in said
    assert "mined.json has changed since it was stored. Copy it from a backup" in said


def test_a_folder_without_digests_goes_on(joint):
    for folder in list(joint.restore("auditing, all in").rglob(DIGESTS)):
        shutil.rmtree(folder)
    with joint.reopened() as federation:
        federation.start().run()
        assert outputs(federation) == joint.clean


def test_a_changed_value_in_the_database_is_refused(joint):
    state = joint.restore("auditing") / "server" / "state.db"
    data = state.read_bytes()
    assert b'"test_share":0.3' in data
    state.write_bytes(data.replace(b'"test_share":0.3', b'"test_share":0.2'))
    with pytest.raises(Damaged, match=r"state\.db is damaged.*ppdm-server restore"):
        ServerHome(state.parent)
    with closing(sqlite3.connect(state)) as connection, connection:
        connection.execute("DELETE FROM checksum")  # The way to keep an edit that was meant.
    with ServerHome(state.parent) as home:
        home.database.check()


def test_a_database_that_has_forgotten_a_study_is_refused(joint, tmp_path):
    """As when release 1 loses its write-ahead log."""
    home = joint.restore("auditing") / "server"
    with ServerHome(home) as opened, opened.database.transaction():
        for table in ("uploads", "seats", "studies"):
            opened.database.run(f"DELETE FROM {table}")
    with pytest.raises(Damaged, match=r"state\.db is older.*ppdm-server restore"):
        ServerHome(home)


def test_purging_makes_room_on_a_full_disk(joint, monkeypatch):
    joint.restore("done")
    with joint.reopened() as federation:
        folder, database = federation.studies.named("study").folder, federation.home.database
        record = database.record

        def record_if_there_is_room(*event, **names):
            if list(folder.glob("release-*")):
                raise sqlite3.OperationalError("database or disk is full")
            record(*event, **names)

        monkeypatch.setattr(database, "record", record_if_there_is_room)
        federation.studies.purge("study")
        assert federation.studies.named("study").purged
        assert not list(repair.faults_in(federation.home))


def test_a_lost_list_of_people_does_not_pass_for_an_empty_one(tmp_path):
    people = People(tmp_path)
    people.write("erased", people.pseudonyms(pa.array(["someone"])))
    (tmp_path / "people" / "erased.list").unlink()
    assert people.names() == ["erased"]
    with pytest.raises(Damaged, match=r"erased\.list is missing"):
        people.read("erased")
