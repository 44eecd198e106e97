"""The step that a party is due to take: its people, the server's request, and the gate."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from ppdm.client.governance.gate import START_AGAIN, Gate
from ppdm.client.governance.log import has_sent_data
from ppdm.client.steps.repeated_columns import check_matched
from ppdm.client.store.workspace import Workspace
from ppdm.client.submission import Approver, Submission
from ppdm.client.transport.connection import Connection
from ppdm.common.basics.documents import parse_document
from ppdm.common.basics.errors import NotAccepted, StudyFailed
from ppdm.common.basics.frozen import Frozen
from ppdm.common.data.no_record import ELSEWHERE
from ppdm.common.data.table import Positions
from ppdm.common.protocol.alignment import max_list_bytes, places_in
from ppdm.common.protocol.steps import Step
from ppdm.common.v1 import federation_pb2 as wire

Request = TypeVar("Request", bound=Frozen)


@dataclass(frozen=True)
class DueStep:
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
    def gate(self) -> Gate:
        return Gate(self.server, self.workspace, self.submission, self.state, self.step)

    def listed_rows(self) -> Positions:
        """This step's people. Those whom an optional party lacks are numbered past its copy."""
        config, order = self.workspace.record.config, self.workspace.copy.rows("token_order")
        size = max_list_bytes(config, self.party, len(order))
        listed = self.server.fetch(self.study, wire.DOWNLOAD_KIND_MATCHES, size, self.state.round)
        places = places_in(listed, config, self.party, len(order))
        is_elsewhere = (places == -1) & (self.party != config.party_of(self.party))
        past_copy = np.where(is_elsewhere, ELSEWHERE, len(order)) + np.cumsum(places < 0) - 1
        return np.where(places < 0, past_copy, order.take(places, mode="clip"))

    def matched_rows(self) -> Positions:
        """The rows of the copy that are in the study, in the study's order."""
        workspace = self.workspace
        if self.step.optional or (self.state.round and has_sent_data(workspace)):
            return workspace.copy.rows("matched")
        rows = self.listed_rows()
        if not 0 < len(rows) == self.state.matched_rows:
            raise NotAccepted("The server's list of matched people does not fit this table.")
        if not has_sent_data(workspace):
            workspace.copy.store_matched(rows)
            check_matched(workspace, self.party, is_allowed=self.submission.allow_repeat_release)
        elif not np.array_equal(rows, workspace.copy.rows("matched")):
            raise StudyFailed(f"The matched people changed after data had left. {START_AGAIN}")
        self.gate.check_policy()
        return rows

    def request(self, kind: wire.DownloadKind, document: type[Request]) -> tuple[Request, str]:
        """What the party is asked, and its digest."""
        text = self.server.fetch(self.study, kind, round=self.state.round)
        return parse_document(document, text, "The server's request"), hashlib.sha256(
            text
        ).hexdigest()
