"""Fetch a finished study, put the party's own columns back in real units, and write its folder."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from ppdm.client.governance.housekeeping import settle
from ppdm.client.governance.output_folders import check_folder, remember_folder
from ppdm.client.governance.record_page import file_record
from ppdm.client.governance.retention import apply_retention, policy_or_none
from ppdm.client.results.own_metrics import with_own_metrics
from ppdm.client.scoring.predictions import study_predictions, write_predictions_file
from ppdm.client.store.workspace import Workspace
from ppdm.client.transport.connection import Connection, config_of
from ppdm.common.basics import progress
from ppdm.common.basics.errors import InputError, StillWaiting, StudyFailed
from ppdm.common.basics.files import replacing
from ppdm.common.data.cells import moments_of
from ppdm.common.data.disguise import Disguise
from ppdm.common.data.table import Categories, Column
from ppdm.common.model.release import Release
from ppdm.common.model.results import Results
from ppdm.common.model.tree import Tree
from ppdm.common.model.units import in_real_units, without_units
from ppdm.common.protocol.release_file import ReleaseFile
from ppdm.common.protocol.status import StudyStatus
from ppdm.common.protocol.steps import ENDED, phase_of
from ppdm.common.v1 import federation_pb2 as wire
from ppdm.report.folder import write_results
from ppdm.report.preview import Preview, preview_of

_PARTS, _LEAST_PART = 8, 2**16  # Each part reads the whole release, and is held in memory.


def write_outputs(connection: Connection, state: wire.StudyState, out: Path) -> Results:
    return fetch_outputs(connection, state, out)[0]


def fetch_outputs(
    connection: Connection, state: wire.StudyState, out: Path | None
) -> tuple[Results, pd.DataFrame | None]:
    """The results and any predictions. With `out`, they are written there too."""
    if config_of(state).batch:
        raise InputError("A batch has no report. Run its `ppdm-client score` command again.")
    workspace = Workspace(connection.home.path, state.uid)
    if not workspace.exists or phase_of(state) not in ENDED:
        return _outputs(connection, state, workspace, out)
    with workspace.locked():  # Or an erasure could miss what is being written.
        return _outputs(connection, settle(connection, workspace, state), workspace, out)


def _outputs(
    connection: Connection, state: wire.StudyState, workspace: Workspace, out: Path | None
) -> tuple[Results, pd.DataFrame | None]:
    status, home = StudyStatus.of(state), connection.home
    if status.phase in ("failed", "cancelled"):
        if out:
            file_record(home, state, None, out)
        raise StudyFailed(status.summary)
    if status.phase != "done":
        raise StillWaiting(f"The report is not ready. {status.summary}")
    progress.step("Writing the report")
    document = connection.fetch(status.study, wire.DOWNLOAD_KIND_FINDINGS)
    results = Results.from_json(document, "The server's report")

    workspace.check()
    sent = workspace.sent(next(p.release_sha256 for p in state.parties if p.name == home.party))
    is_counts_only = not config_of(state).row_classifiers
    if sent is None and not is_counts_only:
        progress.warn(
            f"{home.path} lacks this study's disguise, so your own columns show as hidden."
        )
    trees = {
        name: own_view(tree, home.party, sent.disguise if sent else None)
        for name, tree in results.trees.items()
    }
    linear = {
        n: m.in_real_units(home.party, sent.disguise) for n, m in results.linear.items() if sent
    }
    took_part = sent is not None or (is_counts_only and workspace.exists)
    results = with_own_metrics(
        results.replace(trees=trees, linear=linear), workspace if took_part else None, home.party
    )
    has_rows = took_part and workspace.copy.is_whole
    predictions = study_predictions(connection, state, results) if has_rows else None
    if out is None:
        return results, predictions
    if workspace.exists:
        remember_folder(workspace, out)
    else:
        check_folder(home.path, status.study, out)
    own = None
    if sent and has_rows:
        own = _own_preview(workspace)
        write_released(workspace, out)
    elif sent:
        progress.warn("The copy of the table has been deleted, so no rows are written again.")
    if predictions is not None:
        write_predictions_file(predictions, out / "predictions.csv")
    if took_part:
        apply_retention(workspace, policy_or_none(home.path))
    file_record(home, state, results.report, out)
    write_results(out, results, reader=home.party, own=own)
    return results, predictions


def _own_preview(workspace: Workspace) -> Preview | None:
    sent, options = workspace.record.release, workspace.record.options
    assert sent is not None
    matched = workspace.copy.rows("matched")
    if not len(places := np.flatnonzero(~workspace.copy.is_erased(matched))):
        return None
    table = ReleaseFile(workspace.release_file).features(places)
    release = Release(table, sent.disguise, sent.metrics, sent.column_risks)
    dataset = workspace.copy.released_original(matched[places])
    return preview_of(dataset, release, max_hiding_failure=options.max_hiding_failure)


def write_released(workspace: Workspace, out: Path) -> None:
    """Exactly the cells that left, beside the party's own IDs. A person whom it lacks has none.

    They follow the party's file. In the study's order, the IDs would name the aggregator's rows.
    """
    cells, matched = ReleaseFile(workspace.release_file).cells, workspace.copy.rows("matched")
    ids, order = workspace.copy.ids(matched), np.argsort(matched)
    order = order[~workspace.copy.is_erased(matched[order])]
    step = max(len(order) // _PARTS + 1, _LEAST_PART)
    text = [name for name, column in cells.columns.items() if column.kind == "category"]
    types = {name: pa.large_string() if name in text else pa.float64() for name in cells.columns}
    sent = workspace.record.release
    assert sent is not None
    dates = {
        name
        for name in types
        if sent.kinds.get(name) == "date" and name not in sent.disguise.numbers
    }
    types |= dict.fromkeys(dates, pa.timestamp("us"))
    schema = pa.schema({workspace.record.table.id_name: ids.type, **types})
    with (
        replacing(out / "released.parquet", private=True) as file,
        # On noisy numbers in a random order, compression and statistics would only cost time.
        pq.ParquetWriter(
            file, schema, use_dictionary=text, compression="none", write_statistics=False
        ) as writer,
    ):
        for start in range(0, len(order), step):
            places = order[start : start + step]
            part = cells.read(places)
            columns = [_arrow(column, as_date=name in dates) for name, column in part.items()]
            writer.write_batch(pa.record_batch([ids.take(places), *columns], schema=schema))


def _arrow(column: Column, *, as_date: bool) -> pa.Array:
    if isinstance(column, Categories):
        return pa.array(column.names, pa.large_string()).take(
            pa.array(column.codes, mask=column.missing)
        )
    values = moments_of(column.values) if as_date else column.values
    return pa.array(values, from_pandas=bool(column.missing.any()))


def own_view(tree: Tree, party: str, disguise: Disguise | None) -> Tree:
    if disguise is None:
        return without_units(tree, party)
    return in_real_units(
        tree, party, disguise, disguise.rotation.columns if disguise.rotation else ()
    )
