"""The ways in which a release may move a number's rank, as a fixed family of copulas.

Normal copulas are exact for noise on levels, and near for most other methods. The bands are those
of rank swapping (Herranz, Matwin, Nin and Torra, "Classifying Data from Protected Statistical
Datasets"). Working on ranks, none is misled by a rising disguise or an extreme value.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.special import ndtr, ndtri

from ppdm.common.data.table import Codes, Floats, Positions

_TAIL = np.r_[0, ndtr(np.linspace(-3.7, -1.9, 11))]
EDGES = np.r_[_TAIL, np.linspace(0.04, 0.96, 93), 1 - _TAIL[::-1]]
"""Of the grid of ranks: percentiles, and finer in the tails, where rare values lie."""
_STRENGTHS = np.geomspace(0.02, 8, 36)
_WINDOWS = np.geomspace(0.01, 1, 24)
_SWAP_WINDOWS, _EDGE_BLUR = np.geomspace(0.03, 0.6, 40), 0.005
STRAY = 1e-3
"""The share of values that may land anywhere, so that one of them cannot rule a person out."""


@dataclass(frozen=True)
class RankBins:
    """A column's values, as spans of the grid. Equal values share a bin."""

    cuts: Floats
    lows: Positions
    highs: Positions
    middles: Floats
    shares: Floats

    @classmethod
    def of(cls, sample: Floats) -> RankBins:
        values, counts = np.unique(sample[~np.isnan(sample)], return_counts=True)
        if not len(values):
            return cls(
                np.zeros(0), np.array([0]), np.array([len(EDGES) - 1]), np.zeros(1), np.ones(1)
            )
        ranks = np.r_[0, np.cumsum(counts)] / counts.sum()
        nearest = np.searchsorted((EDGES[1:] + EDGES[:-1]) / 2, ranks)
        holding = np.searchsorted(EDGES, (ranks[1:] + ranks[:-1]) / 2) - 1
        narrow = nearest[1:] == nearest[:-1]
        lows = np.where(narrow, holding, nearest[:-1])
        highs = np.where(narrow, holding + 1, nearest[1:])
        first = np.flatnonzero(np.r_[True, (np.diff(lows) != 0) | (np.diff(highs) != 0)])
        last = np.r_[first[1:], len(values)] - 1
        cuts = values[last[:-1]] / 2 + values[first[1:]] / 2
        shares = ranks[last + 1] - ranks[first]
        return cls(cuts, lows[first], highs[first], values[(first + last) // 2], shares)

    def __len__(self) -> int:
        return len(self.lows)

    def codes(self, values: Floats) -> Codes:
        bins = np.searchsorted(self.cuts, values)
        return np.where(np.isnan(values), -1, bins).astype(np.int32)


def lifts(
    original: RankBins, released: RankBins, a: Positions, b: Positions, which: int | slice
) -> Floats:
    """P(released bin b | original bin a) / P(b), under one copula or along a last axis."""
    below = _distributions()[:, :, which] if isinstance(which, slice) else _distribution(which)
    left, right, low, high = (
        original.lows[a],
        original.highs[a],
        released.lows[b],
        released.highs[b],
    )
    joint = below[right, high] - below[left, high] - below[right, low] + below[left, low]
    apart = (EDGES[right] - EDGES[left]) * (EDGES[high] - EDGES[low])
    apart = apart[..., None] if isinstance(which, slice) else apart
    return np.asarray((1 - STRAY) * np.maximum(joint, 0) / apart + STRAY)


def count() -> int:
    return int(_distributions().shape[2])


@cache
def _distribution(which: int) -> Floats:
    return np.ascontiguousarray(_distributions()[:, :, which])


@cache
def _distributions() -> Floats:
    """Each copula's distribution function, by original edge, released edge and copula."""
    masses = np.diff(EDGES)
    kernels = np.stack(list(_kernels()))
    scales = np.ones((len(kernels), len(masses), 1))
    for _ in range(30):  # Sinkhorn's scaling makes both margins uniform.
        scales = np.sqrt(scales * masses[:, None] / (kernels @ scales))
    joint = kernels * scales * scales.transpose(0, 2, 1)
    below = np.pad(joint.cumsum(axis=1).cumsum(axis=2), ((0, 0), (1, 0), (1, 0)))
    return np.ascontiguousarray(below.transpose(1, 2, 0))


def _kernels() -> Iterator[Floats]:
    """Each joint distribution on the grid, up to the scales of its rows and columns."""
    ranks, masses = (EDGES[1:] + EDGES[:-1]) / 2, np.diff(EDGES)
    scores, apart = ndtri(ranks), np.outer(masses, masses)
    yield apart
    for strength in _STRENGTHS:
        correlation = (1 + strength**2) ** -0.5
        precision = correlation / (1 - correlation**2)
        yield apart * np.exp(-precision * np.subtract.outer(scores, scores) ** 2 / 2)
    distances = np.abs(np.subtract.outer(ranks, ranks))
    for window in _WINDOWS:
        yield apart * np.exp(-((2 * distances / window - 1) ** 2) / 2)
        yield apart * ndtr((1 - distances / window) * 12)
    # A swap takes a partner that is still free, and a far one is up to twice as likely to be.
    for window in _SWAP_WINDOWS:
        within = np.minimum(distances / window, 1)
        yield apart * 2**within * ndtr((window - distances) / _EDGE_BLUR)
