"""Release 1, taken from the git history and run as real processes."""

import io
import os
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest
from filelock import FileLock

COMMIT = "7cfdc75"


class Release1:
    def __init__(self, folder):
        root = Path(__file__).parents[2]
        try:
            archive = subprocess.run(
                ["git", "archive", COMMIT, "ppdm"], cwd=root, capture_output=True, check=True
            )
        except (OSError, subprocess.CalledProcessError):
            pytest.skip(f"release 1, commit {COMMIT}, is not in this checkout's git history")
        with FileLock(folder / "lock"), tarfile.open(fileobj=io.BytesIO(archive.stdout)) as tar:
            tar.extraction_filter = lambda member, path: member  # Before 3.11.4, no `filter=`.
            if not (folder / "installed").exists():
                tar.extractall(folder)
                (folder / "installed").touch()
        self.folder = folder

    def start(self, side, *arguments):
        """`side` is client or server."""
        # No later release has common/terms.py, so this cannot run today's code by mistake.
        program = f"import ppdm.common.terms, ppdm.{side}.cli as cli; cli.main()"
        return subprocess.Popen(
            [sys.executable, "-c", program, *map(str, arguments)],
            cwd=self.folder,
            env=os.environ | {"PYTHONPATH": str(self.folder)},
            text=True,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )
