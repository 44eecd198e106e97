"""An unattended party: it watches the aggregator, and takes each turn that its config agrees to."""

from __future__ import annotations

import math
import threading
import time
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from ppdm.client.governance.gate import check_month
from ppdm.client.governance.held_back import lone_column_notice
from ppdm.client.governance.housekeeping import tidy_up
from ppdm.client.governance.log import Entry, Ledger
from ppdm.client.results.outputs import write_outputs
from ppdm.client.scoring.batch import score_batch, unfinished_batches
from ppdm.client.serve_config import ServeConfig
from ppdm.client.store.home import ClientHome
from ppdm.client.store.workspace import Workspace
from ppdm.client.study import take_part
from ppdm.client.submission import CountsRequest, ScoringRequest
from ppdm.client.transport.connection import Connection, config_of
from ppdm.common.basics import progress
from ppdm.common.basics.errors import (
    LoginRefused,
    PpdmError,
    PrivacyRefusal,
    StillWaiting,
    StudyFailed,
    Unreachable,
)
from ppdm.common.basics.text import counted
from ppdm.common.data.dataset import Dataset
from ppdm.common.model.options import PartyOptions
from ppdm.common.model.study_config import StudyConfig
from ppdm.common.protocol.steps import ENDED, phase_of
from ppdm.common.v1 import federation_pb2 as wire
from ppdm.report.preview import Preview

_AT_ONCE = 4
_RECONNECT_SECONDS, _RETRY_SECONDS, _TIDY_SECONDS = 2.0, 30.0, 3600.0
_ENDED = 0
"""Stands for the version of a study that is no longer among the running ones."""


@dataclass
class _Job:
    config: StudyConfig
    version: int = -1
    due_at: float = math.inf
    is_busy: bool = False
    is_over: bool = False
    """Finished, failed, or left for a person."""
    last_fault: str = ""


class Service:
    def __init__(self, home: Path, config: ServeConfig) -> None:
        self._home, self._config = ClientHome(home), config
        self._jobs: dict[str, _Job] = {}
        self._lock, self._slots = threading.Lock(), threading.Semaphore(_AT_ONCE)
        self._refused: LoginRefused | None = None

    def run(self, stop: threading.Event) -> None:
        """Until `stop`, or until the aggregator or the database no longer accepts this party."""
        known: dict[str, int] | None = None
        is_connected: bool | None = None
        tidy_at = time.monotonic() + _RETRY_SECONDS
        while not stop.is_set():
            if self._refused:
                raise self._refused
            asked_at = time.monotonic()
            try:
                with Connection(self._home) as connection:
                    connection.renew_if_due()
                    if time.monotonic() > tidy_at:  # Retention and erasures wait for no command.
                        tidy_at = time.monotonic() + _TIDY_SECONDS
                        tidy_up(connection)
                    # After an outage, whole studies may have come and gone.
                    states = connection.studies(known if is_connected else None)
            except Unreachable as error:
                if is_connected is not False:
                    _log(f"{error} This party keeps trying.")
                is_connected = False
                stop.wait(_RECONNECT_SECONDS)
                continue
            running = [state for state in states if phase_of(state) not in ENDED]
            if not is_connected:
                _log(f"Serving as {self._home.party}.")
                self._take_up_unfinished(states)
            versions = {state.uid: state.version for state in running}
            if versions == known:  # A server that is stopping answers at once.
                stop.wait(asked_at + _RECONNECT_SECONDS - time.monotonic())
            is_connected, known = True, versions
            if not stop.is_set():
                self._schedule(running)

    def _take_up_unfinished(self, states: list[wire.StudyState]) -> None:
        """Those that ended while this party was away, and still owe it a report or predictions."""
        owing = unfinished_batches(self._home.path)
        for state in states:
            config = config_of(state)
            is_written = (self._config.out / config.name / "report.json").exists()
            has_entered = Workspace(self._home.path, state.uid).exists
            if phase_of(state) == "done" and has_entered and not is_written:
                owing[state.uid] = config
        for uid, config in owing.items():
            if uid not in self._jobs and not self._config.objection(config):
                self._jobs[uid] = _Job(config)

    def _schedule(self, running: list[wire.StudyState]) -> None:
        versions = {state.uid: state.version for state in running}
        for state in running:
            if state.uid not in self._jobs:
                self._jobs[state.uid] = job = _Job(config_of(state))
                if objection := self._config.objection(job.config):
                    self._leave(job, objection)
        with self._lock:
            for uid, job in list(self._jobs.items()):
                if (version := versions.get(uid, _ENDED)) != job.version:
                    job.version, job.due_at = version, 0
                if job.is_over and uid not in versions:
                    del self._jobs[uid]
                elif not (job.is_over or job.is_busy) and job.due_at <= time.monotonic():
                    job.is_busy = True
                    # Every step survives being cut short, so stopping need not wait for it.
                    threading.Thread(target=self._work, args=(job,), daemon=True).start()

    def _work(self, job: _Job) -> None:
        while True:
            with self._lock:
                if job.is_over or self._refused or job.due_at > time.monotonic():
                    job.is_busy = False
                    return
                job.due_at = math.inf
            with self._slots:
                self._attempt(job)

    def _attempt(self, job: _Job) -> None:
        name = job.config.name
        try:
            for line in self._take_turns(job.config):
                _log(f"{name}: {line}")
            job.is_over = True
        except StillWaiting:
            pass
        except StudyFailed as error:
            _log(f"{name}: failed. {error}")
            job.is_over = True
        except PrivacyRefusal as error:  # Not retried: fresh noise might slip under the ceiling.
            self._leave(job, str(error))
        except (PpdmError, OSError) as error:
            # A reader raises it again under its source's name. Retries would lock the account.
            if isinstance(error, LoginRefused) or isinstance(error.__context__, LoginRefused):
                self._refused = LoginRefused(str(error))
                return _log(f"{name}: the database refused the login, so the service stops.")
            if str(error) != job.last_fault:
                _log(f"{name}: {error} It is tried again every {_RETRY_SECONDS:.0f} s or so.")
            with self._lock:
                job.last_fault = str(error)
                job.due_at = min(job.due_at, time.monotonic() + _RETRY_SECONDS)
        except Exception as error:  # Its own message could quote a cell.
            self._leave(job, f"A bug in ppdm ({type(error).__name__}) stopped it.")

    def _take_turns(self, config: StudyConfig) -> list[str]:
        """All that is due. It only returns once the study is done."""
        submission = self._config.submission(config)
        consent = _Consent(self._config, config.name, self._home.path)
        out = self._config.out / config.name
        with Connection(self._home) as connection:
            if config.batch:
                return score_batch(connection, submission, config.batch, consent, out).lines
            write_outputs(connection, take_part(connection, submission, consent), out)
        return [f"The report is in {out / 'report.html'}."]

    def _leave(self, job: _Job, reason: str) -> None:
        job.is_over, config = True, job.config
        command = f'submit "{config.name}" FILE'
        if config.batch:
            command = f'score "{config.model_from}" FILE --batch "{config.batch}"'
        _log(f"{config.name}: left for a person. {reason} See `ppdm-client {command}`.")


@dataclass(frozen=True)
class _Consent:
    """Approves what the config agreed to in advance, and says so in the service's output."""

    config: ServeConfig
    name: str
    home: Path
    manner = "beforehand, in the config of ppdm-client serve"

    def approve_study(
        self, config: StudyConfig, dataset: Dataset, options: PartyOptions, *, has_secret: bool
    ) -> None:
        if objection := self.config.objection(config):
            raise PrivacyRefusal(objection)
        _log(f"{self.name}: agreed to match {counted(dataset.rows, 'ID')}.")

    def approve_counts(self, request: CountsRequest) -> None:
        _log(f"{self.name}: agreed to noisy counts, at epsilon {request.epsilon:g}.")

    def approve_release(self, preview: Preview, options: PartyOptions) -> None:
        _log(f"{self.name}: agreed to release {counted(preview.rows, 'row')}.")

    def approve_scoring(self, request: ScoringRequest) -> None:
        if request.asked is None:  # The party that asked has just taken its tokens back.
            raise StillWaiting("The batch has not been counted.")
        people = counted(request.asked, "person", "people")
        if request.asked > (most := self.config.scoring[request.study].max_people):
            raise PrivacyRefusal(f"It asks about {people}, and max_people is {most:,}.")
        # The gate checks again, under the log's lock.
        entry = Entry(study=self.name, study_uid="", sent="tokens", asked_about=request.asked)
        check_month(Ledger(self.home).entries(), entry, self.config.scoring[request.study].monthly)
        if request.lone_columns:
            self.warn(lone_column_notice(request.lone_columns))
        _log(f"{self.name}: agreed to score {people}. Purpose: {request.purpose or 'not stated'}")

    def tell(self, news: str) -> None:
        pass

    def warn(self, warning: str) -> None:
        progress.warn(f"{self.name}: {warning}")


def _log(message: str) -> None:
    progress.note(f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ} {message}")
