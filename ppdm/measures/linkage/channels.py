"""Each column's transition matrix, as an attacker who is not told the method learns it.

A matrix is chosen from a fixed family, by the likelihood of other people's pairs of original and
released values. A pair that helped to choose it is never scored with it: in a wide table, that
would link people from pure noise.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, ndtr, softmax

from ppdm.common.data.table import Codes, Floats, Numbers, Positions, Rows
from ppdm.measures.linkage import copulas
from ppdm.measures.linkage.category_transitions import CategoryTransitions

_KEPT = np.r_[0, expit(np.linspace(-4, 9, 53))]
"""The chances that a category is kept rather than drawn again."""
_FACTORS = np.geomspace(0.03, 3, 20)
"""The deviations of a random factor around 1."""
_MAX_CELLS = 2**14
_PRIOR_ROWS = 4.0 ** np.arange(7)
"""How many rows the family's matrix may count for, beside the rows that were seen."""


@dataclass(frozen=True)
class Costs:
    """Released code b costs a holder of a `scales[b] * costs[starts[b] + recoded[a]]`.

    That is −2 log P(b | a), up to a constant for each b. The last b and a are a missing value's.
    """

    starts: Positions
    scales: Floats
    costs: Floats
    recoded: Codes


class Channel(ABC):
    """One column on both sides, as codes, with the family of matrices that may join them."""

    shape: tuple[int, int]
    """The number of original codes, and of released ones."""

    @abstractmethod
    def original(self, rows: Rows) -> Codes: ...

    @abstractmethod
    def released(self, rows: Rows) -> Codes: ...

    @abstractmethod
    def lifts(self, a: Positions, b: Positions, which: int | slice) -> Floats:
        """P(b | a) / P(b) under one matrix of the family, or along a last axis under many."""

    def log_likelihoods(self, training: Sequence[Positions]) -> Floats:
        """By training set and matrix."""
        pairs = [self._pairs(rows) for rows in training]
        cells = np.unique(np.concatenate(pairs))
        counts = [np.bincount(np.searchsorted(cells, each), minlength=len(cells)) for each in pairs]
        return np.asarray(
            counts @ np.log(self.lifts(*np.divmod(cells, self.shape[1]), slice(None)))
        )

    def costs(self, which: int, training: Positions) -> Costs:
        held, shown = self.shape
        lifts = np.ones((shown + 1, held + 1))
        known = self.lifts(np.arange(held)[:, None], np.arange(shown), which)
        if held * shown <= 2 * len(training):
            counts = np.bincount(self._pairs(training), minlength=held * shown)
            known = _refined(known, counts.reshape(self.shape))
        lifts[:-1, :-1] = known.T
        costs = 2 * np.log(lifts.max(axis=1, keepdims=True) / lifts)
        starts = np.arange(shown + 1) * (held + 1)
        return Costs(starts, np.ones(shown + 1), costs.ravel(), np.arange(held + 1, dtype=np.int32))

    def _pairs(self, rows: Positions) -> Positions:
        a, b = self.original(rows), self.released(rows)
        return (a.astype(np.intp) * self.shape[1] + b)[(a >= 0) & (b >= 0)]


class NumberChannel(Channel):
    """A number's rank moves by one of the copulas, or its value by a random factor."""

    def __init__(self, original: Numbers, released: Numbers, sample: Positions) -> None:
        self._columns = original, released
        self._bins = (
            copulas.RankBins.of(original.at(sample)),
            copulas.RankBins.of(released.at(sample)),
        )
        self.shape = len(self._bins[0]), len(self._bins[1])
        # A short table is coded once. Of a long one, most rows may never be needed.
        whole = len(sample) == len(original)
        self._codes = (
            list(map(copulas.RankBins.codes, self._bins, (original.values, released.values)))
            if whole
            else []
        )

    def original(self, rows: Rows) -> Codes:
        return self._coded(0, rows)

    def released(self, rows: Rows) -> Codes:
        return self._coded(1, rows)

    def lifts(self, a: Positions, b: Positions, which: int | slice) -> Floats:
        if isinstance(which, slice):
            by_factor = self._by_factor(a[:, None], b[:, None], _FACTORS)
            return np.hstack([copulas.lifts(*self._bins, a, b, which), by_factor])
        if which < copulas.count():
            return copulas.lifts(*self._bins, a, b, which)
        return self._by_factor(a, b, _FACTORS[which - copulas.count()])

    def _by_factor(self, a: Positions, b: Positions, deviation: Floats) -> Floats:
        original, released = self._bins
        values, edges = original.middles[a], np.r_[-np.inf, released.cuts, np.inf]
        width = np.maximum(deviation * np.abs(values), 1e-150)
        chances = ndtr((edges[b + 1] - values) / width) - ndtr((edges[b] - values) / width)
        return np.asarray((1 - copulas.STRAY) * chances / released.shares[b] + copulas.STRAY)

    def _coded(self, side: int, rows: Rows) -> Codes:
        if self._codes:
            return self._codes[side][rows]
        return self._bins[side].codes(self._columns[side].at(rows))


class CategoryChannel(Channel):
    """A category is kept, under whatever name, or else drawn again from its column."""

    def __init__(self, transitions: CategoryTransitions) -> None:
        self._transitions = transitions
        self._partners = transitions.partners
        self._shares = np.maximum(transitions.shown, 1) / transitions.rows
        self.shape = len(self._partners), len(self._shares)

    def original(self, rows: Rows) -> Codes:
        return self._transitions.original.codes[rows]

    def released(self, rows: Rows) -> Codes:
        return self._transitions.released.codes[rows]

    def lifts(self, a: Positions, b: Positions, which: int | slice) -> Floats:
        if_kept = (self._partners[a] == b) / self._shares[b]
        return np.asarray(1 + np.multiply.outer(if_kept - 1, _KEPT[which]))

    def costs(self, which: int, training: Positions) -> Costs:
        held, shown = self.shape
        if held * shown <= _MAX_CELLS:
            return super().costs(which, training)
        # No matrix is built: each code reads one run of ones, shifted to put the 0 at its holders.
        costs = np.ones(2 * shown + 2)
        costs[shown] = 0
        scales = 2 * np.log1p(_KEPT[which] / (1 - _KEPT[which]) / self._shares)
        recoded = np.append(self._partners, np.int32(-1))
        return Costs(shown - np.r_[:shown, 0], np.append(scales, 0), costs, recoded)


def learned_costs(channels: Sequence[Channel], training: Sequence[Positions]) -> list[list[Costs]]:
    """By training set and channel. The channels are of one kind."""
    if not channels:
        return [[] for _ in training]
    evidence = np.stack([channel.log_likelihoods(training) for channel in channels], axis=1)
    return [
        [channel.costs(which, rows) for channel, which in zip(channels, chosen, strict=True)]
        for rows, chosen in zip(training, map(_likeliest, evidence), strict=True)
    ]


def _likeliest(log_likelihoods: Floats) -> list[int]:
    """Each column's matrix. Columns are mostly treated alike, so they share a prior.

    It is fitted by EM: Kiefer and Wolfowitz's empirical Bayes.
    """
    likelihoods = softmax(log_likelihoods, axis=1)
    prior = np.ones(likelihoods.shape[1])
    for _ in range(30):
        prior = prior * (likelihoods.T @ (1 / (likelihoods @ prior)))
    return [int(which) for which in (likelihoods * prior).argmax(axis=1)]


def _refined(lifts: Floats, counts: Positions) -> Floats:
    """Move towards the counts that were seen, as far as predicts a left-out row best.

    So a method outside the family is learned too, given enough rows.
    """
    shares = (counts.sum(axis=0) + 0.5) / (counts.sum() + 0.5 * counts.shape[1])
    expected = lifts * shares
    expected /= expected.sum(axis=1, keepdims=True)
    holders = counts.sum(axis=1)
    a, b = np.nonzero(counts)
    seen, weights = counts[a, b], _PRIOR_ROWS[:, None]
    left_out = (seen - 1 + weights * expected[a, b]) / (holders[a] - 1 + weights)
    gains = np.log(left_out / expected[a, b]) @ seen
    if gains.max() <= 1:  # Akaike's charge for the one weight that is chosen.
        return lifts
    weight = _PRIOR_ROWS[gains.argmax()]
    return np.asarray((counts + weight * expected) / (holders[:, None] + weight) / shares)
