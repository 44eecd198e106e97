"""Run one cell. This is all that a worker does, here or on a cluster."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from threadpoolctl import threadpool_limits

from ppdm.common.basics import progress
from ppdm.common.basics.errors import InputError
from ppdm.common.basics.versions import library_versions
from ppdm.compare.datasets import PartitionedSample
from ppdm.compare.experiments import (
    Experiment,
    Failure,
    Fit,
    Outcome,
    failed_fits,
    failed_outcome,
)
from ppdm.compare.folds import fit_and_evaluate, fold_numbers, sanitized_fold
from ppdm.compare.releases import settle

_FOLDS, _NOISE = 0, 3


def evaluate(sample: PartitionedSample, cell: Experiment) -> Outcome:
    """A failure becomes part of the outcome. Only a wrongly installed worker raises."""
    _check_versions(cell.plan.versions)
    try:
        # One thread, as a sum's last digit depends on how many threads share it.
        with threadpool_limits(1), _own_warnings() as warnings, _local_settings(cell) as settings:
            return _evaluate(sample, cell, settings).replace(warnings=tuple(warnings))
    except Exception as error:
        return failed_outcome(cell.plan, Failure.of(error))


def _evaluate(sample: PartitionedSample, cell: Experiment, settings: dict[str, Any]) -> Outcome:
    settled = settle(sample, cell, settings)
    numbers = fold_numbers(sample.label, cell.plan.folds, cell.rng(_FOLDS))
    fits: list[Fit] = []
    for number in range(cell.plan.folds):
        is_test, rng = numbers == number, cell.rng(_NOISE, number)
        try:
            fold = sanitized_fold(number, sample, is_test, settled.sanitizers, rng)
        except Exception as error:
            fits += failed_fits(cell.plan, Failure.of(error), number)
            continue
        for mining in cell.plan.mining:
            fits += fit_and_evaluate(fold, mining)
    return Outcome(table=settled.table, parties=settled.parties, fits=tuple(fits))


def _check_versions(wanted: dict[str, str]) -> None:
    for name, version in wanted.items():
        found = library_versions().get(name)
        if name != "python" and found != version:  # Python's own changes no result.
            raise InputError(
                f"A worker has {name} {found}, and this machine has {version}, so their figures "
                "could differ. Install the same versions on both."
            )


@contextmanager
def _local_settings(cell: Experiment) -> Iterator[dict[str, Any]]:
    if not cell.hierarchies:
        yield cell.variant.settings
        return
    with TemporaryDirectory(prefix="ppdm-") as folder:
        for name, content in cell.hierarchies.items():
            Path(folder, name).write_bytes(content)
        yield {**cell.variant.settings, "hierarchies": folder}


@contextmanager
def _own_warnings() -> Iterator[dict[str, None]]:
    """Hold back this thread's steps and warnings, which every fold would repeat."""
    warnings: dict[str, None] = {}
    thread = threading.get_ident()

    def lets_through(record: logging.LogRecord) -> bool:
        if record.thread == thread and record.levelno >= logging.WARNING:
            warnings[record.getMessage()] = None
        return record.thread != thread or record.levelno == logging.INFO

    progress.log.addFilter(lets_through)
    try:
        yield warnings
    finally:
        progress.log.removeFilter(lets_through)
