"""Agree to a scoring once, and send the party's masked part of each prediction. No row leaves."""

from __future__ import annotations

from collections.abc import Callable
from typing import BinaryIO

from ppdm.client.governance.enforcement import policy_for
from ppdm.client.governance.exclusion import count_scoring
from ppdm.client.scoring.model_from import EarlierStudy
from ppdm.client.scoring.own_models import check_plan, count_unseen, for_true_values, needed_columns
from ppdm.client.scoring.prediction_parts import MaskedScoring
from ppdm.client.scoring.scored import Scored
from ppdm.client.steps.context import Turn
from ppdm.common.basics import progress
from ppdm.common.basics.errors import PrivacyRefusal
from ppdm.common.basics.names import quoted
from ppdm.common.data.table import Positions, Table
from ppdm.common.protocol.scoring import ScoringPlan
from ppdm.common.v1 import federation_pb2 as wire


def send_parts(
    turn: Turn,
    trained: EarlierStudy,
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
    if turn.key not in workspace.record.requests:
        policy = policy_for(workspace.home, turn.submission)
        marked = {*trained.sent.sensitive, *policy.marked(columns)}
        if set(plan.label_holders) - {party} and (told_of := [c for c in columns if c in marked]):
            turn.approver.warn(
                f"The models read true values of the sensitive {quoted(told_of)}. A prediction "
                "can give those away to the label's holder, and no limit on disclosure covers that."
            )
        approve(plan, columns)
        policy = policy_for(workspace.home, turn.submission)  # As it is after the wait for that.
        count_scoring(policy, workspace.home, workspace.uid, workspace.ids(rows))
        unseen = count_unseen(true, trained.categories(columns))
        # Like every count that another party sees, it must not rest on a few people.
        told = unseen if unseen >= config.leaf_size(0) else 0
        Scored(plan=plan, unseen=unseen, unseen_told=told).save(workspace)
        turn.accept(digest)

    def write(file: BinaryIO) -> None:
        progress.step("Scoring")
        own, real, masked = for_true_values(plan, party, trained.sent.disguise, true)
        scoring = MaskedScoring(workspace.record.key, own, len(rows))
        unseen = Scored.load(workspace).unseen_told
        for words in scoring.parts(party, config.parties, real, masked, unseen):
            file.write(words.tobytes())

    return turn.send(
        write,
        wire.Commit(rows=len(rows)),
        is_masked=True,
        sent="parts of predictions",
        columns=tuple(columns),
        purpose=config.purpose,
        goes_to=plan.label_holders,
    )
