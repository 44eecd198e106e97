"""A party's turn at one step: what every step needs to fetch its request and send its upload."""

from __future__ import annotations

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, BinaryIO, TypeVar

import numpy as np

from ppdm.client.governance.enforcement import enforce
from ppdm.client.governance.log import Entry, Ledger
from ppdm.client.governance.policy import BeyondPolicy
from ppdm.client.store.workspace import Workspace
from ppdm.client.submission import Approver, Submission
from ppdm.client.transport.connection import Connection
from ppdm.common.basics.documents import parse_document
from ppdm.common.basics.errors import NotAccepted, PrivacyRefusal, StudyFailed
from ppdm.common.basics.files import replacing, sha256_of
from ppdm.common.basics.frozen import Frozen
from ppdm.common.basics.versions import PROTOCOL
from ppdm.common.data.table import Positions
from ppdm.common.protocol.alignment import max_list_bytes, places_in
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

    def listed_rows(self) -> Positions:
        """This step's people. Those whom an optional party lacks are numbered past its copy."""
        config, order = self.workspace.record.config, self.workspace.rows("token_order")
        size = max_list_bytes(config, self.party, len(order))
        listed = self.server.fetch(self.study, wire.DOWNLOAD_KIND_MATCHES, size, self.state.round)
        places = places_in(listed, config, self.party, len(order))
        return np.where(places < 0, len(order) + np.cumsum(places < 0) - 1, order[places])

    def matched_rows(self) -> Positions:
        """The rows of the copy that are in the study, in the study's order."""
        workspace, rows = self.workspace, self.listed_rows()
        if not 0 < len(rows) == self.state.matched_rows:
            raise NotAccepted("The server's list of matched people does not fit this table.")
        if not workspace.record.has_sent_data:
            workspace.store_matched(rows)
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
        is_masked: bool = False,
        **logged: Any,
    ) -> wire.StudyState:
        """Log and upload a file that `write` makes the same each time, and so is not kept."""
        self.check_policy()
        path = self.workspace.folder / self.key
        pinned = self.workspace.record.masked_uploads.get(self.key)
        if not (pinned and path.exists() and sha256_of(path).hex() == pinned):
            with replacing(path, private=True, kept=False) as file:
                write(file)
        commit.sha256 = sha256_of(path)
        if is_masked:
            self._pin(commit.sha256.hex())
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
        path.unlink()
        return state

    def _pin(self, digest: str) -> None:
        """One mask on two different values would show their difference."""
        pinned = self.workspace.record.masked_uploads
        if pinned.get(self.key, digest) != digest:
            raise PrivacyRefusal(
                f"The server asks again for this party's {self.upload.name}, which would now come "
                "out differently under the same masks. Submit with the options and the version of "
                f"ppdm that you had then. Failing that: {START_AGAIN}"
            )
        self.workspace.update(masked_uploads=pinned | {self.key: digest})
