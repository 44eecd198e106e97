"""The unit of work: one variant on one dataset, through every fold of one repeat.

The table is first released once, as a client would release it. That tunes an open main setting, and
gives the risk, information loss and patterns. In each fold, only the training rows are then
sanitized at that setting. All variants get the same folds, and `none` is always the first.

A stored outcome is reused only if its rows, settings, hierarchies, seed and library versions are
unchanged. After a crash or a killed worker, the next run tries it again.
"""

from __future__ import annotations

import hashlib
import json
import traceback
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.random import Generator
from pydantic import Field

from ppdm.common.basics.errors import PpdmError
from ppdm.common.basics.frozen import Frozen
from ppdm.common.model.metrics import PartyMetrics
from ppdm.common.model.study_config import MiningSettings
from ppdm.compare.grid import Measure, Variant


class Plan(Frozen):
    """What of the grid can change a cell's figures."""

    folds: int
    seed: int
    max_risk: float
    measures: tuple[Measure, ...]
    mining: tuple[MiningSettings, ...]
    versions: dict[str, str]


@dataclass(frozen=True, eq=False)
class Experiment:
    dataset: str
    data_digest: str
    variant: Variant
    repeat: int
    plan: Plan
    hierarchies: dict[str, bytes]
    """The files of the variant's `hierarchies` folder, which a worker may not be able to reach."""

    @cached_property
    def key(self) -> str:
        """The same only for cells that must give the same figures."""
        files = {name: hashlib.sha256(text).hexdigest() for name, text in self.hierarchies.items()}
        method = [self.variant.method, self.variant.settings, files]
        parts = [self.data_digest, method, self.repeat, self.plan.model_dump(mode="json")]
        return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]

    def rng(self, *purpose: int) -> Generator:
        """Every variant gets the same folds and draws, so its differences are its own."""
        path = (self.repeat, *purpose)
        return np.random.default_rng(np.random.SeedSequence(self.plan.seed, spawn_key=path))


class Failure(Frozen):
    message: str
    is_final: bool
    """A refusal would come again. A crash may not, so a resumed run tries it again."""

    @classmethod
    def of(cls, error: Exception) -> Failure:
        if isinstance(error, PpdmError):
            return cls(message=str(error), is_final=True)
        # A library's message may quote a cell, so only its kind and place are told.
        frames = traceback.extract_tb(error.__traceback__)
        place = f" in {Path(frames[-1].filename).name}, line {frames[-1].lineno}" if frames else ""
        return cls(message=f"{type(error).__name__}{place}.", is_final=False)


class TableMetrics(Frozen):
    """Of one release of the whole sample. With several parties, risk is the worst one's."""

    setting: float | None = None
    """The main setting, as given or tuned. With several parties, their mean."""
    risk: float | None = None
    linkage: float | None = None
    interval: float | None = None
    joint_linkage: float | None = None
    disclosure_risk: float | None = None
    information_loss: float | None = None
    hiding_failure: float | None = None
    misses_cost: float | None = None
    artifactual_patterns: float | None = None
    unchanged_columns: float | None = None
    smallest_group: int | None = None
    average_group_size: float | None = None
    discernibility: int | None = None


class FitMetrics(Frozen):
    accuracy: float | None = None
    error_rate: float | None = None
    precision: float | None = None
    recall: float | None = None
    f1: float | None = None
    auc: float | None = None
    weighted_precision: float | None = None
    weighted_f1: float | None = None
    majority_rate: float | None = None
    leaves: int | None = None
    tree_artifactual_patterns: float | None = None
    sanitize_seconds: float | None = None
    select_seconds: float | None = None
    fit_seconds: float | None = None
    predict_seconds: float | None = None
    peak_memory_mb: float | None = None


class Fit(Frozen):
    fold: int
    selection: str
    classifier: str
    metrics: FitMetrics = Field(FitMetrics(), alias="figures")
    selected: tuple[int, ...] | None = None
    """Positions of the columns. None where the selection mixes columns and picks none."""
    note: str | None = None
    failure: Failure | None = None


class Outcome(Frozen):
    table: TableMetrics = TableMetrics()
    parties: dict[str, PartyMetrics] = {}  # noqa: RUF012
    fits: tuple[Fit, ...]
    warnings: tuple[str, ...] = ()

    @property
    def is_final(self) -> bool:
        return all(fit.failure.is_final for fit in self.fits if fit.failure)


def failed_fits(plan: Plan, failure: Failure, fold: int) -> list[Fit]:
    return [
        Fit(fold=fold, selection=mining.selection, classifier=name, failure=failure)
        for mining in plan.mining
        for name in mining.classifiers
    ]


def failed_outcome(plan: Plan, failure: Failure) -> Outcome:
    fits = (fit for fold in range(plan.folds) for fit in failed_fits(plan, failure, fold))
    return Outcome(fits=tuple(fits))
