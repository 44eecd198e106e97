"""The bytes that a party uploads at each step of a study of 30 columns.

python -m benchmarks.traffic [PEOPLE...]
"""

import sys
from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import ppdm
from benchmarks.party_files import write_party_files
from benchmarks.processes import KINDS
from ppdm.client.transport.connection import Connection
from ppdm.common.v1 import federation_pb2 as wire

PARTIES = ["a", "b", "c"]


def uploads(files: dict[str, Path], **study: object) -> dict[str, dict[str, list[int]]]:
    """Each round's bytes, by step and by party, without what TLS and gRPC add."""
    sent, upload = defaultdict(lambda: defaultdict(list)), Connection.upload

    def counted(connection, name, kind, path, *rest):
        step = wire.UploadKind.Name(kind).removeprefix("UPLOAD_KIND_").lower()
        sent[step][connection.home.party].append(path.stat().st_size)
        return upload(connection, name, kind, path, *rest)

    with patch.object(Connection, "upload", counted):
        ppdm.simulate(files, id="id", label="label", seed=1, baseline=False, **study)
    return sent


def main(*sizes: int) -> None:
    for people in sizes or (100_000,):
        with TemporaryDirectory() as folder:
            files = write_party_files(Path(folder), people, PARTIES)
            for kind, study in KINDS.items():
                print(f"A {kind} study, {people:,} × 30. Party a holds the label.")
                for step, sent in uploads(files, **study).items():
                    each = ", ".join(f"{p} {sum(sent[p]) / 1e6:.2f} MB" for p in PARTIES)
                    print(f"  {step}, in {len(sent['a'])} rounds: {each}", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
