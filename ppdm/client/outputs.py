"""Fetch a finished study, put the party's own columns back in real units, and write its folder."""

from __future__ import annotations

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from ppdm.client.alone import scores_alone
from ppdm.client.connection import Connection, config_of
from ppdm.client.unmatched import outcome_rates
from ppdm.client.workspace import Workspace
from ppdm.common.basics import progress
from ppdm.common.basics.errors import StillWaiting, StudyFailed
from ppdm.common.basics.files import replacing
from ppdm.common.data.cells import moments_of
from ppdm.common.data.frames import predictions_frame, write_csv
from ppdm.common.data.mask import Mask
from ppdm.common.data.table import Categories, Column, Positions
from ppdm.common.model.metrics import Report
from ppdm.common.model.predictions import read_predictions
from ppdm.common.model.release import Release
from ppdm.common.model.results import Results
from ppdm.common.model.tree import Tree
from ppdm.common.model.units import in_real_units, without_units
from ppdm.common.protocol.release_file import ReleaseFile
from ppdm.common.protocol.status import StudyStatus
from ppdm.common.v1 import federation_pb2 as wire
from ppdm.report.folder import write_results
from ppdm.report.preview import Preview, preview_of
from ppdm.report.unmatched import bias_warning


def write_outputs(connection: Connection, state: wire.StudyState, out: Path) -> Results:
    status, home = StudyStatus.of(state), connection.home
    if status.phase in ("failed", "cancelled"):
        raise StudyFailed(status.summary)
    if status.phase != "done":
        raise StillWaiting(f"The report is not ready. {status.summary}")
    progress.step("Writing the report")
    document = connection.fetch(status.study, wire.DOWNLOAD_KIND_FINDINGS)
    results = Results.from_json(document, "The server's report")

    workspace = Workspace(home.path, state.uid)
    workspace.check()
    sent = workspace.sent(next(p.release_sha256 for p in state.parties if p.name == home.party))
    if sent is None:
        progress.warn(f"{home.path} lacks this study's mask, so your own columns show as hidden.")
    trees = {
        name: _own_view(tree, home.party, sent.mask if sent else None)
        for name, tree in results.trees.items()
    }
    results = _with_own_findings(results.replace(trees=trees), workspace if sent else None)
    out.mkdir(parents=True, exist_ok=True)
    if sent:
        write_released(workspace, out)
        _write_predictions(connection, state, workspace, results.report, out / "predictions.csv")
    write_results(out, results, reader=home.party, own=_own_preview(workspace) if sent else None)
    return results


def _with_own_findings(results: Results, workspace: Workspace | None) -> Results:
    """What only a label holder can work out. A server's word for it is never taken."""
    report, alone, rates = results.report, None, None
    if workspace is not None and (label := workspace.label()) is not None:
        alone = scores_alone(workspace, report)
        rates = outcome_rates(label, workspace.rows("matched"))
    warnings = (bias_warning(rates),) if rates and rates.differ else ()
    report = report.replace(alone=alone, warnings=warnings + report.warnings)
    return results.replace(report=report, outcome_rates=rates)


def _own_preview(workspace: Workspace) -> Preview:
    sent, options = workspace.record.release, workspace.record.options
    assert sent is not None
    table = ReleaseFile(workspace.release_file).features()
    release = Release(table, sent.mask, sent.metrics, sent.column_risks)
    dataset = workspace.released_original(workspace.rows("matched"))
    return preview_of(dataset, release, max_hiding_failure=options.max_hiding_failure)


def write_released(workspace: Workspace, out: Path) -> None:
    """Exactly the cells that left, beside the party's own IDs."""
    cells, ids = ReleaseFile(workspace.release_file).cells, workspace.ids(workspace.rows("matched"))
    text = [name for name, column in cells.columns.items() if column.kind == "category"]
    types = {name: pa.large_string() if name in text else pa.float64() for name in cells.columns}
    sent = workspace.record.release
    assert sent is not None
    dates = {
        name for name in types if sent.kinds.get(name) == "date" and name not in sent.mask.numbers
    }
    types |= dict.fromkeys(dates, pa.timestamp("us"))
    schema, start = pa.schema({workspace.record.table.id_name: ids.type, **types}), 0
    with (
        replacing(out / "released.parquet", private=True) as file,
        # Noisy numbers never repeat, so a dictionary or compression would only cost time.
        pq.ParquetWriter(file, schema, use_dictionary=text, compression="none") as writer,
    ):
        for part in cells.parts():
            columns = [_arrow(column, as_date=name in dates) for name, column in part.items()]
            columns.insert(0, ids.slice(start, part.rows))
            writer.write_batch(pa.record_batch(columns, schema=schema))
            start += part.rows


def _arrow(column: Column, *, as_date: bool) -> pa.Array:
    if isinstance(column, Categories):
        return pa.array(column.names, pa.large_string()).take(
            pa.array(column.codes, mask=column.missing)
        )
    return pa.array(moments_of(column.values) if as_date else column.values, from_pandas=True)


def _own_view(tree: Tree, party: str, mask: Mask | None) -> Tree:
    if mask is None:
        return without_units(tree, party)
    return in_real_units(tree, party, mask, mask.rotation.columns if mask.rotation else ())


def _write_predictions(
    connection: Connection, state: wire.StudyState, workspace: Workspace, report: Report, path: Path
) -> None:
    wanted = _people_to_predict(workspace)
    matched = workspace.rows("matched")
    predicted = matched[np.isin(matched, wanted)]
    if not len(predicted):
        path.unlink(missing_ok=True)  # An earlier study's would pass for this one's.
        return
    if state.purged:
        progress.warn("The operator has purged this study's predictions.")
        return
    with tempfile.TemporaryDirectory(dir=workspace.folder) as folder:
        download = Path(folder) / "predictions"
        most = (len(predicted) + 1000) * len(report.models) * len(report.classes) * 16 + 2**20
        with download.open("wb") as file:
            connection.download(config_of(state).name, wire.DOWNLOAD_KIND_PREDICTIONS, file, most)
        by_model = read_predictions(download, report, len(predicted))

    frames = [predictions_frame(name, report.classes, shares) for name, shares in by_model.items()]
    # People whom some party lacks are listed too, with no prediction.
    frame = pd.concat(frames, axis=1).set_axis(predicted).reindex(wanted).reset_index(drop=True)
    frame.insert(
        0, workspace.record.table.id_name, workspace.ids(wanted).to_pandas(), allow_duplicates=True
    )
    path.unlink(missing_ok=True)
    path.touch(mode=0o600)  # It holds IDs.
    write_csv(frame, path)


def _people_to_predict(workspace: Workspace) -> Positions:
    """Rows of the party's copy. There are none for a party that does not hold the label."""
    everyone = np.arange(workspace.record.table.rows)
    if workspace.record.predicts_everyone:
        return everyone
    label = workspace.label()
    return everyone[:0] if label is None else everyone[label.missing]
