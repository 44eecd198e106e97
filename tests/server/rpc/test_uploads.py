"""A malformed or unfinished upload gets an error, and changes nothing."""

import hashlib
import io

import grpc
import numpy as np
import pytest

from ppdm.common.basics import limits
from ppdm.common.data.table import Categories, Numbers, Table
from ppdm.common.data.table_file import write_table
from ppdm.common.model.metrics import PartyMetrics, Risk
from ppdm.common.model.rounds import HomeAnswers
from ppdm.common.protocol.alignment import Entrance, matching_terms
from ppdm.common.protocol.notes import MAX_NOTE_BYTES, write_note
from ppdm.common.protocol.release_file import Manifest
from ppdm.common.v1 import federation_pb2 as wire
from ppdm.server.steps import audit
from tests.support.federation import eventually

Code = grpc.StatusCode
TOKENS, RELEASE = wire.UPLOAD_KIND_TOKENS, wire.UPLOAD_KIND_RELEASE
ANSWERS = wire.UPLOAD_KIND_AUDIT_ANSWERS
METRICS = PartyMetrics(
    method="none",
    settings={},
    risk=Risk(linkage=1, interval=1),
    information_loss=0,
    unchanged_columns=1,
)


def upload(federation, party, kind, data, rows, *, commit=True, size=None, digest=None):
    digest = digest or hashlib.sha256(data).digest()
    header = wire.UploadHeader(study="study", kind=kind, size=size or len(data), sha256=digest)
    parts = [wire.UploadPart(header=header)]
    for offset in range(0, len(data), limits.CHUNK_BYTES):
        chunk = wire.Chunk(offset=offset, data=data[offset : offset + limits.CHUNK_BYTES])
        parts.append(wire.UploadPart(chunk=chunk))
    if commit:
        key_id = federation.studies.named("study").key_id
        ending = wire.Commit(rows=rows, sha256=digest, key_id=key_id, key_check=bytes(32))
        parts.append(wire.UploadPart(commit=ending))
    return federation.stub(party).Upload.future(iter(parts), 60).code()


def release(rows=370, label=None, **manifest):
    columns = {"x": Numbers(np.arange(rows, dtype=float))}
    if label:
        columns[label] = Categories(np.arange(rows, dtype=np.int32) % 2, ("a", "b"))
    note = Manifest(
        **{
            "features": ("x",),
            "label": label,
            "metrics": METRICS,
            "items": dict.fromkeys(columns, 4),
            "item_widths": dict.fromkeys(columns, 4),
            **manifest,
        }
    )
    file = io.BytesIO()
    write_table(file, Table(columns), note.model_dump_json().encode())
    return file.getvalue()


def test_bad_token_lists_change_nothing(federation):
    study = federation.open()
    federation.step("hospital")
    before, files = federation.studies.named("study"), set(study.folder.iterdir())
    low, high = bytes(16), b"\xff" * 16
    note = io.BytesIO()
    write_note(note, Entrance(matching=matching_terms(study.config)))
    assert upload(federation, "insurer", TOKENS, low + high, 2) == Code.INVALID_ARGUMENT
    for data, rows in [(high + low, 2), (low + low, 2), (low + high, 3), (low + b"x", 1), (b"", 0)]:
        assert (
            upload(federation, "insurer", TOKENS, data + note.getvalue(), rows)
            == Code.INVALID_ARGUMENT
        )
    assert upload(federation, "insurer", TOKENS, low, 1, size=2**40) == Code.INVALID_ARGUMENT
    assert upload(federation, "insurer", TOKENS, low + high, 2, size=16) == Code.INVALID_ARGUMENT
    assert upload(federation, "insurer", TOKENS, low, 1, digest=bytes(32)) == Code.UNAVAILABLE
    assert upload(federation, "insurer", RELEASE, release(), 370) == Code.FAILED_PRECONDITION
    assert upload(federation, "insurer", 9, low, 1) == Code.INVALID_ARGUMENT
    assert (federation.studies.named("study"), set(study.folder.iterdir())) == (before, files)
    assert federation.run()["insurer"]["rows"]["matched"] == 370


def test_bad_releases_change_nothing(federation):
    federation.open()
    federation.advance_to("releasing")
    before = federation.studies.named("study")
    for party, data in [
        ("insurer", release(369)),
        ("insurer", release(label="outcome")),
        ("hospital", release()),
        ("hospital", release(label="other")),
        ("insurer", release(features=("x", "y"))),
        ("insurer", release(sensitive=("y",))),
        ("insurer", release()[:-9]),
        ("insurer", b"not Arrow at all"),
    ]:
        assert upload(federation, party, RELEASE, data, 370) == Code.INVALID_ARGUMENT
    assert federation.studies.named("study") == before
    assert federation.run()["insurer"]["rows"]["matched"] == 370


def test_a_release_counts_only_with_its_commit_once_and_cannot_be_replaced(federation):
    study = federation.open()
    federation.advance_to("releasing")
    first, second = release(), release(sensitive=("x",))
    for data in (second, first):
        assert (
            upload(federation, "insurer", RELEASE, data, 370, commit=False) == Code.INVALID_ARGUMENT
        )
        assert [path.read_bytes() for path in study.folder.glob("release-*")] == [data]
    assert "insurer" in federation.studies.named("study").missing("release")
    assert [upload(federation, "insurer", RELEASE, first, 370) for _ in range(2)] == [Code.OK] * 2
    assert upload(federation, "insurer", RELEASE, second, 370) == Code.FAILED_PRECONDITION
    assert [path.read_bytes() for path in study.folder.glob("release-*")] == [first]
    events = [event["event"] for event in federation.home.database.events()]
    assert events.count("release received") == 1


def test_revoking_ends_an_upload_that_is_under_way(federation):
    study = federation.open()
    federation.advance_to("releasing")
    data = release()
    digest = hashlib.sha256(data).digest()

    def parts():
        yield wire.UploadPart(
            header={"study": "study", "kind": RELEASE, "size": len(data), "sha256": digest}
        )
        yield wire.UploadPart(chunk={"data": data})
        eventually(lambda: list(study.folder.glob("*.part")))
        federation.members.revoke("insurer")
        yield wire.UploadPart(commit={"rows": 370, "sha256": digest})

    assert federation.stub("insurer").Upload.future(parts(), 60).code() == Code.UNAUTHENTICATED
    assert "insurer" in federation.studies.named("study").missing("release")


@pytest.mark.parametrize("party", ["hospital", "insurer"])
def test_bad_audit_answers_are_refused_or_give_no_figures(federation, party):
    federation.open()
    federation.advance_to("auditing")
    before = federation.studies.named("study")
    size = audit.HANDLER.max_upload_bytes(before, party) - MAX_NOTE_BYTES
    file = io.BytesIO()
    write_note(file, HomeAnswers(answers=[(0,) * 8]))
    note = file.getvalue()
    for data in (bytes(size - 1), bytes(size + 4)):
        assert upload(federation, party, ANSWERS, data + note, 370) == Code.INVALID_ARGUMENT
        assert upload(federation, party, ANSWERS, data, 370) == Code.INVALID_ARGUMENT
    assert federation.studies.named("study") == before
    assert upload(federation, party, ANSWERS, bytes(size) + note, 370) == Code.OK
    assert "do not add up" in federation.run()["pharmacy"]["audit"]["reason"]
