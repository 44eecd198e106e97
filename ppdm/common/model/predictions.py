"""Predictions on the wire: a table of probabilities, one row for each unlabelled person."""

from collections.abc import Mapping
from pathlib import Path
from typing import BinaryIO

import numpy as np

from ppdm.common.basics.errors import InputError
from ppdm.common.data.table import Floats, Numbers, Table
from ppdm.common.data.table_file import TableFile, write_table
from ppdm.common.model.metrics import Report


def write_predictions(file: BinaryIO, by_model: Mapping[str, Floats]) -> None:
    columns = {
        f"{model} {index}": Numbers(shares)
        for model, probabilities in by_model.items()
        for index, shares in enumerate(probabilities.T)
    }
    write_table(file, Table(columns))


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
