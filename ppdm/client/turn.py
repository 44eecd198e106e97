"""A party's turn at one step: what every step needs to fetch its request and send its upload."""

from __future__ import annotations

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

import numpy as np

from ppdm.client.connection import Connection
from ppdm.client.enforcement import enforce
from ppdm.client.ledger import Entry, Ledger
from ppdm.client.policy import BeyondPolicy
from ppdm.client.submission import Approver, Submission
from ppdm.client.workspace import Workspace
from ppdm.common.basics.documents import parse_document
from ppdm.common.basics.errors import InputError, NotAccepted, PrivacyRefusal, StudyFailed
from ppdm.common.basics.files import replacing, sha256_of
from ppdm.common.basics.frozen import Frozen
from ppdm.common.basics.versions import PROTOCOL
from ppdm.common.data.table import Positions
from ppdm.common.protocol.counts import count_budget
from ppdm.common.protocol.steps import Step, Upload
from ppdm.common.v1 import federation_pb2 as wire

Request = TypeVar("Request", bound=Frozen)

START_AGAIN = "Ask the operator to open a new study."


def protocol_with(state: wire.StudyState) -> int:
    """The newest protocol that both sides speak."""
    return min(state.protocol or 1, PROTOCOL)


@dataclass(frozen=True)
class Turn:
    server: Connection
    workspace: Workspace
    submission: Submission
    approver: Approver
    state: wire.StudyState
    step: Step

    @property
    def party(self) -> str:
        return self.server.home.party

    @property
    def study(self) -> str:
        return self.submission.study

    @property
    def upload(self) -> Upload:
        assert self.step.upload is not None
        return self.step.upload

    @property
    def key(self) -> str:
        """Names this step and round, in the record and in the keystream."""
        return self.upload.key(self.state.round)

    def check_policy(self) -> None:
        try:
            enforce(self.workspace, self.state, self.submission)
        except BeyondPolicy as refusal:
            advice = " With --no-audit, the study finishes without this party's answers."
            raise BeyondPolicy(f"{refusal}{advice * self.step.optional}") from None

    def matched_rows(self) -> Positions:
        """The rows of the copy that all parties hold, in the study's order."""
        workspace, order = self.workspace, self.workspace.rows("token_order")
        size = -(-len(order) // 8)
        bitmap = self.server.fetch(self.study, wire.DOWNLOAD_KIND_MATCHES, size, self.state.round)
        is_matched = np.unpackbits(np.frombuffer(bitmap or b"\0", np.uint8), count=len(order))
        if not 0 < is_matched.sum() == self.state.matched_rows:
            raise NotAccepted("The server's list of matched people does not fit this table.")
        rows = order[np.flatnonzero(is_matched)]
        if not workspace.record.has_sent_data:
            workspace.store_rows("matched", rows)
        elif not np.array_equal(rows, workspace.rows("matched")):
            raise StudyFailed(f"The matched people changed after data had left. {START_AGAIN}")
        self.check_policy()
        return rows

    def request(self, kind: wire.DownloadKind, document: type[Request]) -> tuple[Request, str]:
        """What the party is asked, and the digest with which to `accept` it."""
        text = self.server.fetch(self.study, kind, round=self.state.round)
        digest = hashlib.sha256(text).hexdigest()
        # A query's number fixes its shuffle and masks, so two queries under one could be lined up.
        if self.workspace.record.requests.get(self.key, digest) != digest:
            raise PrivacyRefusal(
                "The server's request is not the one that this party has answered."
            )
        return parse_document(document, text, "The server's request"), digest

    def accept(self, digest: str, exact_counts: int = 0) -> None:
        """Bind this step to its request, if the study's budget of exact counts has room for it."""
        record = self.workspace.record
        spent = record.exact_counts | {self.key: exact_counts}
        people = len(self.workspace.rows("matched"))
        if record.has_count_budget and sum(spent.values()) > count_budget(people):
            raise PrivacyRefusal(
                f"The server asks for {sum(spent.values()):,} exact counts about {people:,} "
                "people, from which rows could be rebuilt. The limit is one for each person."
            )
        self.workspace.update(requests=record.requests | {self.key: digest}, exact_counts=spent)

    def send(
        self,
        write: Callable[[BinaryIO], object],
        commit: wire.Commit,
        *,
        keep: bool = False,
        **logged: Any,
    ) -> wire.StudyState:
        """Log and upload a file that `write` makes the same each time.

        If it might not, `keep` it for a retry: one mask on two values would show their difference.
        """
        self.check_policy()
        path = self.workspace.folder / self.key
        if not (keep and path.exists()):
            self._write(path, write, once=keep)
        commit.sha256 = sha256_of(path)
        if keep:
            self._pin(path, commit.sha256.hex())
        entry = Entry(
            study=self.study,
            study_uid=self.workspace.uid,
            rows=commit.rows,
            digest=commit.sha256.hex(),
            exact_counts=self.workspace.record.exact_counts.get(self.key),
            **logged,
        )
        Ledger(self.workspace.home).add(entry)
        state = self.server.upload(self.study, self.upload.kind, path, commit, self.state.round)
        if not keep:
            path.unlink()
        return state

    def _pin(self, path: Path, digest: str) -> None:
        kept = self.workspace.record.kept_uploads
        if kept.get(self.key, digest) != digest:
            raise InputError(
                f"{path} is damaged. Restore it from a backup, or ask the operator to open a new "
                "study."
            )
        self.workspace.update(kept_uploads=kept | {self.key: digest})

    def _write(self, path: Path, write: Callable[[BinaryIO], object], *, once: bool) -> None:
        if once and self.key in self.workspace.record.kept_uploads:
            raise InputError(
                f"{path} is gone. It may have been sent, so it cannot be made again. Restore it "
                "from a backup, or ask the operator to open a new study."
            )
        with replacing(path, private=True) as file:
            write(file)
