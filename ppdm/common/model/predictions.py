"""Predictions on the wire: a table of probabilities, one row for each unlabelled person."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import BinaryIO

import numpy as np

from ppdm.common.basics.errors import InputError
from ppdm.common.data.table import Floats, Numbers, Table
from ppdm.common.data.table_file import TableFile, write_table
from ppdm.common.model.linear import LinearModel
from ppdm.common.model.metrics import Report
from ppdm.common.model.tree import Tree


def write_predictions(file: BinaryIO, by_model: Mapping[str, Floats]) -> None:
    columns = {
        f"{model} {index}": Numbers(shares)
        for model, probabilities in by_model.items()
        for index, shares in enumerate(probabilities.T)
    }
    write_table(file, Table(columns))


def class_weights_of(
    report: Report, models: Iterable[Tree | LinearModel]
) -> tuple[float, ...] | None:
    """What one training row of each class weighed, unless all weighed the same."""
    if report.settings.get("class_weight") != "balanced":
        return None
    for model in models:
        if model.class_weights:
            weight_of = dict(zip(model.classes, model.class_weights, strict=True))
            return tuple(weight_of.get(name, 1.0) for name in report.classes)
    # Release 1 kept none. The test rows are taken evenly from each class, so they stand in.
    for scores in filter(None, (metrics.on_released for metrics in report.models.values())):
        if len(scores.confusion) == len(report.classes):
            return tuple(1 / max(sum(row), 1) for row in scores.confusion)
    return None


def read_predictions(path: Path, report: Report, rows: int) -> dict[str, Floats]:
    table = TableFile.untrusted(path).read()
    numbers, classes = table.numbers, range(len(report.classes))
    by_model = {
        model: np.column_stack([numbers[f"{model} {index}"].values for index in classes])
        for model in report.models
        if classes and all(f"{model} {index}" in numbers for index in classes)
    }
    if table.rows != rows or not by_model:
        raise InputError("The predictions do not fit the study's people and models.")
    return by_model
