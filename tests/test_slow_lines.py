"""A study over a loopback relay whose buffers take megabytes, and which passes on a trickle."""

import os

import pytest

from ppdm.client.transport import pacing
from ppdm.client.transport.connection import Connection
from ppdm.common.v1 import federation_pb2 as wire
from ppdm.server.rpc import service
from tests.support.federation import Federation, free_ports
from tests.support.people import population, split
from tests.support.proxies import Relay

RATE = 16_000


def test_only_a_few_seconds_of_an_upload_are_under_way(tmp_path, monkeypatch):
    (tmp_path / "file").write_bytes(data := os.urandom(3 * 2**20))
    sent, drained = bytearray(), [0]
    monkeypatch.setattr(pacing.time, "monotonic", lambda: drained[-1] / RATE)
    with (tmp_path / "file").open("rb") as file:
        chunks = pacing.paced_chunks(file, lambda: drained.append(file.tell()))
        for chunk in chunks:
            assert chunk.offset == len(sent)
            sent += chunk.data
            assert len(sent) - drained[-1] <= 5 * RATE
    assert sent == data


@pytest.fixture
def slow(tmp_path):
    (port,) = free_ports(1)
    ports = {"listen": f"127.0.0.1:{port}", "enrol_listen": "127.0.0.1:0", "enrol_port": 0}
    with (
        Relay([port], rate=RATE) as line,
        Federation(tmp_path, port=line.port, **ports) as federation,
    ):
        yield federation.start().join()


@pytest.mark.soak
def test_a_study_finishes_at_16_kb_a_second(slow):
    slow.open(tables=split(population(60_000)), classifiers=["cart"])
    assert [report["rows"]["matched"] for report in slow.run().values()] == [59_970] * 3


@pytest.mark.soak
def test_a_large_download_finishes_at_16_kb_a_second(slow, tmp_path, monkeypatch):
    (tmp_path / "file").write_bytes(data := os.urandom(2_500_000))
    monkeypatch.setattr(service, "open_download", lambda *_: (tmp_path / "file").open("rb"))
    slow.open()
    with Connection(slow.homes["hospital"]) as connection:
        assert connection.fetch("study", wire.DOWNLOAD_KIND_PREDICTIONS) == data
