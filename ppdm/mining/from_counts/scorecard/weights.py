"""How much of each column's evidence to use, so that no signal counts twice."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.optimize import nnls

from ppdm.common.data.table import Floats
from ppdm.common.model.asking import Counts
from ppdm.common.model.queries import Band
from ppdm.mining.from_counts.scorecard.evidence import Evidence, membership

_USUAL_OVERLAP, _USUAL_DOUBT = 0.08, 0.2
_RIDGE, _RIDGE_FOR_DOUBT = 0.03, 1.0


def coarse_score(evidence: Evidence, levels: int) -> Band:
    """A column's bands in a few groups that keep most of its score."""
    scaled = evidence.log_odds * np.sqrt(evidence.shares)[:, None]
    leading = np.linalg.svd(scaled, full_matrices=False)[2][0]
    score = evidence.log_odds @ (leading * np.sign(leading.sum() or 1))
    order = np.argsort(score, kind="stable")
    sizes = np.append(0, np.cumsum(evidence.shares[order]))
    sums = np.append(0, np.cumsum((evidence.shares * score)[order]))

    def kept(cuts: list[int]) -> float:
        ends = [0, *sorted(cuts), len(order)]
        return float(np.sum(np.diff(sums[ends]) ** 2 / (np.diff(sizes[ends]) + 0.02)))

    cuts: list[int] = []
    for _ in range(min(levels, len(order)) - 1):
        best = max(([*cuts, cut] for cut in range(1, len(order)) if cut not in cuts), key=kept)
        if not cuts or kept(best) > 1.03 * kept(cuts):
            cuts = best
    return Band.of(
        evidence.bands, np.searchsorted(sorted(cuts), np.argsort(order), "right").tolist()
    )


class Overlap:
    """For one outcome, the correlations of the columns' scores with it and with each other."""

    def __init__(
        self,
        columns: Sequence[Evidence],
        outcome: int,
        digits: Sequence[Band],
        pairs: Mapping[tuple[int, int], Counts],
    ) -> None:
        """`pairs` are tables of two digits, as shares of all people."""
        self.columns, self.outcome = columns, outcome
        self.scores = [column.log_odds[:, outcome] for column in columns]
        self.spreads, self.with_outcome = np.zeros((2, len(columns)))
        coarse, kept = [], []
        for place, (column, score) in enumerate(zip(columns, self.scores, strict=True)):
            shares, risks = column.shares, column.risks[:, outcome]
            rate = np.clip(shares @ risks, 1e-9, 1 - 1e-9)
            self.spreads[place] = spread = np.sqrt(shares @ score**2 + 1e-12)
            correlation = shares @ (score * risks) / spread / np.sqrt(rate * (1 - rate))
            self.with_outcome[place] = np.clip(correlation, 1e-6, 0.98)
            member = membership(digits[place]) * shares
            means = member @ score / member.sum(axis=1) / spread
            kept.append(np.sqrt(member.sum(axis=1) @ means**2 + 1e-6))
            coarse.append(means / kept[-1])
        found, noise = np.zeros((2, len(pairs)))
        for place, ((one, other), table) in enumerate(pairs.items()):
            seen = np.clip(coarse[one] @ table.cells @ coarse[other], -1, 1)
            # Grouping weakens a small correlation by `lost`, and a perfect one not at all.
            lost = 1 / (kept[one] * kept[other])
            found[place] = seen * lost / (1 + (lost - 1) * seen**2)
            squares = np.sum(coarse[one] ** 2) * np.sum(coarse[other] ** 2)
            noise[place] = table.variance * squares * lost**2
        self._shrink(np.array(list(pairs), int).reshape(-1, 2).T, found, noise)

    def _shrink(self, places: np.ndarray, found: Floats, noise: Floats) -> None:
        """Towards the correlation that is usual here within a class."""
        through_outcome = np.outer(self.with_outcome, self.with_outcome)
        rest = np.sqrt(1 - self.with_outcome**2)
        found = found - through_outcome[*places]
        trust = (_USUAL_DOUBT**2 / (_USUAL_DOUBT**2 + noise)) ** 2
        usual = (trust @ found + 3 * _USUAL_OVERLAP) / (trust.sum() + 3)
        doubt = (trust @ ((found - usual) ** 2 - noise) + 3 * _USUAL_DOUBT**2) / (trust.sum() + 3)
        gain = max(doubt, 0.01) / (max(doubt, 0.01) + noise)
        within = np.where(np.eye(len(rest)), rest**2, usual)
        within[*places] = within[*places[::-1]] = usual + gain * (found - usual)
        values, vectors = np.linalg.eigh(within)
        self.within = vectors * np.maximum(values, 0.01) @ vectors.T
        self.doubt = (1 - np.eye(len(rest))) * max(doubt, 0.01)
        self.doubt[*places] = self.doubt[*places[::-1]] = gain * noise
        self.total = self.within + through_outcome

    def weights(self, among: Sequence[int]) -> Floats:
        """What to multiply each weight of evidence by: 1 for a column that overlaps no other.

        This is a ridge discriminant. No weight is negative, so points never run against a column's
        own table.
        """
        weights, chosen = np.zeros(len(self.columns)), np.ix_(among, among)
        if among:
            ridge = _RIDGE + _RIDGE_FOR_DOUBT * np.sqrt(self.doubt[chosen].sum(axis=1))
            within, wanted = self.within[chosen], self.with_outcome[list(among)]
            root = np.linalg.cholesky(within + np.diag(ridge))
            solved = nnls(root.T, np.linalg.solve(root, wanted), maxiter=100 * len(among))[0]
            scale = (solved @ wanted + 1e-18) / (solved @ within @ solved + 1e-18)
            weights[list(among)] = scale * solved * np.diag(within) / wanted
        return weights

    def optimism(self, weights: Floats, rate: float, people: float) -> float:
        """The share of the score's fit to the training rows that new people will not show."""
        fitted = weights @ [column.freedom[self.outcome] for column in self.columns] / people
        real = (weights * self.spreads) @ self.with_outcome * np.sqrt(rate * (1 - rate))
        return float(fitted / (fitted + real + 1e-12))

    def separation(self, weights: Floats, rate: float) -> float:
        """How far apart the classes' mean scores lie, in standard deviations within a class."""
        scaled = weights * self.spreads
        within = scaled @ self.within @ scaled * rate * (1 - rate)
        return float(scaled @ self.with_outcome / np.sqrt(within + 1e-18))

    def correlation(self, one: Floats, other: Floats) -> float:
        """Of two weighted scores, within a class."""
        both = np.array([one, other]) * self.spreads
        covariance = both @ self.within @ both.T
        spread = np.sqrt(covariance[0, 0] * covariance[1, 1])
        return float(covariance[0, 1] / spread) if spread else _USUAL_OVERLAP
