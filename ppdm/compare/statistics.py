"""Significance tests, after Alishahi and Zannone, "Not a Free Lunch, But a Cheap One", section 3.

The paper prints 1/4 under the root of Wilcoxon's z. The variance of the rank sum has 1/24.
"""

import math
from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy import stats

from ppdm.common.data.table import Floats

# Means of the same scores, summed in another order, must still tie.
_DECIMALS = 12


@dataclass(frozen=True)
class Verdict:
    statistic: float
    p: float


@dataclass(frozen=True, eq=False)
class Friedman:
    mean_ranks: Floats
    """Rank 1 is the highest score."""
    rank_error: float
    """The standard error of the difference of two mean ranks."""
    chi_square: Verdict
    f: Verdict
    """The less conservative F form."""

    def against_best(self) -> dict[int, Verdict]:
        """Each other column's z against the best ranked one, with its unadjusted p."""
        best = int(self.mean_ranks.argmin())
        z = (self.mean_ranks - self.mean_ranks[best]) / self.rank_error
        return {
            column: Verdict(float(value), float(2 * stats.norm.sf(value)))
            for column, value in enumerate(z)
            if column != best
        }


def wilcoxon(first: Floats, second: Floats) -> Verdict:
    """Two-sided signed-rank test. The ranks of zero differences are split between the signs."""
    found = stats.wilcoxon(np.round(first - second, _DECIMALS), zero_method="zsplit")
    return Verdict(float(found.statistic), float(found.pvalue))


def friedman(scores: Floats) -> Friedman:
    """A row for each dataset and a column for each contender, at least two of both.

    scipy's test takes three contenders or more, and has no F form.
    """
    datasets, contenders = scores.shape
    ranks = stats.rankdata(-np.round(scores, _DECIMALS), axis=1)
    centred = ranks - (contenders + 1) / 2
    between, total = (centred.sum(axis=0) ** 2).sum(), (centred**2).sum()
    freedom = contenders - 1
    chi_square = float(freedom * between / total) if total else 0.0
    if total and (ranks == ranks[0]).all():
        # F is infinite, and its p of 0 would be false: chance can give one order every time.
        f = Verdict(math.inf, _chance_of_order(ranks[0]) ** (datasets - 1))
    else:
        ratio = (datasets - 1) * chi_square / (datasets * freedom - chi_square)
        f = Verdict(ratio, float(stats.f.sf(ratio, freedom, freedom * (datasets - 1))))
    return Friedman(
        mean_ranks=ranks.mean(axis=0),
        rank_error=math.sqrt(contenders * (contenders + 1) / (6 * datasets)),
        chi_square=Verdict(chi_square, float(stats.chi2.sf(chi_square, freedom))),
        f=f,
    )


def holm(p_values: Sequence[float]) -> Floats:
    """Step-down adjusted p-values, in the order given."""
    order = np.argsort(p_values, kind="stable")
    stepped = np.asarray(p_values, np.float64)[order] * np.arange(len(order), 0, -1)
    adjusted = np.empty(len(order))
    adjusted[order] = np.minimum(np.maximum.accumulate(stepped), 1.0)
    return adjusted


def corrected_t(first: Floats, second: Floats, folds: int) -> Verdict:
    """A paired t-test over the folds of one dataset.

    Folds share training rows, so the variance is widened by the ratio of test to training rows.
    """
    differences = np.round(first - second, _DECIMALS)
    mean = float(differences.mean())
    error = math.sqrt((1 / len(differences) + 1 / (folds - 1)) * differences.var(ddof=1))
    if error == 0:
        return Verdict(math.copysign(math.inf, mean), 0.0) if mean else Verdict(0.0, 1.0)
    return Verdict(mean / error, float(2 * stats.t.sf(abs(mean / error), len(differences) - 1)))


def jaccard(first: Collection[Hashable], second: Collection[Hashable]) -> float:
    either = {*first, *second}
    return len(set(first) & set(second)) / len(either) if either else 1.0


def stability(selections: Sequence[Collection[Hashable]]) -> float | None:
    """The mean Jaccard index of all pairs (Chelvan and Perumal, equation 2)."""
    indices = [jaccard(*pair) for pair in combinations(selections, 2)]
    return sum(indices) / len(indices) if indices else None


def _chance_of_order(ranks: Floats) -> float:
    _, ties = np.unique(ranks, return_counts=True)
    return math.prod(math.factorial(tied) for tied in ties) / math.factorial(len(ranks))
