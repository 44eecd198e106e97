"""Whatever goes wrong on the way, a study ends with the report of a clean run."""

import errno
import json
import os
import random
import sys
import tarfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import pytest

from ppdm.client import study as client_study
from ppdm.client.governance.log import Ledger
from ppdm.client.transport import connection, retries
from ppdm.common.basics import limits
from ppdm.common.basics.errors import InputError, PrivacyRefusal, Unreachable
from ppdm.common.protocol import channel_options
from ppdm.server.backup import back_up, restore
from ppdm.server.engine import coordinator
from ppdm.server.rpc.uploads import Uploads
from ppdm.server.store.home import ServerHome
from tests.support import dying
from tests.support.federation import Federation, eventually, free_ports
from tests.support.people import PARTIES
from tests.support.proxies import Relay
from tests.support.sweeps import mostly_soak

JOINT = {"max_joint_risk": 0.09}
PRIVATE = {"classifiers": ("scorecard",)}
# A joint study takes every step that a plain one does.
each_kind = pytest.mark.parametrize(
    "kind",
    [JOINT, PRIVATE, pytest.param({}, marks=pytest.mark.soak)],
    ids=["joint", "private", "plain"],
)


@pytest.fixture(scope="module")
def clean_run(tmp_path_factory):
    @cache
    def reports(**kind):
        with Federation(tmp_path_factory.mktemp("clean")) as federation:
            federation.start().join().open(**kind)
            return federation.run()

    return reports


@pytest.fixture
def clean(clean_run):
    return clean_run()


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr(retries, "_LONGEST_PAUSE", 0.1)
    monkeypatch.setattr(retries, "BRIEF_TIMEOUT", 120)
    soon = {"grpc.initial_reconnect_backoff_ms": 100, "grpc.max_reconnect_backoff_ms": 100}
    monkeypatch.setattr(
        channel_options, "CLIENT", (*(dict(channel_options.CLIENT) | soon).items(),)
    )
    monkeypatch.setattr(coordinator, "_RETRY_SECONDS", 0.05)


def assert_one_release_each(federation):
    """And the same bytes at each other step too, as the log has a line for each version."""
    study = federation.studies.named("study")
    has_rows = bool(study.config.row_classifiers)
    assert len(list(study.folder.glob("release-*"))) == len(PARTIES) * has_rows
    for party, home in federation.homes.items():
        logged = [entry.digest for entry in Ledger(home.path).entries() if entry.sent == "release"]
        assert logged == ([study.participants[party].uploads["release"].hex()] if has_rows else [])
        all_logged = [entry.digest for entry in Ledger(home.path).entries() if entry.digest]
        uploads = study.participants[party].uploads.values()
        assert sorted(all_logged) == sorted(digest.hex() for digest in uploads)


@each_kind
def test_the_server_is_killed_at_every_step(federation, clean_run, kind, tmp_path):
    clean = clean_run(**kind)
    federation.stop()
    federation.open(**kind)
    diary = tmp_path / "deaths"
    diary.touch()
    with dying.reviving(dying.server, federation.home.path, diary):
        assert federation.run() == clean
    deaths = diary.read_text()
    steps = ["releasing", "release received", "mining", "auditing"]
    if kind == JOINT:
        steps += ["screening", "counts.2 received", "calibrating", "scores received"]
    elif kind == PRIVATE:
        steps = ["tabulating", *(f"tabulation.{round} received" for round in range(2, 7))]
    for step in ("key offered", "tokens received", *steps, "done"):
        assert f"after recording {step}" in deaths
        assert f"before acknowledging ('{step}',)" in deaths
    assert_one_release_each(federation)


@each_kind
def test_a_client_is_killed_at_every_step(federation, clean_run, kind, tmp_path):
    clean = clean_run(**kind)
    federation.open(**kind)
    diary, out = tmp_path / "deaths", federation.out("hospital")
    diary.touch()
    arguments = federation.homes["hospital"].path, federation.submission("hospital"), out, diary
    with dying.reviving(dying.client, *arguments) as supervisor, ThreadPoolExecutor(2) as pool:
        try:
            eventually(lambda: federation.studies.named("study").key_id)
            others = [pool.submit(federation.submit, party) for party in PARTIES[1:]]
            supervisor.join(900)  # Some seventy restarts, on what may be a busy machine.
        finally:
            if not federation.studies.named("study").has_ended:
                federation.studies.cancel("study")
    reports = [json.loads((out / "report.json").read_text()), *(each.result() for each in others)]
    assert reports == list(clean.values())
    uploads = federation.studies.named("study").participants["hospital"].uploads
    assert all(f"after upload {key}\n" in diary.read_text() for key in uploads)
    assert_one_release_each(federation)


def test_uploads_that_are_cut_at_random_go_on_from_the_last_chunk(tmp_path, clean, monkeypatch):
    monkeypatch.setattr(limits, "CHUNK_BYTES", 512)
    (port,), rng = free_ports(1), random.Random(1)
    # No connection lasts for a whole upload, so starting again would never finish.
    with (
        Relay([port], budget=lambda: rng.randint(3000, 8000)) as line,
        Federation(
            tmp_path,
            port=line.port,
            listen=f"127.0.0.1:{port}",
            enrol_listen="127.0.0.1:0",
            enrol_port=0,
        ) as federation,
    ):
        federation.start().join().open()
        assert federation.run() == clean
        assert line.cuts > 8
        assert_one_release_each(federation)


def test_a_stalled_upload_is_taken_up_again(federation, clean, monkeypatch):
    monkeypatch.setattr(connection, "_TRANSFER_SECONDS", 1)
    real, stalled = Uploads.append, []

    def stalls_once(uploads, incoming, chunk):
        if incoming.kind == "release" and not stalled:
            stalled.append(True)
            time.sleep(2)  # Its retry overtakes it.
        real(uploads, incoming, chunk)

    monkeypatch.setattr(Uploads, "append", stalls_once)
    federation.open()
    assert federation.run() == clean
    assert stalled
    assert_one_release_each(federation)


def fill_disk(monkeypatch, folder, is_full):
    real = os.fsync

    def fsync(descriptor):
        if os.readlink(f"/proc/self/fd/{descriptor}").startswith(str(folder)) and is_full():  # noqa: PTH115
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        real(descriptor)

    monkeypatch.setattr(os, "fsync", fsync)


@pytest.mark.skipif(sys.platform != "linux", reason="finds a file's path through /proc")
class TestAFullDisk:
    def test_now_and_then_at_the_server(self, federation, clean, monkeypatch):
        rng = random.Random(2)
        fill_disk(monkeypatch, federation.home.path, lambda: rng.random() < 0.3)
        federation.open()
        assert federation.run() == clean

    def test_for_long_at_the_server_is_named_and_can_be_resumed(
        self, federation, clean, monkeypatch
    ):
        federation.open()
        with monkeypatch.context() as patch:
            patch.setattr(client_study, "_RETRY_TIMEOUT", 0.2)
            fill_disk(patch, federation.home.path, lambda: True)
            with pytest.raises(Unreachable, match="disk may be full"):
                federation.submit("hospital")
        assert federation.run() == clean

    def test_at_a_party_sends_nothing_and_can_be_resumed(self, federation, clean, monkeypatch):
        federation.open()
        federation.advance_to("releasing")
        with monkeypatch.context() as patch:
            fill_disk(patch, federation.homes["hospital"].path, lambda: True)
            with pytest.raises(OSError, match="No space"):
                federation.submit("hospital")
        assert federation.studies.named("study").missing("release") == list(PARTIES)
        assert federation.run() == clean


@pytest.mark.parametrize("phase", mostly_soak(["aligning", "releasing", "auditing"], "releasing"))
def test_a_restored_backup_finishes_a_study_that_was_half_done(federation, clean, tmp_path, phase):
    federation.open()
    if phase != "aligning":
        federation.advance_to(phase)
    federation.step("insurer")
    back_up(federation.home, tmp_path / "backup")
    assert federation.run() == clean  # The parties are now ahead of the backup.
    federation.stop()
    restore(tmp_path / "backup", tmp_path / "restored")
    federation.use(ServerHome(tmp_path / "restored"))
    assert federation.studies.named("study").phase == phase
    assert federation.start().run() == clean
    assert_one_release_each(federation)


@pytest.mark.parametrize("phase", mostly_soak(["screening", "calibrating"], "screening"))
def test_after_a_restore_the_parties_make_the_same_masked_bytes_again(
    federation, clean_run, tmp_path, phase
):
    federation.open(**JOINT)
    federation.advance_to(phase)
    back_up(federation.home, tmp_path / "backup")
    assert federation.run() == clean_run(**JOINT)
    federation.stop()
    restore(tmp_path / "backup", tmp_path / "restored")
    federation.use(ServerHome(tmp_path / "restored"))
    assert federation.start().run() == clean_run(**JOINT)
    assert_one_release_each(federation)


def test_a_masked_upload_that_would_differ_is_never_sent(federation, tmp_path):
    federation.open(**JOINT)
    federation.advance_to("screening")
    back_up(federation.home, tmp_path / "backup")
    federation.step("insurer")
    federation.stop()
    restore(tmp_path / "backup", tmp_path / "restored")
    federation.use(ServerHome(tmp_path / "restored"))
    with pytest.raises(PrivacyRefusal, match="same masks"):
        federation.start().submit("insurer", drop=["plan"])
    assert "insurer" in federation.studies.named("study").missing("counts")


def test_restoring_never_overwrites_and_refuses_a_cut_backup(federation, tmp_path):
    federation.open()
    federation.advance_to("auditing")
    backup, cut = tmp_path / "backup", tmp_path / "cut"
    back_up(federation.home, backup)
    assert backup.stat().st_mode & 0o077 == 0
    with pytest.raises(InputError, match="already a server folder"):
        restore(backup, federation.home.path)
    with tarfile.open(backup) as tar:
        ends = [member.offset for member in tar] + [100, backup.stat().st_size // 2]
    for end in ends:
        cut.write_bytes(backup.read_bytes()[:end])
        with pytest.raises(InputError, match="backup"):
            restore(cut, tmp_path / "restored")
        assert not list((tmp_path / "restored").iterdir())
    with tarfile.open(cut, "w") as tar:
        tar.addfile(tarfile.TarInfo("../../outside"))
    with pytest.raises(InputError, match="backup"):
        restore(cut, tmp_path / "restored")
    assert not (tmp_path / "outside").exists()
