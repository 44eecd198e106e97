"""A federation of separate processes on loopback, for the benchmarks that need one."""

import socket
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from ppdm.client.transport.joining import join
from ppdm.common.model.study_config import StudyConfig
from ppdm.server.membership.members import Members
from ppdm.server.store.home import ServerHome
from ppdm.server.store.studies import Studies

BIN = Path(sys.executable).parent
KINDS = {"scorecard": {"classifiers": ["scorecard"]}, "default": {}}
"""The study keys of a private study, and of a joint one with a scorecard and two trees."""


def start(program: str, *arguments: object) -> subprocess.Popen[bytes]:
    command = [str(BIN / program), *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def run(program: str, *arguments: object) -> None:
    subprocess.run([str(BIN / program), *map(str, arguments)], check=True, capture_output=True)


@contextmanager
def federation(folder: Path, parties: Iterable[str]) -> Iterator[subprocess.Popen[bytes]]:
    """The server's process, with every party joined under `folder`."""
    with ExitStack() as stack:
        free = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(2)]
        port, enrol_port = (each.getsockname()[1] for each in free)
    home = folder / "server"
    ports = ("--port", port, "--enrol-port", enrol_port)
    run("ppdm-server", "init", "--host", "127.0.0.1", *ports, "--home", home)
    server = start("ppdm-server", "run", "--home", home)
    try:
        with ServerHome(home) as opened:
            while not _listens(enrol_port):
                if server.poll() is not None:
                    raise RuntimeError("The server did not start.")
            for party in parties:
                join(folder / party, Members(opened).invite(party))
        yield server
    finally:
        server.terminate()
        server.wait()


def open_study(folder: Path, name: str, parties: Iterable[str], kind: str = "default") -> None:
    keys = {"name": name, "label": "label", "parties": [*parties], **KINDS[kind]}
    with ServerHome(folder / "server") as home:
        Studies(home).open(StudyConfig.checked(keys, "The study"))


def submit(folder: Path, study: str, party: str, file: Path) -> subprocess.Popen[bytes]:
    out = folder / "out" / study / party
    return start(
        "ppdm-client", "submit", study, file, "--yes", "--home", folder / party, "--out", out
    )


def _listens(port: int) -> bool:
    time.sleep(0.1)
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
