"""The wire's decoders, against honest tables, hostile ones and seeded fuzzing."""

import base64
import io
import json
import random
import struct
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pytest

from ppdm.common.basics.documents import parse_document
from ppdm.common.basics.errors import InputError
from ppdm.common.data.table import Categories, Numbers, Table
from ppdm.common.data.table_file import TableFile, write_table
from ppdm.common.model.results import Results
from ppdm.common.model.rounds import Round
from ppdm.common.protocol import certificates
from ppdm.common.protocol.invitation import Destination, Invitation, _checksum
from ppdm.common.protocol.release_file import ReleaseFile
from ppdm.report.folder import write_results
from ppdm.secure.round_plan import RoundPlan
from ppdm.server.engine.operations import results_of
from ppdm.server.store.authority import Authority
from tests.support.federation import Federation


def encoded(table):
    file = io.BytesIO()
    write_table(file, table)
    return file.getvalue()


def opened(tmp_path, data):
    (tmp_path / "table").write_bytes(data)
    return TableFile.untrusted(tmp_path / "table")


@pytest.mark.parametrize("rows", [1, 7, 150_000])
def test_any_rows_come_back_in_any_order(tmp_path, rows):
    rng = np.random.default_rng(rows)
    numbers = np.where(rng.random(rows) < 0.1, np.nan, rng.normal(size=rows))
    names = Categories(rng.integers(-1, 3, rows, np.int32), ("b", "a", "<c>"))
    file = opened(tmp_path, encoded(Table({"=x": Numbers(numbers, is_date=True), "": names})))
    wanted = rng.permutation(rows)[: rows // 2 + 1]
    read = file.read(wanted)
    np.testing.assert_array_equal(read["=x"].values, numbers[wanted])
    np.testing.assert_array_equal(read[""].codes_in(names.names), names.codes[wanted])
    assert read["=x"].kind == "date"


def test_nothing_rides_along_in_gaps_unused_names_or_the_rest_of_a_buffer():
    payload = struct.pack("<Q", 0x7FF8_0000_DEAD_BEEF)
    numbers = np.frombuffer(payload + struct.pack("<dd", 1.5, 4321.125))[:2]
    data = encoded(
        Table({"n": Numbers(numbers), "c": Categories(np.zeros(2, np.int32), ("used", "planted"))})
    )
    assert b"used" in data
    assert not any(secret in data for secret in (payload, b"planted", struct.pack("<d", 4321.125)))


def hostile(cells, *, rows=None, kind="number", names=("x",), compression=None):
    columns = [
        {"name": name, "kind": kind, "categories": ["a"] * (kind == "category")} for name in names
    ]
    layout = {"rows": len(cells) if rows is None else rows, "columns": columns}
    fields = [pa.field(name, cells.type, cells.type == pa.null()) for name in names]
    schema, sink = pa.schema(fields, {"layout": json.dumps(layout)}), io.BytesIO()
    with pa.ipc.new_stream(
        sink, schema, options=pa.ipc.IpcWriteOptions(compression=compression)
    ) as writer:
        writer.write_batch(pa.record_batch([cells] * len(names), schema=schema))
    return sink.getvalue()


@pytest.mark.parametrize(
    ("make", "fault"),
    [
        (lambda: hostile(pa.array(np.zeros(10**6)), compression="zstd"), "compressed"),
        (lambda: hostile(pa.array(np.zeros(10**6)), compression="lz4"), "compressed"),
        (lambda: hostile(pa.nulls(10**9), rows=5), "not those"),
        (lambda: hostile(pa.array([1.0]), rows=10**9), "rows"),
        (lambda: hostile(pa.array([1.0]), rows=10**6), "smaller"),
        (lambda: hostile(pa.array([1.0, 2.0]), rows=1), "row count"),
        (lambda: hostile(pa.array([1.0]), names=("x", "x")), "twice"),
        (lambda: hostile(pa.array(["a"])), "not those"),
        (lambda: hostile(pa.array(["a"]).dictionary_encode()), "other than"),
        (lambda: hostile(pa.array([1.0, None])), "null|Arrow"),
        (lambda: hostile(pa.array([np.inf])), "infinite"),
        (lambda: hostile(pa.array([1], pa.int32()), kind="category"), "unknown category"),
        (lambda: hostile(pa.array([-2], pa.int32()), kind="category"), "unknown category"),
        (lambda: hostile(pa.array([1.0])) + b"more", "past its end"),
    ],
)
def test_hostile_tables_are_refused(tmp_path, make, fault):
    assert opened(tmp_path, hostile(pa.array([1.0]))).read().rows == 1
    with pytest.raises(InputError, match=fault):
        opened(tmp_path, make())


def mutations(data, count, head=None):
    """Seeded damage, mostly within the first `head` bytes, where the structure is."""
    rng = random.Random(len(data))
    for _ in range(count):
        changed = bytearray(data)
        for _ in range(rng.choice((1, 1, 2, 8))):
            at = rng.randrange(
                max(1, min(len(changed), rng.choice((head or len(data), len(data)))))
            )
            new = rng.choice(
                (rng.randbytes(1), b"%d" % rng.randrange(10), b"\xff\xff\xff\x7f", bytes(4), b"")
            )
            changed[at : at + (len(new) or rng.choice((1, 8, len(data))))] = new
        yield bytes(changed)


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    with Federation(tmp_path_factory.mktemp("fuzz")) as federation:
        federation.start().join().open()
        federation.advance_to("auditing")
        study = federation.studies.named("study")
        plan = next(study.folder.glob("answers.round.json")).read_bytes()
        federation.run()
        results = results_of(federation.home, "study").view_for(None).model_dump_json().encode()
        return study.file_of("hospital", "release").read_bytes(), plan, results, study.config


def test_fuzzed_releases_are_read_or_refused(real, tmp_path):
    refused = 0
    for data in mutations(real[0], 2500, head=2500):
        (tmp_path / "release").write_bytes(data)
        try:
            release = ReleaseFile(tmp_path / "release", trusted=False)
        except InputError:
            refused += 1
        else:
            assert release.features().rows == len(release.label()) == 370
    assert 1000 < refused < 2500


def test_fuzzed_plans_and_reports_are_read_or_refused(real, tmp_path):
    read = 0
    for data in mutations(real[1], 1500):
        with suppress(InputError):
            asked = parse_document(Round, data, "round")
            read += RoundPlan(asked, "audit", real[3], 370).words("hospital") >= 0
    for data in mutations(real[2], 800):
        with suppress(InputError):
            write_results(tmp_path, Results.from_json(data, "report"))
            read += 1
    assert 0 < read < 2300


def test_fuzzed_invitations_are_read_or_refused(tmp_path):
    authority = Authority.create(certificates.new_key(tmp_path / "key")).certificate
    invitation = Invitation(
        Destination(party="a", host="example.org", port=1, enrol_port=2), authority, bytes(24)
    )
    text = invitation.encode()
    assert Invitation.decode(f"  {text[:70]}\r\n{text[70:]}\n") == invitation
    for data in mutations(text.encode(), 1000):
        with suppress(InputError):
            assert Invitation.decode(data.decode("latin-1")) == invitation
    # With a fitting checksum, the damage reaches the parsers behind it.
    for body in mutations(base64.urlsafe_b64decode(text[6:] + "==")[:-4], 2000):
        with suppress(InputError):
            forged = Invitation.decode(
                "ppdm1." + base64.urlsafe_b64encode(body + _checksum(body)).decode()
            )
            assert certificates.pem(forged.authority)
