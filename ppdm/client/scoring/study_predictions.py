"""A label holder's predictions for a study's own people: those without a label."""

from __future__ import annotations

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from ppdm.client.scoring.predictions import frame_of
from ppdm.client.scoring.scored import Scored
from ppdm.client.store.workspace import Workspace
from ppdm.client.transport.connection import Connection
from ppdm.common.basics import progress
from ppdm.common.data.frames import predictions_frame
from ppdm.common.data.table import Positions
from ppdm.common.model.predictions import class_weights_of, read_predictions
from ppdm.common.model.results import Results
from ppdm.common.v1 import federation_pb2 as wire


def study_predictions(
    connection: Connection, state: wire.StudyState, results: Results
) -> pd.DataFrame | None:
    """People whom some party lacks are listed too, with no prediction."""
    workspace = Workspace(connection.home.path, state.uid)
    wanted, matched = _people_to_predict(workspace), workspace.rows("matched")
    predicted = matched[np.isin(matched, wanted)]
    has_released_rows = bool(len(predicted))  # In a joint study, none of them left.
    if results.is_scored and len(wanted):
        predicted = workspace.rows("scored")
    if not len(predicted):
        return None
    if state.purged:
        progress.warn("The operator has purged this study's predictions.")
        return None
    by_model = {}
    if has_released_rows:
        by_model = _from_released_rows(connection, workspace, results, len(predicted))
    if results.is_scored:
        scored = Scored.load(workspace)
        from_true_values, elsewhere = scored.fetch(connection, workspace, len(predicted))
        by_model |= from_true_values
        for remark in (*scored.unseen_remarks(), *elsewhere):
            progress.warn(f"Among those without a label: {remark}")
    return frame_of(workspace, by_model, predicted, wanted)


def _from_released_rows(
    connection: Connection, workspace: Workspace, results: Results, people: int
) -> dict[str, pd.DataFrame]:
    report, name = results.report, workspace.record.config.name
    with tempfile.TemporaryDirectory(dir=workspace.folder) as folder:
        download = Path(folder) / "predictions"
        most = (people + 1000) * len(report.models) * len(report.classes) * 16 + 2**20
        with download.open("wb") as file:
            connection.download(name, wire.DOWNLOAD_KIND_PREDICTIONS, file, most)
        by_model = read_predictions(download, report, people)
    weights = class_weights_of(report, results.trees.values())
    return {
        model: predictions_frame(model, report.classes, shares, weights)
        for model, shares in by_model.items()
    }


def _people_to_predict(workspace: Workspace) -> Positions:
    """Rows of the party's copy. There are none for a party that does not hold the label."""
    record = workspace.record
    return np.arange(record.table.rows) if record.predicts_everyone else workspace.unlabelled()
