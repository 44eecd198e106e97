"""Each variant on one dataset, averaged over the models: a party picks a method, not a model."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from ppdm.common.model.metrics import Risk
from ppdm.compare.experiments import Outcome
from ppdm.compare.grid import BASELINE, Metric, Variant
from ppdm.compare.tables import MODEL, TIMES, Finished


@dataclass(frozen=True, eq=False)
class Ranking:
    variant: Variant
    by_fold: "pd.Series[float]"
    """The score in each fold, averaged over the models. Empty if a fold failed."""
    by_model: dict[tuple[str, str], float]
    """By selection and classifier, for those that ran in every fold."""
    means: dict[str, float]
    """Every figure of the results table that has a value."""
    risks: tuple[Risk, ...]
    """Of every party's release in every repeat."""
    failure: str | None

    @property
    def score(self) -> float | None:
        return float(self.by_fold.mean()) if len(self.by_fold) else None

    @property
    def score_error(self) -> float:
        """The standard error of the score, widened as folds share training rows."""
        folds = self.by_fold.index.get_level_values("fold").nunique()
        return math.sqrt((1 / len(self.by_fold) + 1 / (folds - 1)) * float(self.by_fold.var()))

    @property
    def risk(self) -> float | None:
        """The highest measured, as one release over the ceiling is one too many."""
        return max((risk.highest for risk in self.risks), default=None)

    def is_within(self, ceiling: float) -> bool:
        return self.risk is not None and self.risk <= ceiling

    def clears(self, ceiling: float) -> bool:
        """Whether new noise would keep it there too: tuning sees to that, or else a margin does."""
        intervals = (ci for risk in self.risks for ci in (risk.linkage_ci, risk.interval_ci) if ci)
        has_margin = all(high <= ceiling for _, high in intervals)
        return self.is_within(ceiling) and (self.variant.is_tuned or has_margin)


def rankings_of(
    variants: Sequence[Variant], results: pd.DataFrame, finished: Finished, metric: Metric
) -> list[Ranking]:
    """From one dataset's results and cells, in the grid's order."""
    rows_of = dict(list(results.groupby("variant", sort=False)))
    outcomes: dict[str, list[Outcome]] = {}
    for cell, outcome in finished:
        outcomes.setdefault(cell.variant.name, []).append(outcome)
    # A model that fails even on the true rows says nothing about any method.
    models = list(_model_scores(rows_of[BASELINE.name], metric))
    return [
        _standing(variant, rows_of[variant.name], outcomes[variant.name], models, metric)
        for variant in variants
    ]


def _standing(
    variant: Variant,
    rows: pd.DataFrame,
    outcomes: Sequence[Outcome],
    models: list[tuple[str, str]],
    metric: Metric,
) -> Ranking:
    by_model, errors = _model_scores(rows, metric), rows["error"].dropna()
    complete = bool(models) and all(model in by_model for model in models)
    counted = rows[pd.MultiIndex.from_frame(rows[MODEL]).isin(models) & complete]
    metrics = (counted if complete else rows).select_dtypes(float)
    times = rows.groupby(MODEL)[TIMES].median().mean()
    means = pd.concat([metrics.drop(columns=TIMES).mean(), times]).dropna()
    return Ranking(
        variant=variant,
        by_fold=counted.groupby(["repeat", "fold"])[metric].mean().dropna(),
        by_model=by_model,
        means={str(name): float(mean) for name, mean in means.items()},
        risks=tuple(party.risk for outcome in outcomes for party in outcome.parties.values()),
        failure=str(errors.iloc[0]) if len(errors) else None,
    )


def _model_scores(rows: pd.DataFrame, metric: Metric) -> dict[tuple[str, str], float]:
    return {
        (str(selection), str(classifier)): float(folds[metric].mean())
        for (selection, classifier), folds in rows.groupby(MODEL, sort=False)
        if folds["error"].isna().all() and folds[metric].notna().any()
    }
