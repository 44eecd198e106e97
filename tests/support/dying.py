"""A server or a client that is killed with SIGKILL at each step that it has not yet died at.

A step is the moment before, and the moment after, something is stored or sent.
"""

import functools
import multiprocessing
import os
import re
import signal
import sys
import threading
from contextlib import contextmanager

from ppdm.client.governance.log import Ledger
from ppdm.client.results.outputs import write_outputs
from ppdm.client.store.home import ClientHome
from ppdm.client.study import take_part
from ppdm.client.submission import ApprovesAll
from ppdm.client.transport.connection import Connection
from ppdm.server.engine import coordinator
from ppdm.server.rpc.aggregator import Aggregator
from ppdm.server.rpc.uploads import Uploads
from ppdm.server.store.database import Database, log
from ppdm.server.store.home import ServerHome

# The fork server has imported everything and started nothing, so each restart is quick and safe.
processes = multiprocessing.get_context("forkserver")
_LAZY = (
    *("numba", "scipy.linalg", "scipy.optimize", "sklearn.ensemble", "ppdm.report.folder"),
    *(f"ppdm.client.steps.{step}" for step in ("align", "answer", "release", "release_chosen")),
    *(f"ppdm.server.steps.{step}" for step in ("align", "count", "screen", "calibrate", "audit")),
    *("ppdm.server.steps.mine_chosen", "ppdm.client.steps.answering.densities"),
)
processes.set_forkserver_preload([__name__, *_LAZY])


@contextmanager
def reviving(target, *arguments):
    """Start `target` again whenever it is killed. Gives the thread that ends when it exits."""
    stop, exits = threading.Event(), []

    def supervise():
        while not stop.is_set() and (not exits or exits[-1] == -signal.SIGKILL):
            process = processes.Process(target=target, args=arguments)
            process.start()
            while process.is_alive() and not stop.is_set():
                process.join(0.05)
            process.kill()
            process.join()
            exits.append(process.exitcode)

    supervisor = threading.Thread(target=supervise)
    supervisor.start()
    try:
        yield supervisor
    finally:
        stop.set()
        supervisor.join()
    assert set(exits) <= {0, -signal.SIGKILL}


def server(home, diary):
    coordinator._MAX_ATTEMPTS = 100  # It dies twice for each file of a step.
    _die_around(os, "replace", lambda _, target: f"storing {target.name}", diary)
    _die_around(Uploads, "append", lambda _, incoming, chunk: f"a chunk of {incoming.kind}", diary)
    # The event is recorded inside its transaction, and logged once that is committed.
    _die_around(Database, "record", lambda _, event, **names: f"recording {event}", diary)
    _die_around(log, "info", lambda _, *event, **extra: f"acknowledging {event}", diary)
    with ServerHome(home) as opened:
        opened.noise_secret = bytes(32)  # As in the clean run.
        with Aggregator(opened):
            threading.Event().wait()


def client(home, submission, out, diary):
    def storing(_, target):
        callers = (
            frame.f_code.co_name for frame in _frames() if "client" in frame.f_code.co_filename
        )
        return f"storing {target.name} in {'/'.join(callers)}"

    _die_around(os, "replace", storing, diary)
    _die_around(Ledger, "add", lambda _, entry: f"logging {entry.round}", diary)
    _die_around(Connection, "offer_key", lambda *_: "offering the key", diary)
    _die_around(
        Connection,
        "upload",
        lambda _, name, kind, path, *rest: f"upload {path.name.removesuffix('.arrows')}",
        diary,
    )
    with Connection(ClientHome(home)) as connection:
        write_outputs(connection, take_part(connection, submission, ApprovesAll()), out)


def _frames():
    frame = sys._getframe()
    while frame := frame.f_back:
        yield frame


def _die_around(owner, name, describe, diary):
    real = getattr(owner, name)

    def die_once(moment):
        moment = re.sub(r"-\d", "", moment)  # One party's step stands for all of theirs.
        if moment not in diary.read_text().splitlines():
            with diary.open("a") as file:
                file.write(f"{moment}\n")
            os.kill(os.getpid(), signal.SIGKILL)

    @functools.wraps(real)
    def wrapped(*arguments, **keywords):
        step = describe(*arguments, **keywords)
        die_once(f"before {step}")
        result = real(*arguments, **keywords)
        die_once(f"after {step}")
        return result

    setattr(owner, name, wrapped)
