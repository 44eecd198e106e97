"""The outcomes as tidy tables: one observation in a row, one variable in a column.

Shares run from 0 to 1, and an empty cell had nothing to measure.

accuracy, precision, recall, f1, auc
    Macro averages. weighted_precision and weighted_f1 weigh each class by its rows.
accuracy_ratio and the like
    Over the same model's score on unsanitized rows.
setting
    The main setting, as given or tuned.
risk, linkage, interval
    What the ceiling bounds, at the worst party.
joint_linkage
    The merged table's bound, or else an attack on it.
disclosure_risk
    The DR of Herranz et al. (docs/measures.md).
information_loss, hiding_failure, misses_cost, artifactual_patterns, unchanged_columns,
tree_artifactual_patterns
    As in a study's report.
smallest_group, average_group_size, discernibility
    Of the method's groups, or else of equal rows.
selection_stability, selection_agreement
    The Jaccard index of the selected columns: between folds, and against the unsanitized fold.
sanitize_seconds and the like, peak_memory_mb
    Wall time for one fold, and the worker's whole peak size.
status, error, note
    Why a fold failed, or what ran in place of a classifier's usual form.
"""

from collections.abc import Sequence
from typing import Any, TypeAlias, get_args

import pandas as pd

from ppdm.compare.experiments import Experiment, Fit, FitMetrics, Outcome, TableMetrics
from ppdm.compare.grid import BASELINE, Metric
from ppdm.compare.statistics import jaccard, stability

Finished: TypeAlias = Sequence[tuple[Experiment, Outcome]]

METRICS = list(get_args(Metric))
MODEL = ["selection", "classifier"]
_VARIANT = ["dataset", "variant", "method", "settings", "tuned"]
_SELECTION = ["selected_columns", "selection_stability", "selection_agreement"]
_FIGURES = [*FitMetrics.model_fields, *_SELECTION, *TableMetrics.model_fields]
TIMES = [name for name in _FIGURES if name.endswith("_seconds")]
"""Summed up by their median, as a worker's first fit also loads code."""
_PARTY_FIGURES = [
    *("linkage", "interval", "information_loss", "unchanged_columns"),
    *("hiding_failure", "misses_cost", "artifactual_patterns"),
]


def results_table(finished: Finished) -> pd.DataFrame:
    """A row for each fold of each model. A release's figures repeat over its folds."""
    unsanitized = {
        (cell.dataset, cell.repeat, fit.fold, fit.selection): fit.selected
        for cell, outcome in finished
        for fit in outcome.fits
        if cell.variant == BASELINE and not fit.failure
    }
    rows = []
    for cell, outcome in finished:
        shared = {**_variant_columns(cell), **outcome.table.model_dump()}
        stabilities = _stabilities(outcome.fits)
        for fit in outcome.fits:
            row = {**shared, **_fit_columns(fit)}
            if fit.selected is not None:
                row["selected_columns"] = len(fit.selected)
                row["selection_stability"] = stabilities[fit.selection]
                before = unsanitized.get((cell.dataset, cell.repeat, fit.fold, fit.selection))
                row["selection_agreement"] = (
                    None if before is None else jaccard(fit.selected, before)
                )
            rows.append(row)
    columns = [*_VARIANT, *MODEL, "repeat", "fold", "status", *_FIGURES, "note", "error"]
    frame = pd.DataFrame(rows, columns=columns).astype(dict.fromkeys(_FIGURES, float))
    return _with_ratios(frame, ["dataset", *MODEL, "repeat", "fold"])


def summary_table(results: pd.DataFrame) -> pd.DataFrame:
    """A row for each model, with means over the folds that ran. A ratio is one of two means."""
    groups = results.groupby([*_VARIANT, *MODEL], sort=False)
    failed = groups["error"].count()
    parts: list[Any] = [
        (groups.size() - failed).rename("folds"),
        failed.rename("failed_folds"),
        groups.agg({name: "median" if name in TIMES else "mean" for name in _FIGURES}),
        groups[METRICS].std().add_suffix("_sd"),
        groups[["note", "error"]].first(),
    ]
    return _with_ratios(pd.concat(parts, axis=1).reset_index(), ["dataset", *MODEL])


def parties_table(finished: Finished) -> pd.DataFrame:
    """A row for each party's release: the figures that it would send to the aggregator."""
    rows = [
        {
            **_variant_columns(cell),
            "party": party,
            "setting": metrics.settings.get(cell.variant.main_setting or ""),
            **metrics.risk.model_dump(),
            **metrics.model_dump(include=set(_PARTY_FIGURES)),
        }
        for cell, outcome in finished
        for party, metrics in outcome.parties.items()
    ]
    return pd.DataFrame(rows, columns=[*_VARIANT, "repeat", "party", "setting", *_PARTY_FIGURES])


def _variant_columns(cell: Experiment) -> dict[str, Any]:
    return {
        "dataset": cell.dataset,
        "variant": cell.variant.name,
        "method": cell.variant.method,
        "settings": " ".join(cell.variant.assignments),
        "tuned": cell.variant.is_tuned,
        "repeat": cell.repeat + 1,
    }


def _fit_columns(fit: Fit) -> dict[str, Any]:
    return {
        **fit.metrics.model_dump(),
        "selection": fit.selection,
        "classifier": fit.classifier,
        "fold": fit.fold + 1,
        "status": "failed" if fit.failure else "ok",
        "note": fit.note,
        "error": fit.failure.message if fit.failure else None,
    }


def _stabilities(fits: Sequence[Fit]) -> dict[str, float | None]:
    by_selection: dict[str, dict[int, tuple[int, ...]]] = {}
    for fit in fits:
        if fit.selected is not None:
            by_selection.setdefault(fit.selection, {})[fit.fold] = fit.selected
    return {name: stability(list(by_fold.values())) for name, by_fold in by_selection.items()}


def _with_ratios(frame: pd.DataFrame, matched_on: list[str]) -> pd.DataFrame:
    """Add each score over that of the same model on unsanitized rows."""
    baseline = frame.loc[frame["variant"] == BASELINE.name, [*matched_on, *METRICS]]
    before = frame[matched_on].merge(baseline, on=matched_on, how="left")[METRICS]
    ratios = (frame[METRICS] / before.where(before > 0)).add_suffix("_ratio")
    place = list(frame.columns).index(METRICS[-1]) + 1
    return pd.concat([frame.iloc[:, :place], ratios, frame.iloc[:, place:]], axis=1)
