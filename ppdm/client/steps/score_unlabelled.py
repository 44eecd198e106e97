"""Score the study's own people without a label. The party agreed to that with the study's terms."""

from __future__ import annotations

import numpy as np

from ppdm.client.governance.enforcement import policy_for
from ppdm.client.governance.exclusion import excluded
from ppdm.client.scoring.scored import Scored
from ppdm.client.scoring.scoring_upload import send_parts
from ppdm.client.scoring.trained import TrainedStudy
from ppdm.client.steps.turn import Turn
from ppdm.common.basics import progress
from ppdm.common.basics.errors import PrivacyRefusal
from ppdm.common.basics.text import counted
from ppdm.common.data.table import Positions
from ppdm.common.protocol.scoring import ScoringPlan
from ppdm.common.v1 import federation_pb2 as wire


def take(turn: Turn) -> wire.StudyState:
    workspace, sent = turn.workspace, turn.workspace.record.release
    assert sent is not None
    try:
        rows = _unlabelled_rows(turn)

        def announce(plan: ScoringPlan, columns: list[str]) -> None:
            people = counted(len(rows), "person", "people")
            progress.note(f"Scoring {people} without a label, for {', '.join(plan.label_holders)}.")

        values = workspace.released_original(rows).features
        return send_parts(turn, TrainedStudy(workspace, sent), rows, values, announce)
    except PrivacyRefusal as refusal:  # The study itself need not suffer for it.
        progress.warn(f"{refusal} This party declines to score the people without a label.")
        return turn.server.decline_audit(turn.study)


def _unlabelled_rows(turn: Turn) -> Positions:
    workspace, rows = turn.workspace, turn.listed_rows()
    is_holder = workspace.record.table.label_name is not None
    if not len(rows) or (is_holder and not np.isin(rows, workspace.unlabelled()).all()):
        raise PrivacyRefusal("The server's list of people without a label does not fit this table.")
    if not Scored.is_stored(workspace):
        workspace.store_rows("scored", rows)
    elif not np.array_equal(rows, workspace.rows("scored")):
        raise PrivacyRefusal("The people without a label changed after they had been scored.")
    # A joint study's checks before each step cover only the people who are released.
    policy = policy_for(workspace.home, turn.submission)
    id_matching = workspace.record.config.id_matching
    if (
        workspace.is_erased(rows).any()
        or excluded(policy, workspace.home, workspace.ids(rows).drop_null(), id_matching).any()
    ):
        raise PrivacyRefusal("Since this study began, some of its people opted out or were erased.")
    return rows
