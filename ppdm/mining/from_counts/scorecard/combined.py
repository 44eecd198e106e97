"""At the label's holder: its own boosted model, with the other parties' points added.

The holder never sees a test person's points from the others. It has a noisy table of them by the
label and by its own scorecard points, and fits how they shift with the label and with its own
model. That gives their weight, and the scores that the sum would get.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from pydantic import NonNegativeFloat, NonNegativeInt
from scipy.special import expit, softmax

from ppdm.common.basics import limits
from ppdm.common.basics.frozen import Frozen
from ppdm.common.data.table import Codes, Flags, Floats, Table
from ppdm.common.model.metrics import RiskScores
from ppdm.common.model.queries import CodesOf, Part
from ppdm.common.model.scorecard import Scorecard, by_class
from ppdm.measures.utility.risk_scores import (
    Z_95,
    area_under_curve,
    calibration_line,
    exact_table,
    macro_scores,
    risk_scores,
)
from ppdm.mining.from_counts.scorecard.boosted import Boosted

_STEPS, _DRAWS = 40, 60
_CAUTION = 0.3
_DOUBT_D, _DOUBT_R, _MORE_R = 0.25, 0.25, 0.05


class OthersPoints(Frozen):
    """One outcome's noisy table of the test rows: by the label, by `own`, and by `points`."""

    outcome: NonNegativeInt
    own: Part | None
    points: tuple[float, ...]
    """The others' mean total, for each code."""
    cells: tuple[float, ...]
    variance: NonNegativeFloat
    shares: tuple[NonNegativeFloat, ...]
    separation: float
    correlation: float
    """What the training rows lead one to expect: the codes of people without the outcome, how far
    the outcome shifts them in standard deviations, and their correlation with `own`."""


class Combined(Frozen):
    """The holder's private model. As JSON, it is all that later scoring needs besides the card."""

    boosted: Boosted
    event: NonNegativeInt
    lines: tuple[tuple[float, float, float], ...]
    """For each card: an intercept, the weight of its own log odds, and that of one point."""

    def probabilities(self, own: Table, others_points: Codes) -> Floats:
        """`others_points` has a column for each card: the total, less the holder's part."""
        intercept, of_own, of_point = np.transpose(self.lines)
        log_odds = intercept + of_own * self.boosted.log_odds(own) + of_point * others_points
        return by_class(expit(np.clip(log_odds, -30, 30)), self.event)

    def probabilities_alone(self, own: Table) -> Floats:
        return by_class(expit(self.boosted.log_odds(own)), self.event)


def combine(
    scorecard: Scorecard,
    tables: Sequence[OthersPoints],
    own: Table,
    truth: Codes,
    is_test: Flags,
    codes_of: CodesOf,
) -> tuple[Combined, dict[str, Any]]:
    """The model, and report.json's "alone" and "combined".

    The rows are the study's labelled people, in its order. `truth` has their places among the
    scorecard's classes, and `codes_of` their bands in the holder's columns.
    """
    outcomes = [scorecard.classes.index(card.outcome) for card in scorecard.cards]
    boosted = Boosted.fit(
        own.take(np.flatnonzero(~is_test)[: limits.ALONE_ROWS]), truth[~is_test], outcomes
    )
    return with_points(boosted, outcomes, tables, own, truth, is_test, codes_of)


def with_points(
    boosted: Boosted,
    outcomes: list[int],
    tables: Sequence[OthersPoints],
    own: Table,
    truth: Codes,
    is_test: Flags,
    codes_of: CodesOf,
) -> tuple[Combined, dict[str, Any]]:
    rows, by_outcome = np.flatnonzero(is_test)[: limits.ALONE_ROWS], {t.outcome: t for t in tables}
    lines, alone, combined = [], [], []
    for outcome, log_odds in zip(outcomes, boosted.log_odds(own.take(rows)).T, strict=True):
        has_outcome = truth[rows] == outcome
        alone.append(risk_scores(*exact_table(has_outcome, expit(log_odds))))
        table, line, scores = by_outcome.get(outcome), (0.0, 1.0, 0.0), alone[-1]
        if table and scores.auc is not None:
            codes = table.own.points(codes_of)[rows] if table.own else np.zeros(len(rows), np.int32)
            line, gain, error = _Joint(table, has_outcome, log_odds, codes).best_sum()
            auc = float(np.clip(scores.auc + gain, 0, 1))
            scores = RiskScores(
                auc=auc, auc_ci=(max(auc - Z_95 * error, 0), min(auc + Z_95 * error, 1))
            )
        lines.append(line)
        combined.append(scores)
    of_alone, of_both = (s[0] if len(s) == 1 else macro_scores(s) for s in (alone, combined))
    return Combined(boosted=boosted, event=outcomes[0], lines=lines), {
        "alone": {"boosted": of_alone.model_dump(mode="json")},
        "combined": of_both.model_dump(mode="json"),
    }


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
        self.by_step = self.people.sum(axis=1)
        means = self.by_step @ self.steps / self.by_step.sum(axis=1)
        off = self.steps - means[:, None]
        self.placed = off / np.sqrt(np.average(off**2, weights=self.by_step) + 1e-9)
        self.shares = (np.array(table.shares) + 2) / (np.array(table.shares) + 2).sum()
        off = self.points - self.shares @ self.points
        self.spread = np.sqrt(self.shares @ off**2 + 1e-9)
        self.scaled = off / self.spread
        # The table may be of a sample, or of a cohort whose members the holder does not know.
        exact, counted = self.people.sum(axis=2), self.cells.sum(axis=2)
        doubt = np.where(exact > 0, exact**2, 1)
        noise = table.variance * len(self.points)
        is_same = abs(counted.sum() - exact.sum()) < 4 * np.sqrt(noise * exact.size) + 1
        self.sizes = exact if is_same else exact + doubt / (doubt + noise) * (counted - exact)

    def codes(self, terms: Floats) -> Floats:
        """The chance of each code, by label and step. `terms` are standard normal a priori."""
        table, scaled = self.table, self.scaled
        separation = table.separation + terms[0] * (_DOUBT_D * abs(table.separation) + 0.1)
        correlation = np.tanh(
            np.arctanh(np.clip(table.correlation + _MORE_R, -0.9, 0.9)) + _DOUBT_R * terms[1]
        )
        tilt = separation * np.array([[0], [1]]) + correlation * self.placed
        tilted = (tilt[..., None] * scaled - (correlation * scaled) ** 2 / 2) / (
            1.01 - correlation**2
        )
        free = 0.3 * terms[2] * scaled + 0.15 * terms[3] * scaled**2 + 0.4 * terms[4:]
        return np.asarray(softmax(np.log(self.shares) + free + tilted, axis=-1))

    def misfit(self, terms: Floats, noise: Floats | None = None) -> Floats:
        mixed = self.people / np.maximum(self.people.sum(axis=2, keepdims=True), 1)
        expected = self.sizes[..., None] * (mixed @ self.codes(terms))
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
        return np.linalg.lstsq(design * weights[:, None], log_odds.ravel() * weights)[0]

    def area(self, terms: Floats, line: Floats) -> tuple[float, float, float]:
        cells = (self.by_step[..., None] * self.codes(terms)).reshape(2, -1).T
        return area_under_curve(
            cells, np.add.outer(line[1] * self.steps, line[2] * self.points).ravel()
        )

    def best_sum(self) -> tuple[tuple[float, float, float], float, float]:
        """The line, its gain in AUC over the holder's own model, and the AUC's standard error."""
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
        areas = np.array([self.area(terms, line) for terms in draws])
        gain = areas[:, 0].mean() - self.area(fit.x, alone)[0]
        return tuple(line.tolist()), gain, float(np.hypot(areas[:, 0].std(), areas[:, 1].mean() ** 0.5))
