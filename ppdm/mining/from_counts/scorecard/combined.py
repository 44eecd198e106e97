"""At the label's holder: its own boosted model, with the other parties' points added.

The holder never sees a test person's points from the others. It has a noisy table of them by the
label and by its own scorecard points, and fits how they shift with the label and with its own
model. That gives their weight, and the scores that the sum would get.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

import numpy as np
from pydantic import NonNegativeInt
from scipy.special import expit, softmax

from ppdm.common.basics.frozen import Frozen
from ppdm.common.data.table import Codes, Flags, Floats, Table
from ppdm.common.model.metrics import CombinedScores, RiskScores
from ppdm.common.model.queries import CodesOf
from ppdm.common.model.scorecard import OthersPoints, by_class
from ppdm.measures.utility.risk_scores import (
    Z_95,
    area_under_curve,
    calibration_line,
    error_of_mean,
    exact_table,
    macro_scores,
    risk_scores,
)
from ppdm.mining.from_counts.scorecard.boosted import Boosted

_STEPS, _DRAWS = 40, 60
_CAUTION = 0.3
"""The weight of the others' points is lowered by so many of its standard errors."""
_DOUBT_OF_SEPARATION, _DOUBT_OF_CORRELATION, _DOUBT_OF_SLOPE = 0.15, 0.33, 0.15
_USUAL_SEPARATION, _PULL = 0.75, 0.25
"""What the training rows show of the others' points is drawn this share of the way to the usual."""
_UNSEEN_OVERLAP = 0.15
"""The others' points repeat more of the holder's whole model than of its few scorecard columns."""
_FLATTERY, _WIDENING, _MISFIT = 0.2, 1.25, 0.15
"""The fitted shape is not the true one. With these, the gain's interval holds on new people."""


class Combined(Frozen):
    """The holder's private model. As JSON, it is all that later scoring needs besides the card."""

    format: Literal[1] = 1
    boosted: Boosted
    event: NonNegativeInt
    lines: tuple[tuple[float, float, float], ...]
    """For each card: an intercept, the weight of its own log odds, and that of one point."""
    alone: RiskScores
    scores: CombinedScores

    def probabilities(self, own: Table, others_points: Codes) -> Floats:
        """`others_points` has a column for each card: the total, less the holder's part."""
        intercept, of_own, of_point = np.transpose(self.lines)
        log_odds = intercept + of_own * self.boosted.log_odds(own) + of_point * others_points
        return by_class(expit(np.clip(log_odds, -30, 30)), self.event)

    def probabilities_alone(self, own: Table) -> Floats:
        return by_class(expit(self.boosted.log_odds(own)), self.event)


def combine(
    boosted: Boosted,
    outcomes: list[int],
    tables: Sequence[OthersPoints],
    own: Table,
    truth: Codes,
    codes_of: CodesOf,
) -> Combined:
    """From the test rows. `truth` and `outcomes` are places among the scorecard's classes."""
    by_outcome = {table.outcome: table for table in tables}
    lines, alone, summed, gains = [], [], [], []
    for outcome, log_odds in zip(outcomes, boosted.log_odds(own).T, strict=True):
        alone.append(risk_scores(*exact_table(truth == outcome, expit(log_odds))))
        summed.append(alone[-1])
        table, line, (auc, interval) = (
            by_outcome.get(outcome),
            (0.0, 1.0, 0.0),
            (alone[-1].auc, alone[-1].auc_ci),
        )
        if auc is not None and interval is not None:
            gain, doubt, error = 0.0, 0.0, (interval[1] - interval[0]) / 2 / Z_95
            if table:
                codes = table.own.points(codes_of) if table.own else np.zeros(own.rows, np.int32)
                joint = _Joint(table, truth == outcome, log_odds, codes)
                line, summed[-1], gain, doubt, of_sum = joint.best_sum()
                # The more of the sum is the others', the more the gain rests on `auc` being right.
                share = min(1, abs(gain) / max(auc + gain - 0.5, 1e-9))
                doubt, error = np.hypot(doubt, share * error), np.hypot(doubt, of_sum)
            gains.append((auc + gain, error, gain, doubt))
        lines.append(line)
    scores = CombinedScores()
    if gains:
        aucs, errors, gained, doubts = np.transpose(gains)
        auc, reach = float(np.clip(aucs.mean(), 0, 1)), Z_95 * error_of_mean(errors)
        scores = CombinedScores(**dict(summed[0]) if len(summed) == 1 else {}).replace(
            auc=auc,
            auc_ci=(max(auc - reach, 0), min(auc + reach, 1)),
            gain_ci=[gained.mean() + sign * Z_95 * error_of_mean(doubts) for sign in (-1, 1)],
        )
    of_alone = alone[0] if len(alone) == 1 else macro_scores(alone)
    return Combined(boosted=boosted, event=outcomes[0], lines=lines, alone=of_alone, scores=scores)


class _Joint:
    """The test rows by the label, by steps of the holder's log odds, and by the others' code.

    The codes have one free distribution, which the label and the log odds each tilt.
    """

    def __init__(
        self, table: OthersPoints, has_outcome: Flags, log_odds: Floats, own_codes: Codes
    ) -> None:
        self.table, self.points = table, np.array(table.points)
        self.cells = np.reshape(table.cells, (2, -1, len(self.points)))
        cuts = np.quantile(log_odds, np.linspace(0, 1, _STEPS + 1)[1:-1])
        step = np.unique(np.searchsorted(cuts, log_odds), return_inverse=True)[1]
        self.steps = np.bincount(step, log_odds) / np.bincount(step)
        self.people = np.zeros((*self.cells.shape[:2], len(self.steps)))
        np.add.at(self.people, (has_outcome.astype(int), own_codes, step), 1)
        # The table may be of more people, or of a cohort whose members the holder does not know.
        exact, counted = self.people.sum(axis=2), self.cells.sum(axis=2)
        noise = table.variance * len(self.points)
        if abs(counted.sum() - exact.sum()) > 4 * np.sqrt(noise * exact.size) + 1:
            usual = max(counted.sum() / exact.sum(), 0.01)
            ratios = (exact * counted * usual**2 + noise * usual) / (
                (exact * usual) ** 2 + noise + 1e-9
            )
            self.people *= np.maximum(ratios, usual / 20)[..., None]
        self.by_step = self.people.sum(axis=1)
        means = self.by_step @ self.steps / self.by_step.sum(axis=1)
        off = self.steps - means[:, None]
        self.placed = off / np.sqrt(np.average(off**2, weights=self.by_step) + 1e-9)
        self.shares = (np.array(table.shares) + 2) / (np.array(table.shares) + 2).sum()
        off = self.points - self.shares @ self.points
        self.scaled = off / np.sqrt(self.shares @ off**2 + 1e-9)

    def codes(self, terms: Floats) -> Floats:
        """The chance of each code, by label and step. `terms` are standard normal a priori."""
        table, scaled = self.table, self.scaled
        separation = table.separation + _PULL * (_USUAL_SEPARATION - table.separation)
        separation += terms[0] * _DOUBT_OF_SEPARATION * (1 + abs(separation))
        correlation = np.tanh(
            np.arctanh(np.clip(table.correlation, -0.9, 0.9))
            + _UNSEEN_OVERLAP
            + _DOUBT_OF_CORRELATION * terms[1]
        )
        tilt = separation * np.array([[0], [1]]) + correlation * self.placed
        tilted = (tilt[..., None] * scaled - (correlation * scaled) ** 2 / 2) / (
            1.01 - correlation**2
        )
        free = 0.3 * terms[2] * scaled + 0.15 * terms[3] * scaled**2 + 0.4 * terms[4:]
        return np.asarray(softmax(np.log(self.shares) + free + tilted, axis=-1))

    def misfit(self, terms: Floats) -> Floats:
        expected = self.people @ self.codes(terms)
        spread = np.sqrt(self.table.variance + 1 + np.maximum(expected + self.cells, 0) / 2)
        return np.asarray(np.append((self.cells - expected) / spread, terms))

    def line(self, terms: Floats, own: Floats) -> Floats:
        """The sum that is nearest to the log odds of Bayes' rule."""
        chances = self.codes(terms) + 1e-12
        log_odds = (own[0] + own[1] * self.steps)[:, None] + np.log(chances[1] / chances[0])
        people = (self.by_step[..., None] * chances).sum(axis=0)
        weights = np.sqrt(people * expit(log_odds) * expit(-log_odds)).ravel()
        steps, points = np.meshgrid(self.steps, self.points, indexing="ij")
        design = np.column_stack([np.ones(steps.size), steps.ravel(), points.ravel()])
        return np.asarray(np.linalg.lstsq(design * weights[:, None], log_odds.ravel() * weights)[0])

    def table_of(self, terms: Floats, line: Floats) -> tuple[Floats, Floats]:
        """The people by label at each value of the sum, and those values."""
        cells = (self.by_step[..., None] * self.codes(terms)).reshape(2, -1).T
        return cells, line[0] + np.add.outer(line[1] * self.steps, line[2] * self.points).ravel()

    def best_sum(self) -> tuple[tuple[float, float, float], RiskScores, float, float, float]:
        """The line, its scores, its gain in AUC, that gain's error, and the sample's error."""
        from scipy.optimize import least_squares

        fit = least_squares(self.misfit, np.zeros(4 + len(self.points)), max_nfev=40)
        root = np.linalg.cholesky(np.linalg.inv(fit.jac.T @ fit.jac))
        normal = np.random.default_rng(0).standard_normal((_DRAWS // 2, len(fit.x)))
        draws = fit.x + np.vstack([normal, -normal]) @ root.T
        own, _ = calibration_line(self.by_step.T, self.steps, 0, (0.3, 0.2))
        lines = np.array([self.line(terms, own) for terms in draws])
        line, alone = lines.mean(axis=0), np.array([*own, 0])
        # The less sure the weight of the others' points is, the nearer the sum stays to the own.
        trust = np.clip(1 - _CAUTION * lines[:, 2].std() / max(line[2], 1e-12), 0, 1)
        line = alone + trust * (line - alone)
        line[1] = max(line[1], 0)
        cells, log_odds = self.table_of(fit.x, line)
        shift, slope = calibration_line(cells, log_odds, 0, (0.3, _DOUBT_OF_SLOPE))[0]
        line = line * slope + [shift, 0, 0]
        tables = [self.table_of(terms, line) for terms in draws]
        areas = np.array([area_under_curve(*table) for table in tables])
        gain = areas[:, 0].mean() - area_under_curve(*self.table_of(fit.x, alone))[0]
        cells, log_odds = np.mean([table[0] for table in tables], axis=0), tables[0][1]
        of_others = line[2] ** 2 * np.cov(self.points, aweights=self.shares, ddof=0)
        share = min(of_others / (np.cov(log_odds, aweights=cells.sum(axis=1), ddof=0) + 1e-12), 1)
        # The holder knows its own part exactly, so only the others' share has the table's noise.
        noise = self.table.variance * share**2 * len(self.points) / len(cells)
        scores = risk_scores(cells, expit(log_odds), noise)
        gain -= _FLATTERY * areas[:, 0].std()
        doubt = np.hypot(_WIDENING * areas[:, 0].std(), _MISFIT * gain)
        return tuple(line.tolist()), scores, gain, doubt, areas[:, 1].mean() ** 0.5
