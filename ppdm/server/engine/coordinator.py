"""Run each study's due step on a thread of its own, so that none holds up anything else."""

from __future__ import annotations

import sqlite3
import threading
import time
from contextlib import nullcontext, suppress
from pathlib import Path

from ppdm.common.basics.errors import PpdmError
from ppdm.common.basics.files import checked_folder, is_disk_full
from ppdm.common.basics.integrity import Damaged
from ppdm.common.basics.memory import return_freed_memory
from ppdm.server.engine import progression, repair
from ppdm.server.engine.workers import Interrupted, Workers
from ppdm.server.steps.base import Columns, handler_of
from ppdm.server.store.database import log
from ppdm.server.store.home import ServerHome
from ppdm.server.store.logs import log_bug, log_storage_trouble
from ppdm.server.store.studies import RUNNING, Studies
from ppdm.server.store.study import Study

# The operator's commands write straight to the database, so it is also read on a timer.
_TICK_SECONDS = 0.5
_RETRY_SECONDS = 3
_MINING_AT_ONCE = 2
_MAX_ATTEMPTS = 10


class Coordinator:
    def __init__(self, home: ServerHome, *, isolated: bool = False) -> None:
        self._home, self._processes = home, Workers(home.settings) if isolated else None
        self._studies, self._retention_days = Studies(home), home.settings.retention_days
        self._changed = threading.Condition()
        self._changes = 0
        self._workers: dict[str, threading.Thread] = {}
        self._mining_slots = threading.Semaphore(_MINING_AT_ONCE)
        self._busy: set[str] = set()
        self._loop = threading.Thread(target=self._run, name="coordinator", daemon=True)
        self.stopping = threading.Event()
        self.last_bug: Exception | None = None
        self.damage: Damaged | None = None
        """To the database. Nothing can be trusted then, so the server must stop."""

    def start(self) -> None:
        for study in self._studies.where():
            self._studies.tidy(study)
            if not study.has_ended:
                with suppress(OSError):  # It is gone, which its next step will find.
                    checked_folder(study.folder)
        self._loop.start()

    def stop(self, grace: float) -> bool:
        """Whether all steps ended in time. One that did not is run again at the next start."""
        self.stopping.set()
        self.announce()
        if self._loop.is_alive():
            self._loop.join()
        give_up = time.monotonic() + grace
        for worker in self._workers.values():
            worker.join(max(0, give_up - time.monotonic()))
        return not self._busy

    def announce(self) -> None:
        """A study has changed."""
        with self._changed:
            self._changes += 1
            self._changed.notify_all()

    def wait_for_change(self, seen: int) -> int:
        """Wait a moment, unless there is news since `seen`. The result is the next `seen`."""
        with self._changed:
            self._changed.wait_for(lambda: self._changes != seen, _TICK_SECONDS)
            return self._changes

    def _run(self) -> None:
        seen = 0
        while not self.stopping.is_set():
            try:
                self._start_due_steps()
                self._apply_retention()
            except Damaged as damage:
                self._give_up(damage)
            except (OSError, sqlite3.Error) as error:
                log_storage_trouble(error)
                self.stopping.wait(_RETRY_SECONDS)
            except Exception as error:
                log_bug(error)
                self.stopping.wait(_RETRY_SECONDS)
            seen = self.wait_for_change(seen)

    def _start_due_steps(self) -> None:
        self._workers = {uid: worker for uid, worker in self._workers.items() if uid in self._busy}
        for study in self._studies.where(RUNNING):
            if study.uid not in self._busy and progression.is_due(study):
                worker = threading.Thread(target=self._advance, args=(study,), daemon=True)
                self._busy.add(study.uid)
                self._workers[study.uid] = worker
                worker.start()

    def _apply_retention(self) -> None:
        if self._retention_days is not None:
            ended_by = time.time() - self._retention_days * 86_400
            due = "phase = 'done' AND NOT purged AND phase_since < ?"
            for study in self._studies.where(due, ended_by):
                self._studies.purge(study.name)

    def _advance(self, study: Study) -> None:
        try:
            is_heavy = study.step is not None and handler_of(study.step).is_heavy
            with self._mining_slots if is_heavy else nullcontext():
                study = self._studies.with_uid(study.uid)
                if progression.is_due(study) and not self.stopping.is_set():
                    self._take_step(study)
            self._studies.tidy(self._studies.with_uid(study.uid))
        except Damaged as damage:
            self._give_up(damage)
        except (OSError, sqlite3.Error) as error:
            # A full disk is no reason to fail a study: the step is tried until there is room.
            if not self.stopping.is_set():
                log_storage_trouble(error, study=study.name)
                self.stopping.wait(_RETRY_SECONDS)
        finally:
            self._busy.discard(study.uid)
            self.announce()
            return_freed_memory()

    def _take_step(self, study: Study) -> None:
        self._home.database.check()
        # Counted first, so that a study which gets the server killed cannot do so for ever.
        self._studies.count_attempts(study, study.attempts + 1)
        try:
            if study.attempts >= _MAX_ATTEMPTS:
                raise MemoryError
            if repair.is_intact(self._home, study):
                progression.advance(self._studies, study, self._work)
        except Interrupted:
            self._studies.count_attempts(study, study.attempts)
        except Exception as error:
            # Whatever went wrong, a file that was damaged meanwhile is the likelier cause.
            if study.attempts >= _MAX_ATTEMPTS or repair.is_intact(self._home, study):
                self._studies.move(study, "failed", failure=self._failure(study, error))

    def _work(self, study: Study) -> Columns:
        assert study.step is not None
        if self._processes and handler_of(study.step).is_heavy:
            columns = self._processes.run(progression.work, study, lambda: self._is_wanted(study))
        else:
            columns = progression.work(study)
        repair.check_uploads(study)
        return columns

    def _is_wanted(self, study: Study) -> bool:
        return not self.stopping.is_set() and not self._studies.with_uid(study.uid).has_ended

    def _failure(self, study: Study, error: Exception) -> str:
        """What to tell the parties. An error that may pass is raised again instead."""
        if isinstance(error, FileNotFoundError) and error.filename:
            error = Damaged(Path(error.filename), "is missing")
        if isinstance(error, Damaged):
            return repair.failure_from(self._home, error)
        if isinstance(error, PpdmError):
            return str(error)
        if isinstance(error, MemoryError):
            return (
                f"The aggregator ran out of memory, or kept being stopped, while {study.phase}. "
                "Give it more memory, or open a smaller study."
            )
        # Arrow raises an OSError with no number for bytes that it cannot read.
        if (
            isinstance(error, OSError)
            and error.errno
            and study.is_overdue
            and not is_disk_full(error)
        ):
            return (
                f"The aggregator could not use its disk before the deadline ({error.strerror}). "
                "The operator can mend that, and open a new study."
            )
        if isinstance(error, sqlite3.Error) or (isinstance(error, OSError) and error.errno):
            self._studies.count_attempts(study, study.attempts)
            raise error
        self.last_bug = error
        log_bug(error, study=study.name)
        return f"A bug in ppdm stopped the study while {study.phase}. The server's log says where."

    def _give_up(self, damage: Damaged) -> None:
        log.error("damaged", extra={"fields": {"file": damage.path.name}})
        self.damage = damage
        self.stopping.set()
