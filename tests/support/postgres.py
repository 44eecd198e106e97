"""A real PostgreSQL server on loopback, which asks for a password."""

import os
import shutil
import socket
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

import pytest

USER = "steward"
PASSWORD = "Tr0ub4dor/&@3"


@dataclass(frozen=True)
class Postgres:
    port: int
    password: str = PASSWORD

    def url(self, password: str | None = PASSWORD) -> str:
        login = USER if password is None else f"{USER}:{quote(password, safe='')}"
        return f"postgresql+psycopg://{login}@127.0.0.1:{self.port}/postgres"

    def connect(self):
        """A psycopg connection that commits each statement."""
        import psycopg

        return psycopg.connect(self.url().replace("+psycopg", ""), autocommit=True)


def _programs() -> Path | None:
    """Debian keeps the server's programs off the PATH."""
    found = [shutil.which("initdb"), *sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))]
    return next((Path(each).resolve().parent for each in found if each), None)


@contextmanager
def running() -> Iterator[Postgres]:
    """Skips the test where PostgreSQL or its driver is absent."""
    pytest.importorskip("psycopg")
    if os.name != "posix" or (programs := _programs()) is None:
        pytest.skip("PostgreSQL is not installed")
    account = "postgres" if os.geteuid() == 0 else None  # The server refuses to run as root.
    # pytest's own temporary folders are closed to other accounts.
    with tempfile.TemporaryDirectory(prefix="ppdm-postgres-") as name:
        folder = Path(name)
        (folder / "password").write_text(PASSWORD)
        if account:
            try:
                for path in (folder, folder / "password"):
                    shutil.chown(path, account)
            except LookupError:
                pytest.skip("PostgreSQL needs the account 'postgres' when tests run as root")

        def run(program: str, *arguments: str, check: bool = True) -> None:
            command = [programs / program, "--pgdata", folder / "data", *arguments]
            done = subprocess.run(command, user=account, cwd=folder, capture_output=True, text=True)
            assert not check or done.returncode == 0, done.stderr

        run(
            "initdb",
            *(f"--username={USER}", "--pwfile=password", "--auth=scram-sha-256"),
            *("--encoding=UTF8", "--locale=C", "--no-sync"),
        )
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        settings = f"-F -h 127.0.0.1 -p {port} -k '' -c shared_buffers=16MB"
        try:
            run("pg_ctl", "start", "--wait", "--log", "log", "--options", settings)
            yield Postgres(port)
        finally:
            run("pg_ctl", "stop", "--wait", "--mode", "immediate", check=False)
