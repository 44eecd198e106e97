"""Agree to a scoring once, and send the party's masked part of each prediction. No row leaves."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray

from ppdm.client.governance.enforcement import policy_for
from ppdm.client.governance.gate import PredictionParts
from ppdm.client.scoring.own_models import check_plan, count_unseen, for_true_values, needed_columns
from ppdm.client.scoring.prediction_parts import MaskedScoring
from ppdm.client.scoring.scored import Scored
from ppdm.client.scoring.trained import TrainedStudy
from ppdm.client.steps.turn import Turn
from ppdm.common.basics import progress
from ppdm.common.basics.errors import PrivacyRefusal
from ppdm.common.basics.names import quoted
from ppdm.common.data.table import Positions, Table
from ppdm.common.protocol.scoring import ScoringPlan
from ppdm.common.v1 import federation_pb2 as wire


def send_parts(
    turn: Turn,
    trained: TrainedStudy,
    rows: Positions,
    values: Table,
    approve: Callable[[ScoringPlan, list[str]], None],
) -> wire.StudyState:
    """`values` are the true ones of the copy's `rows`. `approve` gets the plan and the columns."""
    workspace, party, config = turn.workspace, turn.party, turn.workspace.record.config
    plan, digest = turn.request(wire.DOWNLOAD_KIND_SCORING_PLAN, ScoringPlan)
    check_plan(plan, party, trained.workspace)
    columns = needed_columns(plan, party, trained.sent.disguise)
    if not set(columns) <= set(values):
        raise PrivacyRefusal("The server's models are not those that this party agreed to apply.")
    true = values.select(columns)
    if not Scored.is_stored(workspace):
        policy = policy_for(workspace.home, turn.submission)
        marked = {*trained.sent.sensitive, *policy.marked(columns)}
        if set(plan.label_holders) - {party} and (told_of := [c for c in columns if c in marked]):
            turn.approver.warn(
                f"The models read true values of the sensitive {quoted(told_of)}. A prediction "
                "can give those away to the label's holder, and no limit on disclosure covers that."
            )
        approve(plan, columns)
        unseen = count_unseen(true, trained.categories(columns))
        # Like every count that another party sees, it must not rest on a few people.
        told = unseen if unseen >= config.leaf_size(0) else 0
        Scored(plan=plan, unseen=unseen, unseen_told=told).save(workspace)
    elif Scored.load(workspace).plan != plan:
        raise PrivacyRefusal("The server's models are not those that this party agreed to apply.")

    def blocks() -> Iterator[NDArray[np.uint64]]:
        progress.step("Scoring")
        own, real, disguised = for_true_values(plan, party, trained.sent.disguise, true)
        scoring, unseen = (
            MaskedScoring(workspace.record.key, own, len(rows)),
            Scored.load(workspace).unseen_told,
        )
        return scoring.parts(party, config.seats, real, disguised, unseen)

    return turn.gate.send(
        PredictionParts(rows, columns, plan.label_holders, digest, plan.shape(), blocks)
    )
