"""The bytes that a party uploads at each step of a study of 100,000 people and 30 columns."""

from collections import Counter, defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import ppdm
from benchmarks.party_files import write_party_files
from benchmarks.processes import MAX_JOINT_RISK
from ppdm.client.transport.connection import Connection
from ppdm.common.v1 import federation_pb2 as wire

PEOPLE = 100_000
PARTIES = ["a", "b", "c"]


def uploads(files: dict[str, Path], **study: float) -> dict[str, Counter[str]]:
    """By kind of upload and by party, without what TLS and gRPC add."""
    sent, upload = defaultdict(Counter), Connection.upload

    def counted(connection, name, kind, path, *rest):
        sent[wire.UploadKind.Name(kind)][connection.home.party] += path.stat().st_size
        return upload(connection, name, kind, path, *rest)

    with patch.object(Connection, "upload", counted):
        ppdm.simulate(files, id="id", label="label", seed=1, baseline=False, **study)
    return sent


def main() -> None:
    with TemporaryDirectory() as folder:
        files = write_party_files(Path(folder), PEOPLE, PARTIES)
        for kind, study in (("joint", {"max_joint_risk": MAX_JOINT_RISK}), ("plain", {})):
            print(f"A {kind} study, {PEOPLE:,} × 30. Party a holds the label.")
            for step, sizes in uploads(files, **study).items():
                each = ", ".join(f"{party} {sizes[party] / 1e6:.2f} MB" for party in PARTIES)
                print(f"  {step.removeprefix('UPLOAD_KIND_').lower()}: {each}", flush=True)


if __name__ == "__main__":
    main()
