"""What noisy tables of a column against the label say of each band's risk.

A band's effect has a Gaussian prior that is smooth along ordered bands, so a table of merged bands
still tells of each one. How strong columns tend to be is learned from all of them together.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy.special import logit, ndtri, softmax

from ppdm.common.data.table import Floats
from ppdm.common.model.bands import Bands
from ppdm.common.model.queries import Band
from ppdm.mining.from_counts.scorecard.rounds import Scaled

_STRENGTHS = np.array([0.01, 0.03, 0.06, 0.1, 0.16, 0.25, 0.4, 0.6])
"""The correlations that a column may have with a class of half the people."""
_USUAL_STRENGTHS = np.array([0.16, 0.16, 0.17, 0.17, 0.14, 0.1, 0.06, 0.04])
_WEIGHT_OF_THE_USUAL, _USUAL_COLUMNS, _TILT = 6, 25, 0.6
_TREND, _CURVE, _JUMPS = 0.55, 0.35, 0.1


@dataclass(eq=False)
class Candidate:
    bands: Bands
    tallies: list[tuple[Band, Scaled]] = field(default_factory=list)
    """Tables of its merged bands by class, on the training rows."""


@dataclass(frozen=True, eq=False)
class Evidence:
    """Each array's last axis is the outcome: one for two classes, else each class."""

    bands: Bands
    shares: Floats
    """Of people, in each band."""
    risks: Floats
    log_odds: Floats
    """Each band's weight of evidence, centred on the average person. One uncounted has none."""
    promise: float
    """The share of the label's variance that it would explain, were it known exactly."""
    strength: float
    """The share that it explains as it is known."""
    freedom: Floats
    """The degrees of freedom that were fitted to the training rows."""


def shares_of(bands: Bands) -> Floats:
    """A first guess at the share of people in each band. Most OTHER and MISSING bands are empty."""
    if not bands.sizes:
        return np.asarray(np.append(np.ones(bands.named), [0.03, 0.03]) / (bands.named + 0.06))
    sizes = np.maximum(bands.sizes, bands.variance**0.5 / 2)
    sizes[-2:] *= np.array(bands.sizes[-2:]) > 2 * bands.variance**0.5
    return np.asarray((sizes + 1e-3) / (sizes + 1e-3).sum())


def merged(bands: Bands, shares: Floats, most: int) -> Band:
    """About so many groups: neighbours for a number, and the smallest together for categories."""
    groups: list[int | None] = [None] * bands.width
    is_filled = shares > 0.15 / most**2
    if bands.kind == "category":
        is_filled[: bands.named] = True
        largest = [band for band in np.argsort(-shares, kind="stable") if is_filled[band]]
        for rank, band in enumerate(largest):
            groups[band] = min(rank, 2 * most - 1)
    else:
        # The root keeps one large band, such as the zeros, from using up the groups of the rest.
        ordered = in_equal_groups(shares[: bands.named] ** 0.5, most).tolist()
        groups[: bands.named] = ordered
        for extra, band in enumerate(np.flatnonzero(is_filled[-2:]), max(ordered, default=-1) + 1):
            groups[bands.named + band] = extra
    return Band.of(bands, groups)


def halved(bands: Bands, shares: Floats) -> Band:
    """In two groups, whatever the column is."""
    digit = merged(bands, shares, 2)
    if bands.is_ordered and bands.named > 1:
        return Band.of(bands, [*digit.groups[: bands.named], None, None])
    return Band.of(bands, [code and code % 2 for code in digit.groups])


def in_equal_groups(shares: Floats, most: int) -> np.ndarray:
    """Each one's group. Cuts fall nearest to equal sizes, and a large band is never split."""
    if len(shares) <= most:
        return np.arange(len(shares))
    ends = np.cumsum(shares)[:-1] / shares.sum()
    cuts = np.unique(np.abs(ends[:, None] - np.arange(1, most) / most).argmin(axis=0))
    return np.searchsorted(cuts, np.arange(len(shares)))


def weigh(
    candidates: Sequence[Candidate], classes: Floats, outcomes: list[int], offered: int
) -> list[Evidence]:
    """`classes` has the number of training rows in each, and `offered` that of all columns."""
    fits = [_Fit(candidate, classes, outcomes) for candidate in candidates]
    likelihoods = np.array([fit.log_likelihood for fit in fits]).reshape(-1, len(_STRENGTHS))
    # Among few columns, each tends to be stronger.
    tilt = _TILT * np.clip(np.log(_USUAL_COLUMNS / offered), -1, 1)
    prior = usual = softmax(np.log(_USUAL_STRENGTHS) + tilt * np.log(_STRENGTHS))
    for _ in range(20):
        found = softmax(likelihoods + np.log(prior), axis=1).sum(axis=0)
        prior = found + _WEIGHT_OF_THE_USUAL * usual
    return [fit.evidence(prior) for fit in fits]


class _Fit:
    """One column's posterior, for each outcome and each of `_STRENGTHS`."""

    def __init__(self, candidate: Candidate, classes: Floats, outcomes: list[int]) -> None:
        self.bands, tallies, people = candidate.bands, candidate.tallies, classes.sum()
        member = np.vstack([membership(digit) for digit, _ in tallies])
        cells = np.vstack([table.cells for _, table in tallies])
        noise = np.concatenate([np.full(len(t.cells), t.variance) for _, t in tallies])
        sampled = np.concatenate([np.full(len(t.cells), t.scale - 1) for _, t in tallies])
        sizes = _sizes(self.bands, member, cells.sum(axis=1), noise * len(classes), people)
        self.shares, self.rates = sizes / sizes.sum(), classes[outcomes] / people
        rates, self.is_counted = self.rates[:, None], member.sum(axis=0)[:, None] > 0
        # In units of the outcome's standard deviation, so that an effect is a correlation.
        excess = (cells.T[outcomes] - rates * cells.sum(axis=1)) / np.sqrt(rates * (1 - rates))
        of_noise = ((1 - rates) ** 2 + (len(classes) - 1) * rates**2) / (rates * (1 - rates))
        kernel, sums = _kernel(self.bands, self.shares), member * sizes
        # The same odds ratio is a weaker correlation with a rarer outcome.
        scales = _STRENGTHS[:, None, None] ** 2 * 4 * np.mean(rates * (1 - rates))
        signal = scales * (sums @ kernel @ sums.T)
        of_sample = sums @ member.T + np.diag(sampled * sums.sum(axis=1))
        covariance = signal + of_sample + of_noise[..., None, None] * np.diag(noise + 1e-3)
        precision = np.linalg.inv(covariance)
        solved = np.einsum("osgh,oh->osg", precision, excess)
        misfit = np.einsum("osg,og->os", solved, excess)
        self.log_likelihood = -(misfit + np.linalg.slogdet(covariance)[1]) / 2
        reach = scales * (kernel @ sums.T)
        self.means = np.einsum("sbg,osg->osb", reach, solved)
        self.variances = scales[:, 0] * np.diag(kernel) - np.sum(reach @ precision * reach, axis=-1)
        self.freedom = np.sum(signal * precision, axis=(-2, -1))

    def evidence(self, prior: Floats) -> Evidence:
        belief = softmax(self.log_likelihood + np.log(prior), axis=1)
        effect = np.einsum("os,osb->bo", belief, self.means)
        square = np.einsum("os,osb->bo", belief, self.variances + self.means**2)
        spread = self.rates * (1 - self.rates)
        risks = self.rates + effect * np.sqrt(spread)
        # A risk that noise has pushed to 0 or 1 is more likely a little way inside.
        doubt = np.maximum(square - effect**2, 1e-9) * spread
        cases, rest = ((each + np.sqrt(each**2 + doubt)) / 2 for each in (risks, 1 - risks))
        log_odds = logit(cases / (cases + rest))
        importance = spread / spread.sum()
        return Evidence(
            bands=self.bands,
            shares=self.shares,
            risks=np.clip(risks, 0, 1),
            log_odds=(log_odds - self.shares @ log_odds) * self.is_counted,
            promise=float(self.shares @ square @ importance),
            strength=float(self.shares @ effect**2 @ importance),
            freedom=np.sum(belief * self.freedom, axis=1),
        )


def membership(digit: Band) -> Floats:
    """A row for each code, with a 1 for each of its bands."""
    codes = np.array([-1 if code is None else code for code in digit.groups])
    return np.asarray(codes == np.arange(digit.width)[:, None], float)


def _sizes(bands: Bands, member: Floats, counted: Floats, noise: Floats, people: float) -> Floats:
    """The first guess was made of other people too, such as those outside a cohort."""
    guess = shares_of(bands) * people
    of_noise = bands.variance * (people / max(sum(bands.sizes), people)) ** 2
    doubt = guess + (0.2 * guess) ** 2 + of_noise if bands.sizes else guess**2 + people**2 / 25
    covariance = member * doubt @ member.T + np.diag(noise + 1e-3)
    sizes = guess + doubt * (member.T @ np.linalg.solve(covariance, counted - member @ guess))
    return np.asarray(np.maximum(sizes, guess / 20 + 1e-3))


def _kernel(bands: Bands, shares: Floats) -> Floats:
    """The prior covariance of the bands' effects, which average to nothing."""
    kernel, named = np.eye(bands.width), shares[: bands.named]
    if bands.kind != "category" and bands.named > 1:
        place = ndtri((np.cumsum(named) - named / 2) / named.sum())
        curve = np.exp(-(np.subtract.outer(place, place) ** 2) / 2)
        kernel[: bands.named, : bands.named] = (
            _TREND * np.outer(place, place) + _CURVE * curve + _JUMPS * np.eye(bands.named)
        ) * 1.5
    centring = np.eye(bands.width) - shares
    return np.asarray(centring @ kernel @ centring.T)
