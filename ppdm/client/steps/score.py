"""Send the party's masked part of each prediction: for a batch, or for people without a label."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ppdm.client.governance.enforcement import policy_for
from ppdm.client.governance.exclusion import excluded
from ppdm.client.governance.gate import PredictionParts
from ppdm.client.scoring.parts import MaskedScoring
from ppdm.client.scoring.predictions import Scored
from ppdm.client.scoring.trained import TrainedStudy
from ppdm.client.steps.due_step import DueStep
from ppdm.common.basics import progress
from ppdm.common.basics.errors import PrivacyRefusal, StudyFailed
from ppdm.common.basics.text import counted
from ppdm.common.data.no_record import ELSEWHERE
from ppdm.common.data.table import Positions
from ppdm.common.protocol.scoring import ScoringPlan, Words
from ppdm.common.v1 import federation_pb2 as wire


def take(due: DueStep) -> wire.StudyState:
    if due.workspace.record.config.batch:
        if not due.workspace.copy.is_whole:  # The aggregator went back to a backup.
            raise StudyFailed("This batch has been scored once already. Score it under a new name.")
        return _send_parts(due, due.matched_rows())
    try:  # The party agreed to this with the study's terms.
        return _send_parts(due, _unlabelled_rows(due))
    except PrivacyRefusal as refusal:  # The study itself need not suffer for it.
        progress.warn(f"{refusal} This party declines to score the people without a label.")
        return due.server.decline_audit(due.study)


def _send_parts(due: DueStep, rows: Positions) -> wire.StudyState:
    workspace, record, seat = due.workspace, due.workspace.record, due.party
    trained, scored = TrainedStudy.behind(workspace, seat), Scored.load(workspace)
    plan, digest = due.request(wire.DOWNLOAD_KIND_SCORING_PLAN, ScoringPlan)
    trained.check(plan)
    columns = trained.columns(plan)
    if not set(columns) <= set(record.table.all_columns) or (scored and scored.plan != plan):
        raise PrivacyRefusal("The server's models are not those that this party agreed to apply.")
    true = trained.values(plan, workspace, rows, columns)
    is_own = rows < ELSEWHERE
    if scored is None:
        people = counted(len(rows), "person", "people")
        whom = "" if record.config.batch else " without a label"
        progress.note(f"{people}{whom} to score, for {', '.join(plan.label_holders)}.")
        unseen = trained.count_unseen(
            plan, true.take(np.flatnonzero(workspace.copy.has_record(rows)))
        )
        # Like every count that another party sees, it must not rest on a few people.
        told = unseen if unseen >= record.config.leaf_size(0) else 0
        (scored := Scored(plan=plan, unseen=unseen, unseen_told=told)).save(workspace)

    def blocks() -> Iterator[Words]:
        progress.step("Scoring")
        own, real, disguised = trained.for_true_values(plan, true)
        points = np.zeros((len(rows), 0), np.int32)
        if plan.scorecard:
            points = plan.scorecard.points(trained.codes_of(true), len(rows), trained.party)
        scoring, is_first = (
            MaskedScoring(record.key, own, len(rows)),
            seat == record.config.seats[0],
        )
        return scoring.parts(
            seat, real, disguised, points * is_own[:, None], scored.unseen_told, hides=is_first
        )

    return due.gate.send(
        PredictionParts(rows, columns, plan.label_holders, digest, plan.shape(), blocks)
    )


def _unlabelled_rows(due: DueStep) -> Positions:
    workspace, record, rows = due.workspace, due.workspace.record, due.listed_rows()
    if record.options.no_audit:
        raise PrivacyRefusal("--no-audit is given.")
    # In a private study, only the first holder's label counts.
    is_holder = record.table.label_name is not None and record.release is not None
    if not len(rows) or (is_holder and not np.isin(rows, workspace.copy.unlabelled()).all()):
        raise PrivacyRefusal("The server's list of people without a label does not fit this table.")
    if not Scored.load(workspace):
        workspace.copy.store_rows("scored", rows)
    elif not np.array_equal(rows, workspace.copy.rows("scored")):
        raise PrivacyRefusal("The people without a label changed after they had been scored.")
    # The checks before each step cover only the people who are counted or released.
    policy, ids = policy_for(workspace.home, due.submission), workspace.copy.ids(rows).drop_null()
    if (
        workspace.copy.is_erased(rows).any()
        or excluded(policy, workspace.home, ids, record.config.id_matching).any()
    ):
        raise PrivacyRefusal("Since this study began, some of its people opted out or were erased.")
    return rows
