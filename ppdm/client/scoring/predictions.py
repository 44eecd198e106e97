"""What a party keeps of a scoring, and the predictions that a label holder reads from it."""

from __future__ import annotations

import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from ppdm.client.results.expected_values import with_expected_values
from ppdm.client.scoring.parts import MaskedScoring, Sums
from ppdm.client.scoring.trained import TrainedStudy
from ppdm.client.store.workspace import Workspace
from ppdm.client.transport.connection import Connection
from ppdm.common.basics import progress
from ppdm.common.basics.documents import load_document
from ppdm.common.basics.files import replacing, write_atomically
from ppdm.common.basics.frozen import Frozen
from ppdm.common.basics.text import counted
from ppdm.common.data.frames import predictions_frame, write_csv
from ppdm.common.data.table import Floats, Positions
from ppdm.common.model.predictions import class_weights_of, read_predictions
from ppdm.common.model.results import Results
from ppdm.common.model.study_config import SCORECARD
from ppdm.common.protocol.scoring import ScoringPlan
from ppdm.common.v1 import federation_pb2 as wire

COMBINED = "combined"
_FILE = "scoring.json"


class Scored(Frozen):
    format: Literal[1] = 1
    plan: ScoringPlan
    unseen: int
    """The people who have, in this party's columns, a category that nobody in the study had."""
    unseen_told: int
    """What the party adds to the count that the label's holders get."""
    is_delivered: bool = False

    @classmethod
    def load(cls, workspace: Workspace) -> Scored | None:
        return load_document(cls, path) if (path := workspace.folder / _FILE).exists() else None

    def save(self, workspace: Workspace) -> None:
        write_atomically(workspace.folder / _FILE, self.model_dump_json().encode(), private=True)

    def unseen_remarks(self, of_all: int | None = None) -> list[str]:
        others = 0 if of_all is None else of_all - self.unseen_told
        own, theirs = (counted(each, "person", "people") for each in (self.unseen, others))
        return [f"{own} met an unseen category in your columns."] * bool(self.unseen) + [
            f"Other parties count {theirs} with an unseen category."
        ] * bool(others)

    def fetch(
        self,
        connection: Connection,
        workspace: Workspace,
        rows: Positions,
        wanted: Positions,
        otherwise: Mapping[str, pd.DataFrame] | None = None,
    ) -> tuple[pd.DataFrame, list[str]]:
        """For a label holder: predictions.csv, and remarks. The copy's `rows` were scored."""
        plan, record = self.plan, workspace.record
        kind, size = wire.DOWNLOAD_KIND_MASKED_PREDICTIONS, plan.result_size(len(rows))
        result = connection.fetch(record.config.name, kind, size)
        sums = MaskedScoring(record.key, plan, len(rows)).read(result)
        by_model, points = dict(otherwise or {}), dict[str, Floats]()
        for name, shares in sums.shares.items():
            by_model[name] = predictions_frame(name, plan.classes, shares, plan.class_weights)
        if card := plan.scorecard:
            trained = TrainedStudy.behind(workspace, connection.home.party)
            risks, points = _from_points(trained, plan, workspace, rows, sums)
            for name, shares in risks.items():
                by_model[name] = predictions_frame(name, card.classes, shares)
        order = [*record.config.classifiers, COMBINED]
        by_model = {name: by_model[name] for name in order if name in by_model}
        frame = _frame(workspace, by_model, rows, wanted, points)
        return frame, self.unseen_remarks(sums.unseen)


def study_predictions(
    connection: Connection, state: wire.StudyState, results: Results
) -> pd.DataFrame | None:
    """For a study's own people without a label. Those whom some party lacks are left empty."""
    workspace = Workspace(connection.home.path, state.uid)
    record, matched = workspace.record, workspace.copy.rows("matched")
    wanted = (
        np.arange(record.table.rows) if record.predicts_everyone else workspace.copy.unlabelled()
    )
    released = matched[np.isin(matched, wanted)] if record.release else matched[:0]
    scored = Scored.load(workspace) if results.is_scored and len(wanted) else None
    if not scored and not len(released):
        return None
    if state.purged:
        progress.warn("The operator has purged this study's predictions.")
        return None
    noisy = _from_released_rows(connection, workspace, results, len(released))
    if not scored:
        return _frame(workspace, noisy, released, wanted, {})
    frame, remarks = scored.fetch(
        connection, workspace, workspace.copy.rows("scored"), wanted, noisy
    )
    for remark in remarks:
        progress.warn(f"Among those without a label: {remark}")
    return frame


def write_predictions_file(frame: pd.DataFrame, path: Path) -> None:
    with replacing(path, private=True) as file:  # It holds IDs.
        write_csv(frame, file)


def _from_points(
    trained: TrainedStudy, plan: ScoringPlan, copy: Workspace, rows: Positions, sums: Sums
) -> tuple[dict[str, Floats], dict[str, Floats]]:
    """The risks by model, and the columns that say where each person's points come from."""
    card, combined = plan.scorecard, trained.combined(plan)
    assert card is not None
    private = [each.column for each in combined.boosted.inputs] if combined else []
    names = [n for n in {*trained.columns(plan), *private} if n in copy.record.table.all_columns]
    true = trained.values(plan, copy, rows, names)
    codes_of = trained.codes_of(true)
    others = sums.points - card.points(codes_of, len(rows), trained.party)
    risks, points = {SCORECARD: card.probabilities_of(sums.points)}, {}
    if combined and set(private) <= set(names):
        risks[COMBINED] = combined.probabilities(true, others)
    for place, each in enumerate(card.cards):
        title = f"points for {each.outcome}" if len(card.cards) > 1 else "points"
        for term in each.terms:
            if (bands := term.columns[0]).party == trained.party:
                points[f"{title}: {bands.column}"] = np.take(term.points, codes_of(bands))
        points |= {f"{title} (other parties)": others[:, place], title: sums.points[:, place]}
    return (
        {name: np.where(sums.is_empty[:, None], np.nan, each) for name, each in risks.items()},
        {name: np.where(sums.is_empty, np.nan, each) for name, each in points.items()},
    )


def _from_released_rows(
    connection: Connection, workspace: Workspace, results: Results, people: int
) -> dict[str, pd.DataFrame]:
    """Only a plain study releases people without a label."""
    if not people:
        return {}
    report, name = results.report, workspace.record.config.name
    of_rows = {model: each for model, each in report.models.items() if model != SCORECARD}
    with tempfile.TemporaryDirectory(dir=workspace.folder) as folder:
        download = Path(folder) / "predictions"
        most = (people + 1000) * len(of_rows) * len(report.classes) * 16 + 2**20
        with download.open("wb") as file:
            connection.download(name, wire.DOWNLOAD_KIND_PREDICTIONS, file, most)
        by_model = read_predictions(download, report.replace(models=of_rows), people)
    weights = class_weights_of(report, results.trees.values())
    return {
        model: predictions_frame(model, report.classes, shares, weights)
        for model, shares in by_model.items()
    }


def _frame(
    workspace: Workspace,
    by_model: Mapping[str, pd.DataFrame],
    rows: Positions,
    wanted: Positions,
    points: Mapping[str, Floats],
) -> pd.DataFrame:
    """`by_model` and `points` are about the copy's `rows`. Other `wanted` ones are left empty."""
    wanted, parts = (
        wanted[workspace.copy.is_present(wanted)],
        with_expected_values(workspace, by_model),
    )
    frame = pd.concat([*parts.values(), pd.DataFrame(points, dtype="Int32")], axis=1)
    frame = frame.set_axis(rows).reindex(wanted).reset_index(drop=True)
    ids = workspace.copy.ids(wanted).to_pandas()
    frame.insert(0, workspace.record.table.id_name, ids, allow_duplicates=True)
    return frame
