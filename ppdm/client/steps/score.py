"""Send the party's masked part of each matched person's prediction. No row leaves."""

from __future__ import annotations

from typing import BinaryIO, cast

from ppdm.client.enforcement import count_if_scoring
from ppdm.client.model_from import EarlierStudy
from ppdm.client.own_models import check_plan, count_unseen, for_true_values, needed_columns
from ppdm.client.prediction_parts import MaskedScoring
from ppdm.client.scored import Scored
from ppdm.client.submission import ScoringApprover, ScoringRequest
from ppdm.client.turn import Turn
from ppdm.common.basics import progress
from ppdm.common.basics.errors import PrivacyRefusal, StudyFailed
from ppdm.common.protocol.scoring import ScoringPlan
from ppdm.common.v1 import federation_pb2 as wire


def take(turn: Turn) -> wire.StudyState:
    workspace, party, config = turn.workspace, turn.party, turn.workspace.record.config
    earlier = EarlierStudy.find(workspace.home, workspace.record.model_from_uid, config)
    assert earlier is not None
    if not workspace.has_table:  # The aggregator went back to a backup.
        raise StudyFailed("This batch has been scored once already. Score it under a new name.")
    rows, mask = turn.matched_rows(), earlier.sent.mask
    plan, digest = turn.request(wire.DOWNLOAD_KIND_SCORING_PLAN, ScoringPlan)
    check_plan(plan, party, earlier.workspace)
    columns, copy = needed_columns(plan, party, mask), workspace.dataset(rows).features
    if not set(columns) <= set(copy):
        raise PrivacyRefusal("The server's models are not those that this party agreed to apply.")
    true = copy.select(columns)
    if turn.key not in workspace.record.requests:
        request = ScoringRequest.of(config, plan, columns, workspace.record.table.rows, len(rows))
        cast(ScoringApprover, turn.approver).approve_scoring(request)
        count_if_scoring(workspace, turn.submission, rows)
        unseen = count_unseen(true, earlier.categories(columns))
        # Like every count that another party sees, it must not rest on a few people.
        told = unseen if unseen >= config.leaf_size(0) else 0
        Scored(plan=plan, unseen=unseen, unseen_told=told).save(workspace)
        turn.accept(digest)

    progress.step("Scoring")
    own, real, masked = for_true_values(plan, party, mask, true)
    scoring = MaskedScoring(workspace.record.key, own, len(rows))

    def write(file: BinaryIO) -> None:
        told = Scored.load(workspace).unseen_told
        for words in scoring.parts(party, config.parties, real, masked, told):
            file.write(words.tobytes())

    return turn.send(
        write,
        wire.Commit(rows=len(rows)),
        is_masked=True,
        sent="parts of predictions",
        columns=tuple(columns),
        purpose=config.purpose,
        predictions_for=plan.label_holders,
    )
