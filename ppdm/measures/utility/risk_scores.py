"""How good predicted risks are, from a table of risk bands against the outcome.

A table has a row for each band, and two columns: those without the outcome, and those with it.
Its cells may have noise, and then come unclipped. An exact table has a `variance` of 0.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy.special import expit, logit, ndtr, ndtri

from ppdm.common.data.table import Floats
from ppdm.common.model.metrics import CalibrationPoint, Interval, RiskScores

Z_95 = 1.959963984540054
_DOUBT_OF_EXPECTED = 0.14
_PLOTTED_POINTS = 10
_FEWEST_PLOTTED = 10


def risk_scores(
    cells: Floats,
    risks: Floats,
    variance: float = 0,
    totals: Floats | None = None,
    sharpening: float = 1,
    expected_auc: float | None = None,
) -> RiskScores:
    """`risks` has each band's predicted risk.

    `totals` are the columns' sums, where those are known better than the table gives them.
    `sharpening` is how much further the model parts the classes than its bands do, in probits.
    The more noise there is, the more the AUC leans on `expected_auc`. With none it does not.
    """
    order = np.argsort(risks, kind="stable")
    cells, risks = with_totals(cells, totals)[order], np.clip(risks[order], 1e-9, 1 - 1e-9)
    if cells.sum(axis=0).min() < 0.5:
        return RiskScores()
    auc, of_sample, of_noise = area_under_curve(cells, risks, has_totals=totals is not None)
    error = (of_sample + variance * of_noise) ** 0.5
    if expected_auc is not None:
        doubt = _DOUBT_OF_EXPECTED**2
        trust = (doubt + of_sample) / (doubt + error**2)
        auc = expected_auc + trust * (auc - expected_auc)
        error = float(np.hypot(trust * error, (1 - trust) * _DOUBT_OF_EXPECTED))
    ends = np.array([auc, auc - Z_95 * error, auc + Z_95 * error])
    if variance and error:
        # Noise can push an AUC past 1. That is a sign of noise, and not of a perfect model.
        auc = float(np.clip(auc, -2 * error, 1 + 2 * error))
        least, most = ndtr((np.array([0, 1]) - auc) / error)
        ends = auc + error * ndtri(least + (most - least) * np.array([0.5, 0.025, 0.975]))
    auc, low, high = ndtr(ndtri(np.clip(ends, 0, 1)) * sharpening).tolist()
    squares = cells[:, 0] @ risks**2 + cells[:, 1] @ (1 - risks) ** 2
    slope = slope_ci = None
    if np.ptp(risks):
        line, covariance = calibration_line(cells, logit(risks), variance, (100, 100))
        slope, reach = float(line[1]), Z_95 * float(covariance[1, 1]) ** 0.5
        slope_ci = (slope - reach, slope + reach)
    return RiskScores(
        auc=auc,
        auc_ci=(low, high),
        brier=float(np.clip(squares / cells.sum(), 0, 1)),
        calibration_slope=slope,
        calibration_slope_ci=slope_ci,
        calibration=_plotted(cells, risks, variance),
    )


def macro_scores(of_classes: Sequence[RiskScores]) -> RiskScores:
    """The mean AUC of each class against the rest."""
    known = np.array([(s.auc, *s.auc_ci) for s in of_classes if s.auc is not None and s.auc_ci])
    if not len(known):
        return RiskScores()
    auc, reaches = known[:, 0].mean(), np.abs(known[:, 1:] - known[:, :1]).max(axis=1)
    reach = error_of_mean(reaches)
    return RiskScores(auc=auc, auc_ci=(max(auc - reach, 0), min(auc + reach, 1)))


def error_of_mean(errors: Floats) -> float:
    """Of the classes' scores. Each pair of classes is in two of them, so errors count twice."""
    return float(min(np.sqrt(2 * errors @ errors) / len(errors), errors.mean()))


def exact_table(has_outcome: np.ndarray, risks: Floats) -> tuple[Floats, Floats]:
    """The `cells` and `risks` of people who are known one by one."""
    distinct, band = np.unique(risks, return_inverse=True)
    cells = np.bincount(2 * band + has_outcome, minlength=2 * len(distinct))
    return cells.reshape(-1, 2).astype(float), distinct


def with_totals(cells: Floats, totals: Floats | None) -> Floats:
    """The nearest table whose columns have these sums."""
    return cells if totals is None else cells + (totals - cells.sum(axis=0)) / len(cells)


def without_negatives(cells: Floats) -> Floats:
    """The nearest table with the same column sums that people could fill. It is biased."""
    running = np.cumsum(-np.sort(-cells, axis=0), axis=0) - np.maximum(cells.sum(axis=0), 0)
    lowered = (running / np.arange(1, len(cells) + 1)[:, None]).max(axis=0)
    return np.asarray(np.maximum(cells - lowered, 0))


def area_under_curve(
    cells: Floats, risks: Floats, *, has_totals: bool = False
) -> tuple[float, float, float]:
    """With its variance from sampling (DeLong's), and that from noise of variance 1 in a cell."""
    band = np.unique(risks, return_inverse=True)[1]

    def below(table: Floats) -> Floats:
        """The share of each class under each band, with a tie as half."""
        tied = np.column_stack([np.bincount(band, column) for column in table.T])
        return np.asarray(((np.cumsum(tied, axis=0) - tied / 2) / tied.sum(axis=0))[band])

    totals = cells.sum(axis=0)
    auc = float(cells[:, 1] @ below(cells)[:, 0] / totals[1])
    # Half a person more keeps a perfect score from having no error.
    people = without_negatives(cells) + 0.5 / len(cells)
    placed = below(people)[:, ::-1]
    influence = (placed - np.average(placed, axis=0, weights=people)) / totals
    of_noise = influence - influence.mean(axis=0) if has_totals else influence
    return auc, float(np.sum(people * influence**2)), float(np.sum(of_noise**2))


def calibration_line(
    cells: Floats, log_odds: Floats, variance: float, doubts: tuple[float, float]
) -> tuple[Floats, Floats]:
    """The intercept and slope of the true log odds on the predicted, and their covariance.

    This is logistic regression, with less weight on bands that are mostly noise. `doubts` are the
    prior's standard deviations around a shift of 0 and a slope of 1.
    """
    centre = np.average(log_odds, weights=without_negatives(cells).sum(axis=1) + 1e-9)
    design = np.column_stack([np.ones(len(cells)), log_odds - centre])
    start, prior = np.array([centre, 1.0]), np.diag(np.power(doubts, -2.0))
    line = start.copy()
    for _ in range(50):
        risk = expit(np.clip(design @ line, -30, 30))
        spread = _band_sizes(cells, risk, variance) * risk * (1 - risk)
        weight = spread / (spread + variance * (risk**2 + (1 - risk) ** 2) + 1e-300)
        information = design.T * (weight * spread) @ design + prior
        score = design.T @ (weight * (cells[:, 1] - risk * cells.sum(axis=1)))
        step = np.linalg.solve(information, score - prior @ (line - start))
        line += step / max(1, 2 * np.abs(step).max())
        if np.abs(step).max() < 1e-7:
            break
    uncentred = np.array([[1, -centre], [0, 1]])
    return uncentred @ line, uncentred @ np.linalg.inv(information) @ uncentred.T


def noisy_share_interval(hits: float, trials: float, variance: float) -> Interval:
    """Wilson's interval, widened by noise of this variance in the hits."""
    share = float(np.clip(hits / trials, 0, 1))
    pull = Z_95**2 / trials
    reach = (pull * (share * (1 - share) + pull / 4 + variance / trials)) ** 0.5 / (1 + pull)
    centre = (share + pull / 2) / (1 + pull)
    return max(0.0, min(centre - reach, share)), min(1.0, max(centre + reach, share))


def _band_sizes(cells: Floats, risk: Floats, variance: float) -> Floats:
    """Weighed so that their noise is independent of the noise in observed less expected."""
    if not variance:
        return np.asarray(cells.sum(axis=1))
    sizes = ((1 - risk) * cells[:, 0] + risk * cells[:, 1]) / (risk**2 + (1 - risk) ** 2)
    return np.asarray(np.maximum(sizes, 0))


def _plotted(cells: Floats, risks: Floats, variance: float) -> tuple[CalibrationPoint, ...]:
    """Neighbouring bands are merged until each point has enough people to show through noise."""
    sizes = without_negatives(cells).sum(axis=1)
    fewest = max(_FEWEST_PLOTTED, 12 * variance**0.5)
    wanted = int(np.clip(sizes.sum() // fewest, 1, _PLOTTED_POINTS))
    group = np.minimum((np.cumsum(sizes) - sizes / 2) * wanted // sizes.sum(), wanted - 1)
    points = []
    for bands in (group == each for each in np.unique(group)):
        people, cases = cells[bands].sum(), cells[bands, 1].sum()
        if people >= _FEWEST_PLOTTED and sizes[bands].any():
            share = float(np.clip(cases / people, 0, 1))
            noise = variance * bands.sum() * (share**2 + (1 - share) ** 2)
            point = CalibrationPoint(
                people=round(people),
                predicted=float(np.average(risks[bands], weights=sizes[bands])),
                observed=share,
                observed_ci=noisy_share_interval(cases, people, noise),
            )
            points.append(point)
    return tuple(points)
