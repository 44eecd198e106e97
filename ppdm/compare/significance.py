"""Which differences are more than chance: among methods, classifiers and selections.

Over several datasets: Friedman's test, corrected for ties, and its F form ask whether the ranks
differ at all; Holm's asks who is behind the best ranked; and Wilcoxon's signed-rank test, with
zero differences split, compares two. Where every dataset gives the same order F is infinite, and
its p is the exact chance of that agreement.

Over one dataset's folds: a paired t, with the variance widened for shared training rows.

They compare up to 50 variants and, over several datasets, the classifiers and the selections under
each variant. `p_holm` is adjusted for the other tests of its kind in that contest.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from itertools import combinations
from typing import Any

import pandas as pd

from ppdm.compare.grid import BASELINE, Metric
from ppdm.compare.rankings import Ranking
from ppdm.compare.statistics import Friedman, Verdict, corrected_t, friedman, holm, wilcoxon
from ppdm.compare.tables import MODEL

MAX_CONTENDERS = 50
_COLUMNS = [
    *("compared", "within", "metric", "n", "test", "first", "second"),
    *("mean_rank", "statistic", "p", "p_holm"),
]


@dataclass(frozen=True)
class Difference:
    statistic: float
    p: float
    p_holm: float


@dataclass(frozen=True, eq=False)
class Contest:
    compared: str
    """The column of the results whose values compete."""
    within: str
    """The dataset or variant that it is confined to, if any."""
    metric: str
    n: int
    """Datasets, or the folds of one."""
    means: dict[str, float]
    pairs: dict[tuple[str, str], Difference]
    friedman: Friedman | None
    """Only over several datasets."""

    @property
    def mean_ranks(self) -> dict[str, float]:
        ranks = self.friedman.mean_ranks.tolist() if self.friedman else []
        return dict(zip(self.means, ranks, strict=False))

    @property
    def best_ranked(self) -> str:
        return min(self.mean_ranks, key=self.mean_ranks.__getitem__)

    def between(self, first: str, second: str) -> Difference | None:
        return self.pairs.get((first, second)) or self.pairs.get((second, first))

    def against_best(self) -> dict[str, Difference]:
        names, verdicts = list(self.means), self.friedman.against_best() if self.friedman else {}
        return _adjusted({names[column]: verdict for column, verdict in verdicts.items()})


def contest(
    scores: pd.DataFrame, compared: str, within: str, metric: str, folds: int | None = None
) -> Contest | None:
    """A column for each contender, and a row for each dataset or, given `folds`, each fold."""
    scores = scores.dropna(axis=1)
    if min(scores.shape) < 2:
        return None
    test = partial(corrected_t, folds=folds) if folds else wilcoxon
    columns = {str(name): column.to_numpy() for name, column in scores.items()}
    pairs = {(a, b): test(columns[a], columns[b]) for a, b in combinations(columns, 2)}
    means = {name: float(column.mean()) for name, column in columns.items()}
    overall = None if folds else friedman(scores.to_numpy())
    return Contest(compared, within, metric, len(scores), means, _adjusted(pairs), overall)


def variants_on_folds(
    dataset: str, rankings: Sequence[Ranking], metric: Metric, folds: int
) -> Contest | None:
    scored = [own for own in rankings if own.score is not None][:MAX_CONTENDERS]
    scores = pd.DataFrame({own.variant.name: own.by_fold for own in scored})
    return contest(scores, "variant", dataset, metric, folds)


def variants_on_datasets(
    rankings: Mapping[str, Sequence[Ranking]], metric: Metric
) -> Contest | None:
    """Among the variants that ran in full on every dataset."""
    rows = [{own.variant.name: own.score for own in each} for each in rankings.values()]
    scores = pd.DataFrame(rows, dtype=float).dropna(axis=1)
    return contest(scores.iloc[:, :MAX_CONTENDERS], "variant", "", metric)


def models_on_datasets(summary: pd.DataFrame, metric: Metric) -> Iterator[Contest]:
    """Under each variant: the classifiers, then the selections, by score and by what they keep."""
    for variant, rows in summary[summary["failed_folds"] == 0].groupby("variant", sort=False):
        for compared in reversed(MODEL):
            for column in [metric] if variant == BASELINE.name else [metric, f"{metric}_ratio"]:
                by_pair = rows.groupby(["dataset", compared], sort=False)[column]
                scores = by_pair.mean().unstack(sort=False)
                if found := contest(scores, compared, str(variant), column):
                    yield found


def tests_table(contests: Sequence[Contest]) -> pd.DataFrame:
    rows = [
        {"compared": own.compared, "within": own.within, "metric": own.metric, "n": own.n, **row}
        for own in contests
        for row in _rows_of(own)
    ]
    return pd.DataFrame(rows, columns=_COLUMNS)


def _rows_of(own: Contest) -> Iterator[dict[str, Any]]:
    if own.friedman:
        yield {"test": "friedman", **asdict(own.friedman.chi_square)}
        yield {"test": "friedman-f", **asdict(own.friedman.f)}
        against_best = {name: asdict(found) for name, found in own.against_best().items()}
        for name, rank in own.mean_ranks.items():
            pair = {"first": name, "second": own.best_ranked}
            yield {"test": "holm", **pair, "mean_rank": rank, **against_best.get(name, {})}
    test = "wilcoxon" if own.friedman else "corrected-t"
    for (first, second), difference in own.pairs.items():
        yield {"test": test, "first": first, "second": second, **asdict(difference)}


def _adjusted(verdicts: Mapping[Any, Verdict]) -> dict[Any, Difference]:
    adjusted = holm([verdict.p for verdict in verdicts.values()])
    return {
        key: Difference(verdict.statistic, verdict.p, float(p_holm))
        for (key, verdict), p_holm in zip(verdicts.items(), adjusted, strict=True)
    }
