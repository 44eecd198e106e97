"""A study's steps at one party, in order. The server's state says which one is due."""

from __future__ import annotations

import hashlib
import secrets
import time
from pathlib import Path
from typing import Literal

import numpy as np

from ppdm.client import entering, study_key
from ppdm.client.auditing import Respondent
from ppdm.client.connection import Connection
from ppdm.client.consent import allow_publishing
from ppdm.client.ledger import Entry, Ledger
from ppdm.client.releasing import log_release, make_release
from ppdm.client.submission import Approver, Submission
from ppdm.client.workspace import Workspace
from ppdm.common.basics import progress
from ppdm.common.basics.documents import parse_document
from ppdm.common.basics.errors import InputError, NotAccepted, OutOfStep, StillWaiting, StudyFailed
from ppdm.common.basics.files import replacing, sha256_of, write_atomically
from ppdm.common.basics.memory import return_freed_memory
from ppdm.common.data.dataset import Dataset
from ppdm.common.data.table import Positions, Table
from ppdm.common.protocol.audit import AuditPlan
from ppdm.common.protocol.status import StudyStatus, phase_of
from ppdm.common.v1 import federation_pb2 as wire
from ppdm.readers.ids import matching_ids

# Seconds to keep trying. A server that has not answered yet is likelier to be down for long.
_FIRST_RETRY_TIMEOUT, _RETRY_TIMEOUT, _NO_WAIT_RETRY_TIMEOUT = 15.0, 120.0, 10.0
# Even with --no-wait, a step that is the aggregator's alone is worth a short wait.
_SHORT_WAIT = 5.0
_MAX_MISSTEPS = 5
_START_AGAIN = "Ask the operator to open a new study."


def take_part(
    connection: Connection, submission: Submission, approver: Approver
) -> wire.StudyState:
    """Carry a party through a study, to the state in which its report is ready."""
    if submission.wait:
        connection.retries.timeout = max(connection.retries.timeout, _FIRST_RETRY_TIMEOUT)
    state = connection.study(submission.study)
    connection.retries.timeout = _RETRY_TIMEOUT if submission.wait else _NO_WAIT_RETRY_TIMEOUT
    participation = Participation(connection, submission, approver, state)
    with participation.workspace.locked():
        return participation.run()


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

    def run(self) -> wire.StudyState:
        self._stop_if_failed()
        self._enter()
        missteps = 0
        while True:
            self._stop_if_failed()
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
        has_released = wire.UPLOAD_KIND_RELEASE in me.committed
        has_answered = wire.UPLOAD_KIND_AUDIT_ANSWERS in me.committed
        # A party whose folder has lost its release has nothing to answer the audit from.
        is_lost = has_released and self.workspace.sent(me.release_sha256) is None
        if (options.no_audit or is_lost) and not (
            me.declined_audit or has_answered or phase == "done"
        ):
            return self._server.decline_audit(self._study)
        if options.allow_publish and has_released and not me.allows_publishing:
            return allow_publishing(self._server, self._state)
        if phase == "aligning" and not self._state.sealed_key:
            return self._offer_key()
        if phase == "aligning" and wire.UPLOAD_KIND_TOKENS not in me.committed:
            return self._send_tokens()
        if phase == "releasing" and wire.UPLOAD_KIND_RELEASE not in me.committed:
            return self._send_release()
        # Once one party declines, the others' answers would expose people for nothing.
        is_declined = any(party.declined_audit for party in self._state.parties)
        if phase == "auditing" and not has_answered and not is_declined:
            return self._answer_audit()
        return None

    def _enter(self) -> None:
        workspace, submission, committed = self.workspace, self._submission, self._me.committed
        keyed = any(
            entry.study_uid == workspace.uid
            for entry in self._ledger.entries()
            if entry.sent == "tokens"
        )
        if workspace.exists and (keyed or not entering.changes_the_copy(workspace, submission)):
            entering.resume(workspace, self._state, submission, keyed=keyed)
        elif wire.UPLOAD_KIND_TOKENS not in committed:
            entering.enter(workspace, self._state, submission, self._approver)
        elif wire.UPLOAD_KIND_RELEASE not in committed:
            raise InputError(
                f"This party entered the study from a folder other than {self._home.path}. Use "
                "that one as --home or, if it is lost, ask the operator to open a new study."
            )

    def _offer_key(self) -> wire.StudyState | None:
        state, record = self._state, self.workspace.record
        if not all(party.certificate for party in state.parties):
            return None
        # After a restore the same key must come back. After a party lost its own, it must not.
        if record.key_holders != study_key.holders_digest(state.parties) and not record.release:
            self._keep_key(self._submission.drawn_key or secrets.token_bytes(study_key.KEY_BYTES))
        key = self.workspace.record.key
        sealed = study_key.seal(key.drawn, state.uid, state.parties, self._home)
        return self._server.offer_key(self._study, key.id, sealed)

    def _keep_key(self, drawn: bytes) -> None:
        holders = study_key.holders_digest(self._state.parties)
        self.workspace.update(drawn_key=drawn.hex(), key_holders=holders)

    def _send_tokens(self) -> wire.StudyState:
        progress.step("Hashing the IDs")
        workspace = self.workspace
        drawn = study_key.unseal(self._state.sealed_key, self._state.uid, self._home)
        if drawn != workspace.record.key.drawn:
            if workspace.record.release:
                raise StudyFailed(f"The study key changed after the release. {_START_AGAIN}")
            self._keep_key(drawn)
        record = workspace.record
        people = Dataset(Table({}), id_name=record.table.id_name, ids=workspace.ids())
        tokens, order = record.key.sorted_tokens(matching_ids(people, record.config.id_matching))
        workspace.store_rows("token_order", order)
        write_atomically(workspace.tokens_file, tokens, private=True)
        commit = wire.Commit(
            rows=len(order),
            sha256=hashlib.sha256(tokens).digest(),
            holds_label=record.table.label_name is not None,
            key_id=record.key.id,
            key_check=record.key.check,
        )
        return self._send("tokens", wire.UPLOAD_KIND_TOKENS, workspace.tokens_file, commit)

    def _send_release(self) -> wire.StudyState:
        workspace, rows = self.workspace, self._matched_rows()
        sent = workspace.record.release
        if sent is None:
            sent = make_release(workspace, rows, self._submission, self._approver)
        elif not np.array_equal(rows, workspace.rows("matched")):
            raise StudyFailed(f"The matched people changed after the release. {_START_AGAIN}")
        log_release(workspace, sent, self._submission)
        progress.step("Sending the release")
        commit = wire.Commit(rows=len(rows), sha256=bytes.fromhex(sent.sha256))
        return self._server.upload(
            self._study, wire.UPLOAD_KIND_RELEASE, workspace.release_file, commit
        )

    def _matched_rows(self) -> Positions:
        order = self.workspace.rows("token_order")
        bitmap = self._server.fetch(self._study, wire.DOWNLOAD_KIND_MATCHES, -(-len(order) // 8))
        is_matched = np.unpackbits(np.frombuffer(bitmap or b"\0", np.uint8), count=len(order))
        if not 0 < is_matched.sum() == self._state.matched_rows:
            raise NotAccepted("The server's list of matched people does not fit this table.")
        return order[np.flatnonzero(is_matched)]

    def _answer_audit(self) -> wire.StudyState:
        progress.step("Answering the audit")
        workspace = self.workspace
        document = self._server.fetch(self._study, wire.DOWNLOAD_KIND_AUDIT_PLAN)
        digest = hashlib.sha256(document).hexdigest()
        try:
            # A query's number fixes its shuffle, so two queries under one could be lined up.
            if workspace.record.audit_plan_sha256 not in (None, digest):
                raise InputError("The audit's plan is not the one that this party has answered.")
            plan = parse_document(AuditPlan, document, "The audit's plan")
            respondent = Respondent(self._home.party, workspace, plan)
        except InputError as error:
            progress.warn(f"{error} This party declines the audit.")
            return self._server.decline_audit(self._study)
        workspace.update(audit_plan_sha256=digest)
        path = workspace.answers_file
        with replacing(path, private=True) as file:
            queries = respondent.answer(file)
        commit = wire.Commit(rows=plan.rows, sha256=sha256_of(path))
        return self._send("audit answers", wire.UPLOAD_KIND_AUDIT_ANSWERS, path, commit, queries)

    def _send(
        self,
        what: Literal["tokens", "audit answers"],
        kind: wire.UploadKind,
        path: Path,
        commit: wire.Commit,
        queries: int | None = None,
    ) -> wire.StudyState:
        """Log and upload a file that can be made again, byte for byte, and so is not kept."""
        entry = Entry(
            study=self._study,
            study_uid=self.workspace.uid,
            sent=what,
            rows=commit.rows,
            audit_queries=queries,
            digest=commit.sha256.hex(),
        )
        self._ledger.add(entry)
        state = self._server.upload(self._study, kind, path, commit)
        path.unlink()
        return state

    def _wait(self) -> wire.StudyState:
        status = StudyStatus.of(self._state)
        self._idle_since = self._idle_since or time.monotonic()
        if not self._submission.wait:
            if status.waiting_for or time.monotonic() - self._idle_since > _SHORT_WAIT:
                raise StillWaiting(f"{status.summary} Run the same command later to go on.")
            time.sleep(0.1)
            return self._server.study(self._study)
        self._approver.tell(status.summary)
        self._server.renew_if_due()
        return self._server.study(self._study, self._state.version)

    def _stop_if_failed(self) -> None:
        for warning in set(self._state.warnings) - self._told:
            self._told.add(warning)
            self._approver.warn(warning)
        if phase_of(self._state) in ("failed", "cancelled"):
            raise StudyFailed(self._state.failure or "The study failed.")

    @property
    def _me(self) -> wire.PartyState:
        return next(party for party in self._state.parties if party.name == self._home.party)
