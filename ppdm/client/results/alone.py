"""What a label holder could have learned without the others. Nothing of it leaves the party."""

from __future__ import annotations

import numpy as np

from ppdm.client.results.own_scorecard import own_predictors
from ppdm.client.store.selection import select_columns
from ppdm.client.store.workspace import Workspace
from ppdm.common.basics import limits, progress
from ppdm.common.data.split import split_rows
from ppdm.common.model.metrics import Performance, Report
from ppdm.common.protocol.release_file import ReleaseFile
from ppdm.mining.unsanitized import unsanitized_performance


def performance_alone(
    workspace: Workspace, report: Report, party: str
) -> dict[str, Performance] | None:
    """The study's models on the party's own true columns, with the study's training and test rows.

    In a joint study that includes the columns which stayed at home.
    """
    label, record = ReleaseFile(workspace.release_file).label(), workspace.record
    if label is None or not report.models or not report.rows.test:
        return None
    progress.step("Fitting the same models on your own columns, for comparison")
    matched, label = workspace.copy.rows("matched"), label.compact()
    training, testing, _ = split_rows(label, record.config.test_share)
    if report.audit.sampled:
        testing = testing[testing < report.audit.rows]
    if not len(testing) or not (names := own_predictors(workspace, party)):
        return None
    # Token order is random, so the first rows are a fair sample.
    rows = np.sort(np.append(training[: limits.ALONE_ROWS], testing[: limits.ALONE_ROWS]))
    table = select_columns(workspace.copy.dataset(matched[rows]), record.options).features.select(
        names
    )
    is_test = np.isin(rows, testing)
    parts = np.flatnonzero(~is_test), np.flatnonzero(is_test)
    return unsanitized_performance(table.take, label.take(rows), *parts, record.config.mining)
