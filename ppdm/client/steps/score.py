"""Score a batch's matched people, once the party has seen how many they are and has agreed."""

from __future__ import annotations

from typing import cast

from ppdm.client.scoring.scoring_upload import send_parts
from ppdm.client.scoring.trained import TrainedStudy
from ppdm.client.steps.turn import Turn
from ppdm.client.submission import ScoringApprover, ScoringRequest
from ppdm.common.basics.errors import StudyFailed
from ppdm.common.protocol.scoring import ScoringPlan
from ppdm.common.v1 import federation_pb2 as wire


def take(turn: Turn) -> wire.StudyState:
    workspace, record = turn.workspace, turn.workspace.record
    trained = TrainedStudy.find(workspace.home, record.model_from_uid, record.config)
    assert trained is not None
    if not workspace.has_table:  # The aggregator went back to a backup.
        raise StudyFailed("This batch has been scored once already. Score it under a new name.")
    rows = turn.matched_rows()

    def approve(plan: ScoringPlan, columns: list[str]) -> None:
        request = ScoringRequest.of(record.config, plan, columns, record.table.rows, len(rows))
        cast(ScoringApprover, turn.approver).approve_scoring(request)

    return send_parts(turn, trained, rows, workspace.dataset(rows).features, approve)
