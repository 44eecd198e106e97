"""Run a heavy step in a process of its own, so that it can be stopped, or die, alone."""

from __future__ import annotations

import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from pathlib import Path

import psutil

from ppdm.common.basics.errors import PpdmError, StudyFailed
from ppdm.common.basics.memory import memory_limit
from ppdm.server.steps.base import Columns
from ppdm.server.store.logs import log_bug, log_json_lines
from ppdm.server.store.settings import ServerSettings
from ppdm.server.store.study import Study

Work = Callable[[Study], Columns]

_SHARE_OF_MEMORY = 0.8
# Resident memory is watched. A limit on address space would count what threads only reserve.
_WATCH_SECONDS = 0.05
_SIGNAL_GRACE_SECONDS = 1


class Interrupted(Exception):
    """The study has ended, or the server is stopping."""


class _Crowded(Exception):
    """The step may fit once an earlier one has finished."""


class Workers:
    def __init__(self, settings: ServerSettings) -> None:
        given = settings.mining_memory_gb
        self._limit = given * 1e9 if given else _SHARE_OF_MEMORY * memory_limit()
        self._memory: dict[str, int] = {}
        """Of each study's process, the oldest first."""

    def run(self, work: Work, study: Study, is_wanted: Callable[[], bool]) -> Columns:
        while True:
            try:
                return self._attempt(work, study, is_wanted)
            except _Crowded:
                while self._memory and is_wanted():
                    time.sleep(_WATCH_SECONDS)

    def _attempt(self, work: Work, study: Study, is_wanted: Callable[[], bool]) -> Columns:
        spawning = multiprocessing.get_context("spawn")  # gRPC's threads can hang a fork.
        replies, child_end = spawning.Pipe(duplex=False)
        process = spawning.Process(target=_serve, args=(work, study, child_end))
        with replies:
            with child_end:
                process.start()
            try:
                while not replies.poll(_WATCH_SECONDS):
                    if not is_wanted():
                        raise Interrupted
                    self._watch_memory(study, process)
                reply: Columns | Exception = replies.recv()
            except EOFError:
                # A signal to stop the server can reach its workers first.
                time.sleep(_SIGNAL_GRACE_SECONDS)
                reply = _death(study, process) if is_wanted() else Interrupted()
            finally:
                process.kill()
                process.join()
                self._memory.pop(study.uid, None)
        if isinstance(reply, Exception):
            raise reply
        return reply

    def _watch_memory(self, study: Study, process: BaseProcess) -> None:
        with suppress(psutil.Error):
            self._memory[study.uid] = psutil.Process(process.pid).memory_info().rss
        in_use = self._memory.copy()
        if in_use.get(study.uid, 0) > self._limit:
            raise StudyFailed(
                f"The study needed more than the aggregator's {self._limit / 1e9:.3g} GB of memory "
                f"while {study.phase}. The operator can raise mining_memory_gb in server.toml, or "
                "open a smaller study."
            )
        if sum(in_use.values()) > self._limit and next(iter(in_use)) != study.uid:
            raise _Crowded


def _death(study: Study, process: BaseProcess) -> StudyFailed:
    process.join(_SIGNAL_GRACE_SECONDS)
    code = process.exitcode or 0
    cause = signal.strsignal(-code) if code < 0 else f"exit status {code}"
    return StudyFailed(
        f"The aggregator's worker process died while {study.phase} ({cause}). If the machine ran "
        "out of memory, give it more, or open a smaller study."
    )


def _serve(work: Work, study: Study, replies: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the server's to handle.
    threading.Thread(target=_end_with_the_server, daemon=True).start()
    with suppress(OSError):  # When Linux must kill something, let it be this.
        Path("/proc/self/oom_score_adj").write_text("1000")
    log_json_lines()
    try:
        replies.send(work(study))
    except Exception as error:
        replies.send(_sendable(error, study))


def _sendable(error: Exception, study: Study) -> Exception:
    if isinstance(error, MemoryError):
        return MemoryError()
    if isinstance(error, PpdmError) or (isinstance(error, OSError) and error.errno):
        return error
    log_bug(error, study=study.name)  # Here, since its place would not survive the pipe.
    return RuntimeError()


def _end_with_the_server() -> None:
    server = multiprocessing.parent_process()
    assert server is not None
    server.join()
    os._exit(0)
