"""All that a finished comparison found."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from ppdm.common.model.options import ReaderOptions
from ppdm.compare import significance, tables
from ppdm.compare.datasets import PreparedDataset
from ppdm.compare.grid import Grid, Metric
from ppdm.compare.rankings import Ranking, rankings_of
from ppdm.compare.recommendation import Recommendation, recommend
from ppdm.compare.significance import Contest

PAGE = "comparison.html"
_LOPSIDED = 0.85


@dataclass(frozen=True, eq=False)
class DatasetResults:
    """Of one dataset."""

    dataset: PreparedDataset
    rankings: tuple[Ranking, ...]
    """The baseline, then those within the ceiling, then the rest; each part best first."""
    recommendation: Recommendation | None
    contest: Contest | None
    warnings: tuple[str, ...]

    @property
    def baseline(self) -> Ranking:
        return self.rankings[0]

    def kept(self, ranking: Ranking) -> float | None:
        """Its score over the baseline's."""
        before, after = self.baseline.score, ranking.score
        return after / before if before and after is not None else None


@dataclass(frozen=True, eq=False)
class Comparison:
    grid: Grid
    metric: Metric
    out: Path
    by_dataset: tuple[DatasetResults, ...]
    contests: tuple[Contest, ...]
    """Over the datasets, if there are several."""
    results: pd.DataFrame
    summary: pd.DataFrame
    parties: pd.DataFrame

    @property
    def tests(self) -> pd.DataFrame:
        on_folds = (own.contest for own in self.by_dataset if own.contest)
        return significance.tests_table([*self.contests, *on_folds])


def comparison_of(
    datasets: Sequence[PreparedDataset],
    finished: tables.Finished,
    grid: Grid,
    reader: ReaderOptions,
    out: Path,
) -> Comparison:
    results, metric = tables.results_table(finished), _metric(grid, datasets)
    summary, by_dataset = tables.summary_table(results), []
    for dataset in datasets:
        own = [(cell, outcome) for cell, outcome in finished if cell.dataset == dataset.name]
        rows = results[results["dataset"] == dataset.name]
        baseline, *others = rankings_of(dataset.variants, rows, own, metric)
        others.sort(
            key=lambda s: (s.score is None, not s.is_within(grid.max_risk), -(s.score or 0))
        )
        rankings = (baseline, *others)
        by_dataset.append(
            DatasetResults(
                dataset=dataset,
                rankings=rankings,
                recommendation=recommend(dataset, rankings, grid, reader),
                contest=significance.variants_on_folds(dataset.name, rankings, metric, grid.folds),
                warnings=tuple(dict.fromkeys(w for _, outcome in own for w in outcome.warnings)),
            )
        )
    overall = significance.variants_on_datasets(
        {f.dataset.name: f.rankings for f in by_dataset}, metric
    )
    across = (*filter(None, [overall]), *significance.models_on_datasets(summary, metric))
    parties = tables.parties_table(finished)
    return Comparison(grid, metric, out, tuple(by_dataset), across, results, summary, parties)


def _metric(grid: Grid, datasets: Sequence[PreparedDataset]) -> Metric:
    """Where nearly everyone is in one class, accuracy would reward a model that learns nothing."""
    if grid.metric != "auto":
        return grid.metric
    counts = [dataset.sample.label.counts() for dataset in datasets]
    return "auc" if any(own.max() >= _LOPSIDED * own.sum() for own in counts) else "accuracy"
