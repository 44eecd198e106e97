"""A banded label's expected value: each band's probability times the holder's own mean of it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from ppdm.client.store.label_bands import values_of
from ppdm.client.store.workspace import Workspace
from ppdm.common.data.split import split_rows
from ppdm.common.data.table import Floats
from ppdm.common.model.metrics import ExpectedValuePerformance, PredictionGroup, Report
from ppdm.measures.utility.coupling import coupling


def with_expected_values(
    workspace: Workspace, by_model: Mapping[str, pd.DataFrame]
) -> Mapping[str, pd.DataFrame]:
    """`workspace` is the study's, or that of a batch or later study which applies its models."""
    uid = workspace.record.model_from_uid
    bands = (Workspace(workspace.home, uid) if uid else workspace).record.label_bands
    if bands is None:
        return by_model
    extended = {}
    for model, frame in by_model.items():
        shares = frame.reindex(columns=[f"{model} P({name})" for name in bands.means]).to_numpy()
        # The shares are rounded, and a large mean would magnify what they lack of 1.
        expected = shares @ list(bands.means.values()) / shares.sum(axis=1)
        extended[model] = frame.assign(**{f"{model} expected": expected.round(6)})
    return extended


def expected_value_performance(
    workspace: Workspace, report: Report
) -> dict[str, ExpectedValuePerformance] | None:
    """For each audited tree, on the true values of the test rows."""
    bands, label = workspace.record.label_bands, workspace.copy.label_as_read()
    if (
        bands is None
        or label is None
        or report.classes != tuple(bands.means)
        or not workspace.record.release
    ):
        return None
    label = label.take(workspace.copy.rows("matched"))
    banded, values = bands.banded(label).compact(), values_of(label)
    training, testing, _ = split_rows(banded, workspace.record.config.test_share)
    testing = testing[testing < report.audit.rows]
    by_band = [values[testing[banded.codes[testing] == band]] for band in range(len(bands.means))]
    means, overall = np.array([*bands.means.values()]), float(values[training].mean())
    scores = {
        name: performance_of_groups(model.prediction_groups, by_band, means, overall)
        for name, model in report.models.items()
        if model.prediction_groups
    }
    return {name: each for name, each in scores.items() if each} or None


def performance_of_groups(
    groups: Sequence[PredictionGroup], by_band: Sequence[Floats], means: Floats, overall: float
) -> ExpectedValuePerformance | None:
    """None where the server's groups do not fit the holder's bands."""
    if any({len(group.people), len(group.shares)} != {len(means)} for group in groups):
        return None
    people, tested = np.array([group.people for group in groups]), np.concatenate(by_band)
    # The groups' sizes have noise, and the holder knows its bands' own.
    running = np.cumsum(people + 0.01, axis=0)
    people = np.diff(np.rint(running / running[-1] * list(map(len, by_band))), axis=0, prepend=0)
    is_filled = people.any(axis=1)
    people, predicted = (
        people[is_filled].astype(np.intp),
        np.array([group.shares for group in groups])[is_filled] @ means,
    )
    chances, errors = coupling(people, predicted, by_band), tested - predicted[:, None]
    squared, absolute = (chances * np.square(errors)).sum(), (chances * np.abs(errors)).sum()
    return ExpectedValuePerformance(
        r2=1 - squared / len(tested) / tested.var() if np.ptp(tested) else None,
        mean_absolute_error=absolute / len(tested),
        error_of_the_mean=np.abs(tested - overall).mean(),
    )
