"""Carry a party through a study's steps. The server's state says which one is due."""

from __future__ import annotations

import time
from contextlib import suppress
from importlib import import_module

from ppdm.client.entry import admission as entering
from ppdm.client.governance.consent import allow_publishing, consents_in
from ppdm.client.governance.gate import START_AGAIN, Gate, Rows
from ppdm.client.governance.housekeeping import settle, tidy_up
from ppdm.client.governance.limits import remember_limits
from ppdm.client.governance.log import Ledger, entries_of, has_sent_data
from ppdm.client.governance.trust import NEW, key_lines
from ppdm.client.steps.due_step import DueStep
from ppdm.client.store.workspace import Workspace
from ppdm.client.submission import Approver, Submission
from ppdm.client.transport.connection import Connection, config_of
from ppdm.common.basics import progress
from ppdm.common.basics.errors import (
    InputError,
    NotAccepted,
    OutOfStep,
    PpdmError,
    PrivacyRefusal,
    StillWaiting,
    StudyFailed,
)
from ppdm.common.basics.memory import return_freed_memory
from ppdm.common.model.study_names import check_study_name
from ppdm.common.protocol.status import StudyStatus
from ppdm.common.protocol.steps import ANSWERS, ENDED, PARTS, phase_of, step_in
from ppdm.common.v1 import federation_pb2 as wire

# Seconds to keep trying. A server that has not answered yet is likelier to be down for long.
_FIRST_RETRY_TIMEOUT, _RETRY_TIMEOUT, _NO_WAIT_RETRY_TIMEOUT = 15.0, 120.0, 10.0
# Even with --no-wait, a step that is the aggregator's alone is worth a short wait.
_SHORT_WAIT = 5.0
# A party that has refused may be starting again, with other flags, at this very moment.
_TIME_TO_COME_BACK = 20.0
_MAX_MISSTEPS = 5
_FEW_PARTIES, _PAUSE_PER_PARTY = 10, 0.02


def take_part(
    connection: Connection, submission: Submission, approver: Approver
) -> wire.StudyState:
    """Carry a party through a study, to the state in which its report is ready."""
    state = first_state(connection, submission)
    participation = Participation(connection, submission, approver, state)
    with participation.workspace.locked():
        return participation.run()


def first_state(
    connection: Connection, submission: Submission, *, tidies: bool = True
) -> wire.StudyState:
    """The submission's study. From here on, the connection is as patient as the party."""
    if tidies and not submission.is_unattended:  # A service does so by the clock.
        tidy_up(connection, but=submission.study)
    if submission.wait:
        connection.retries.timeout = max(connection.retries.timeout, _FIRST_RETRY_TIMEOUT)
    state = connection.study(check_study_name(submission.study))
    connection.retries.timeout = _RETRY_TIMEOUT if submission.wait else _NO_WAIT_RETRY_TIMEOUT
    return state


class Participation:
    def __init__(
        self,
        connection: Connection,
        submission: Submission,
        approver: Approver,
        state: wire.StudyState,
    ) -> None:
        self._server, self._submission, self._approver = connection, submission, approver
        self._home, self._study, self._state = connection.home, submission.study, state
        self._ledger = Ledger(self._home.path)
        self.workspace = Workspace(self._home.path, state.uid)
        self._told: set[str] = set()
        self._idle_since: float | None = None
        self._refused_since: float | None = None

    def run(self) -> wire.StudyState:
        """The others are told of a refusal, but not why."""
        if self._me.has_refused:
            self._state = self._server.refuse(self._study, False)
        try:
            return self._run()
        except PrivacyRefusal:
            if phase_of(self._state) not in ENDED:
                self._server.retries.timeout = _NO_WAIT_RETRY_TIMEOUT
                with suppress(PpdmError):
                    self._server.refuse(self._study, True)
            raise

    def _run(self) -> wire.StudyState:
        self._settle()
        self.workspace.check()
        remember_limits(self.workspace, self._submission.options)
        self._show_keys()
        self._enter()
        missteps = 0
        while True:
            self._settle()
            if self._has_lost_its_copy or self._is_amended:
                self._enter()
            try:
                newer = self._act()
            except OutOfStep:  # The study moved on, or back to a backup, while this party acted.
                missteps += 1
                if missteps > _MAX_MISSTEPS:
                    raise
                newer = self._server.study(self._study)
            if newer is not None:
                self._idle_since = None
                return_freed_memory()
            elif phase_of(self._state) == "done":
                return self._state
            self._state = newer or self._wait()
            if self._state.uid != self.workspace.uid:
                raise NotAccepted("The server now has another study of this name. Submit again.")

    def _act(self) -> wire.StudyState | None:
        """Take the step that is due, and give the state after it. None if nothing is due."""
        phase, me = phase_of(self._state), self._me
        record = self.workspace.record if self.workspace.exists else None
        options = record.options if record else self._submission.options
        if me.must_resend:
            return self._resend_release()
        has_released = wire.UPLOAD_KIND_RELEASE in me.committed
        has_answered = (PARTS if phase == "scoring" else ANSWERS).kind in me.committed
        # A party whose folder has lost its release has nothing to answer the audit from.
        is_lost = has_released and self.workspace.sent(me.release_sha256) is None
        is_audited = bool(config_of(self._state).row_classifiers)
        if (
            is_audited
            and (options.no_audit or is_lost)
            and not (me.declined_audit or has_answered or phase == "done")
        ):
            return self._server.decline_audit(self._study)
        # Once only: a resumed submit must not undo a withdrawal.
        is_undecided = self.workspace.uid not in consents_in(self._ledger.read().entries)
        if options.allow_publish and has_released and is_undecided:
            return allow_publishing(self._server, self._state)
        step = step_in(config_of(self._state).kind, phase)
        if step is None or step.upload is None or step.upload.kind in me.committed:
            return None
        # Once one party declines, the others' answers would expose people for nothing.
        if step.optional and any(party.declined_audit for party in self._state.parties):
            return None
        due = DueStep(
            self._server, self.workspace, self._submission, self._approver, self._state, step
        )
        self.workspace.check()
        due.gate.check_policy()
        module = "answer" if step.queries else "score" if phase == "scoring" else step.name
        newer: wire.StudyState | None = import_module(f"ppdm.client.steps.{module}").take(due)
        return newer

    def _resend_release(self) -> wire.StudyState:
        """The very bytes that left before, so nothing new leaves."""
        workspace, digest = self.workspace, self._me.release_sha256
        workspace.check()
        if workspace.sent(digest) is None or not workspace.release_file.exists():
            raise InputError(
                f"The aggregator's copy of this party's release is damaged, and {workspace.folder} "
                "does not hold it. Restore that from a backup, or ask the operator for a new study."
            )
        step = step_in(workspace.record.config.kind, "releasing")
        assert step is not None
        return Gate(self._server, workspace, self._submission, self._state, step).send(Rows())

    def _show_keys(self) -> None:
        """Until the study key is agreed, before the party is asked to approve."""
        if phase_of(self._state) != "aligning" or self._me.committed:
            return
        lines = key_lines(self._home, self._state)
        is_news = not self._submission.is_unattended or any(NEW in line for line in lines)
        if len(lines) > 1 and is_news and not self._submission.is_simulated:
            progress.note("Key fingerprints. Compare any that is new with that party itself:")
            for line in lines:
                progress.note(f"  {line}")

    def _enter(self) -> None:
        workspace, submission, committed = self.workspace, self._submission, self._me.committed
        keyed = any(
            entry.study_uid == workspace.uid
            for entry in self._ledger.entries()
            if entry.sent == "tokens"
        )
        can_start_afresh = wire.UPLOAD_KIND_TOKENS not in committed and not (
            workspace.exists and has_sent_data(workspace)
        )
        if self._has_lost_its_copy and not can_start_afresh:
            raise InputError(f"This party has deleted its copy of the table. {START_AGAIN}")
        is_outdated = (
            can_start_afresh
            and workspace.exists
            and (
                self._is_amended
                or entering.needs_a_new_copy(workspace, submission)
                or (not keyed and entering.changes_the_copy(workspace, submission))
            )
        )
        if workspace.exists and not is_outdated:
            entering.resume(workspace, self._state, submission, keyed=keyed)
        elif (
            not workspace.exists
            and not committed
            and any(e.digest and e.sent != "tokens" for e in entries_of(workspace))
        ):
            raise PrivacyRefusal(
                f"This study has already been sent rows or counts, and {workspace.folder} is gone. "
                f"A second copy could be averaged with the first. {START_AGAIN}"
            )
        elif wire.UPLOAD_KIND_TOKENS not in committed:
            entering.enter(workspace, self._state, submission, self._approver, self._home.party)
        elif wire.UPLOAD_KIND_RELEASE not in committed:
            raise InputError(
                f"This party entered the study from a folder other than {self._home.path}. Use "
                "that one as --home or, if it is lost, ask the operator to open a new study."
            )

    def _wait(self) -> wire.StudyState:
        status = StudyStatus.of(self._state)
        self._idle_since = self._idle_since or time.monotonic()
        if not self._submission.wait:
            if status.waiting_for or time.monotonic() - self._idle_since > _SHORT_WAIT:
                raise StillWaiting(f"{status.summary} Run the same command later to go on.")
            time.sleep(min(0.01 + (time.monotonic() - self._idle_since) / 10, 0.1))
            return self._server.study(self._study)
        self._approver.tell(status.summary)
        self._server.renew_if_due()
        if any(party.has_refused for party in self._state.parties) and status.waiting_for:
            self._refused_since = self._refused_since or time.monotonic()
            if time.monotonic() - self._refused_since > _TIME_TO_COME_BACK:
                raise StillWaiting(f"{status.summary} Run the same command again once it has.")
            time.sleep(0.25)
            return self._server.study(self._study)
        self._refused_since = None
        # Each party's upload is news to all the others, so many parties take it in at intervals.
        time.sleep(_PAUSE_PER_PARTY * max(len(self._state.parties) - _FEW_PARTIES, 0))
        return self._server.study(self._study, self._state.version)

    def _settle(self) -> None:
        """Take in the study's end and any erasure, and stop if it has failed."""
        if self.workspace.exists:
            self._state = settle(self._server, self.workspace, self._state)
        for warning in set(self._state.warnings) - self._told:
            self._told.add(warning)
            self._approver.warn(warning)
        if phase_of(self._state) in ("failed", "cancelled"):
            raise StudyFailed(self._state.failure or "The study failed.")

    @property
    def _has_lost_its_copy(self) -> bool:
        record = self.workspace.record if self.workspace.exists else None
        return record is not None and record.table_deleted is not None and record.ended is None

    @property
    def _is_amended(self) -> bool:
        return self.workspace.exists and entering.is_amended(self.workspace, self._state)

    @property
    def _me(self) -> wire.PartyState:
        return next(party for party in self._state.parties if party.name == self._home.party)
