"""What a party gets from a finished batch: a summary and, if it holds the label, predictions."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from ppdm.client.governance.housekeeping import settle
from ppdm.client.governance.output_folders import remember_folder
from ppdm.client.governance.retention import apply_retention, delete_table, policy_or_none
from ppdm.client.scoring.predictions import frame_of, write_predictions_file
from ppdm.client.scoring.scored import Scored
from ppdm.client.store.workspace import Workspace
from ppdm.client.transport.connection import Connection
from ppdm.common.basics.errors import InputError
from ppdm.common.basics.text import counted
from ppdm.common.v1 import federation_pb2 as wire
from ppdm.report.formatting import listed


@dataclass(frozen=True, eq=False)
class BatchResult:
    predictions: pd.DataFrame | None
    remarks: list[str]
    """What calls for attention."""
    lines: list[str]
    """The whole summary."""


def result_of(
    connection: Connection,
    state: wire.StudyState,
    out: Path | None = None,
    *,
    keeps_copy: bool = True,
) -> BatchResult:
    """For a batch that is done. With `out`, a label holder's predictions.csv is written."""
    workspace = Workspace(connection.home.path, state.uid)
    with workspace.locked():  # Or an erasure could miss what is being written.
        result = _result(connection, settle(connection, workspace, state), workspace, out)
        # Else a service would keep its whole table again for each person scored.
        if not (keeps_copy and workspace.record.predicts_everyone):
            delete_table(workspace)
        apply_retention(workspace, policy_or_none(workspace.home))
    return result


def _result(
    connection: Connection, state: wire.StudyState, workspace: Workspace, out: Path | None
) -> BatchResult:
    record, scored, matched = workspace.record, Scored.load(workspace), workspace.rows("matched")
    plan, unmatched = scored.plan, record.table.rows - int(workspace.has_record(matched).sum())
    opening = f"Scored {_people(len(matched))} with {listed(list(plan.models))}."
    remarks = [f"{name} cannot be applied: {reason}." for name, reason in plan.left_out.items()]
    remarks += scored.unseen_remarks()
    if unmatched:
        remarks.append(f"{_people(unmatched)} in your table did not match.")
    if not record.predicts_everyone:
        closing = f"The predictions go to {listed(list(plan.label_holders))} alone."
        return BatchResult(None, remarks, [opening, *remarks, closing])
    if state.purged or not workspace.has_ids:
        gone = "purged by the operator" if state.purged else "deleted here with its IDs"
        raise InputError(f"This batch's predictions were {gone}. Score under a new --batch.")
    by_model, elsewhere = scored.fetch(connection, workspace, len(matched))
    remarks += elsewhere
    predictions = frame_of(workspace, by_model, matched, np.arange(record.table.rows))
    lines = [opening, *remarks]
    if out is not None:
        out.mkdir(parents=True, exist_ok=True)
        remember_folder(workspace, out)
        write_predictions_file(predictions, out / "predictions.csv")
        lines.append(f"The predictions are in {out / 'predictions.csv'}.")
    scored.replace(is_delivered=True).save(workspace)
    return BatchResult(predictions, remarks, lines)


def _people(count: int) -> str:
    return counted(count, "person", "people")
