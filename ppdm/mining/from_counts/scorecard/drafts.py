"""A score before it is rounded to points, and the small digits in which a total is counted.

Noise is added to every cell, so a table of each total of points would be mostly noise. The parties
round their parts more coarsely for a count. Made-up people show what that rounding does.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import expit, logit, ndtr, ndtri

from ppdm.common.data.table import Codes, Floats
from ppdm.common.model.asking import PublicFacts
from ppdm.common.model.bands import Bands
from ppdm.common.model.queries import Band, Part, Points, Term
from ppdm.common.model.scorecard import LOG_ODDS_PER_POINT, reach_of, total_of
from ppdm.measures.utility.risk_scores import area_under_curve
from ppdm.mining.from_counts.scorecard.rounds import Round
from ppdm.mining.from_counts.scorecard.weights import Overlap

_STAND_INS = 4000


class StandIns:
    """Made-up people whose bands have the shares and correlations that were counted."""

    def __init__(self, overlap: Overlap) -> None:
        normal = np.random.default_rng(0).standard_normal((_STAND_INS, len(overlap.columns)))
        ranks = ndtr(normal @ np.linalg.cholesky(overlap.total).T / np.diag(overlap.total) ** 0.5)
        self._codes: dict[str, Codes] = {}
        for column, score, rank in zip(overlap.columns, overlap.scores, ranks.T, strict=True):
            order = np.argsort(score, kind="stable").astype(np.int32)
            ends = np.cumsum(column.shares[order])[:-1]
            self._codes[column.bands.name] = order[np.searchsorted(ends, rank)]

    def codes(self, bands: Bands) -> Codes:
        return self._codes[bands.name]

    def sums(self, terms: Sequence[Term]) -> Floats:
        found = (np.take(term.points, self.codes(term.columns[0])) for term in terms)
        return sum(found, np.zeros(_STAND_INS))


def terms_of(overlap: Overlap, weights: Floats, *, is_whole: bool = False) -> list[Term]:
    """A column whose bands all get the same points has none."""
    terms = []
    for column, score, weight in zip(overlap.columns, overlap.scores, weights, strict=True):
        points = np.round(score * weight, 0 if is_whole else 4) + 0.0
        if np.ptp(points):
            terms.append(Term(columns=[column.bands], points=points.tolist()))
    return terms


@dataclass(frozen=True, eq=False)
class Draft:
    """One outcome's log odds are `intercept`, plus `unit` times the sum of its terms."""

    outcome: int
    rate: float
    overlap: Overlap
    people: StandIns
    weights: Floats
    optimism: float
    unit: float = 1
    surprises: float = 0
    """The share of people of whom the points may tell nothing, for all that the counts show."""

    @classmethod
    def of(cls, overlap: Overlap, outcome: int, rate: float, training: float) -> Self:
        weights = overlap.weights(range(len(overlap.columns)))
        optimism = overlap.optimism(weights, rate, training)
        return cls(outcome, rate, overlap, StandIns(overlap), weights, optimism)

    def in_points(self, slope: float, surprises: float) -> Self:
        weights = self.weights * slope / LOG_ODDS_PER_POINT
        return replace(self, weights=weights, unit=LOG_ODDS_PER_POINT, surprises=surprises)

    def risks(self, log_odds: Floats) -> Floats:
        risks = expit(np.clip(log_odds, -25, 25))
        return np.asarray(risks + self.surprises * (self.rate - risks))

    @cached_property
    def terms(self) -> list[Term]:
        return terms_of(self.overlap, self.weights, is_whole=self.unit != 1)

    @cached_property
    def intercept(self) -> float:
        """With which the mean risk is the outcome's rate."""
        log_odds, intercept = self.unit * self.people.sums(self.terms), logit(self.rate)
        for _ in range(30):
            intercept += logit(self.rate) - logit(
                expit(np.clip(intercept + log_odds, -30, 30)).mean()
            )
        return float(intercept)

    @property
    def log_odds(self) -> Floats:
        """Each stand-in's."""
        return self.intercept + self.unit * self.people.sums(self.terms)


def against_the_rest(label: Bands, outcome: int) -> Band:
    return Band.of(label, [*(int(code == outcome) for code in range(label.named)), None, None])


def levels_for(
    facts: PublicFacts, this: Round, classes: Floats, draft: Draft, drafts: Sequence[Draft]
) -> int:
    """More codes for a total where the rarer class stands out further from the noise."""
    people = classes.sum() * min(draft.rate, 1 - draft.rate)
    if this.rows == "test":
        people *= facts.config.test_share / (1 - facts.config.test_share)
    return int(np.clip(2.5 * this.clarity(people, len(drafts), facts.people) ** 0.5, 4, 60))


def by_party(terms: Sequence[Term]) -> dict[str, list[Term]]:
    parties: dict[str, list[Term]] = {}
    for term in terms:
        parties.setdefault(term.columns[0].party, []).append(term)
    return parties


def whole_part(terms: Sequence[Term]) -> Part:
    low, high = reach_of(terms)
    return Part(terms=terms, low=low, high=high)


@dataclass(frozen=True, eq=False)
class Coarse:
    digit: Points
    means: Floats
    """The mean of the exact sum, for each code."""
    sums: Floats
    codes: Codes
    """Each stand-in's exact sum, and its code."""

    def expectation(self, log_odds: Floats) -> tuple[float, float]:
        """How much further the exact sum parts the classes than the codes, and the codes' AUC."""
        cells = expit(np.clip(np.outer(log_odds, [-1, 1]), -30, 30))
        exact, rounded = (
            min(area_under_curve(cells, by)[0], 1 - 1e-9)
            for by in (self.sums, self.means[self.codes])
        )
        sharpening = np.clip(ndtri(exact) / ndtri(rounded), 1, 1.3) if rounded > 0.501 else 1
        return float(sharpening), rounded

    def log_odds(self, slope: float, intercept: float) -> Floats:
        """Of each code, which are less extreme than those of its mean."""
        blur = np.var(self.sums - self.means[self.codes]) * slope**2
        return np.asarray((intercept + slope * self.means) / np.sqrt(1 + np.pi * blur / 8))


def coarse(terms: Sequence[Term], people: StandIns, levels: int) -> Coarse:
    """The terms' total in about so many codes."""
    parties, sums = list(by_party(terms).values()), people.sums(terms)
    tail = 0.3 / levels**1.5
    ends = np.array([np.quantile(people.sums(own), [tail, 1 - tail]) for own in parties])
    for own, end in zip(parties, ends, strict=True):
        if end[0] == end[1]:
            end[:] = [sum(extreme(term.points) for term in own) for extreme in (min, max)]
    spans = ends[:, 1] - ends[:, 0]
    step = spans.sum() / max(levels - 1, len(parties))
    parts = []
    for own, middle, span in zip(parties, ends.mean(axis=1), spans, strict=True):
        high = max(round(span / step), 1)
        shift = (high / 2 - middle / step) / len(own)
        scaled = (np.round(np.divide(term.points, step) + shift, 4).tolist() for term in own)
        rescaled = [Term(columns=t.columns, points=p) for t, p in zip(own, scaled, strict=True)]
        parts.append(Part(terms=rescaled, low=0, high=high))
    digit, codes = Points(parts=parts), total_of(parts, people.codes, _STAND_INS)
    # A code that few stand-ins have takes its mean from the line through the others.
    slope = np.mean((codes - codes.mean()) * sums) / codes.var() if codes.var() else step
    line = sums.mean() + slope * (np.arange(digit.width) - codes.mean())
    found, sizes = (np.bincount(codes, each, digit.width) for each in (sums, None))
    return Coarse(digit, (found + 10 * line) / (sizes + 10), sums, codes)
