"""Find a column's quantiles from noisy histograms, by splitting the cells that hold them.

Nothing here sees the data, so no choice made here bears on privacy.
"""

from __future__ import annotations

import math
from itertools import pairwise

import numpy as np

from ppdm.common.data.table import Floats
from ppdm.common.model.bands import just_above
from ppdm.secure import grid

_MAX_BANDS = 100
_FEW_VALUES = 10
_CLEAR = 2.5
"""A cell clearly holds people if its size is so many standard deviations of the noise."""
_SLACK = 0.04
"""To be rounder, a cut may miss its quantile by this share of a band."""


def most_values(bands: int) -> int:
    """A number with no more values than this gets a band for each."""
    return min(2 * bands + 2, max(bands, _FEW_VALUES))


class CutSearch:
    """Count the cells that start at `edges`, `learn` their noisy counts, `refine`, and repeat.

    The edges run from -inf to inf. The last cell, which starts at inf, is of the missing.
    """

    def __init__(self, people: int, bands: int, min_people: int, *, is_date: bool) -> None:
        self.edges: Floats = np.unique([-np.inf, *grid.first_marks(is_date=is_date), np.inf])
        self._people, self._min_people, self._is_date = people, max(min_people, 1), is_date
        self._bands = min(bands, _MAX_BANDS)
        self._few = most_values(self._bands)
        self._rounds: list[tuple[Floats, Floats, float]] = []
        self._is_settled = False

    def learn(self, counts: Floats, rho: float) -> None:
        self._rounds.append((self.edges, counts, rho))
        self._sizes = _fitted(self._rounds, self._people)[:-1]
        self._ranks = np.append(0, np.cumsum(self._sizes))
        # Under a fifth of a person, what matters is only whether a cell is empty.
        self._noise = max(sum(rho for *_, rho in self._rounds[-2:]) ** -0.5, 0.2)
        self._least = max(self._min_people - 0.5, _CLEAR * self._noise)

    def refine(self) -> bool:
        """Choose the next round's cells. False if another round would add little."""
        sizes, noise = self._sizes, max(self._rounds[-1][2] ** -0.5, 0.2)
        is_clear = sizes > _CLEAR * noise
        size, _, targets = self._plan()
        is_wanted = (sizes >= size) | (np.count_nonzero(sizes > self._least) <= self._few)
        is_wanted &= sizes >= self._min_people - 0.5
        for target in targets:
            if np.abs(self._ranks - target).min() > max(_SLACK * size, self._noise / 2):
                is_wanted[np.searchsorted(self._ranks, target) - 1] = True
        # A value such as a third is on no grid, and a cell this narrow holds nothing else.
        low, high = np.searchsorted(self._ranks[1:], self._ranks[-1] * np.array([0.1, 0.9]))
        spread = self.edges[high + 1] - self.edges[low]
        is_wanted &= np.diff(self.edges) >= np.minimum(1e-6 * abs(self.edges[1:]), 1e-4 * spread)
        added = [
            mark
            for cell in np.flatnonzero(is_clear & is_wanted)
            for mark in grid.marks(
                float(self.edges[cell]),
                float(self.edges[cell + 1]),
                pieces=min(1.5 * sizes[cell] / noise, 12.5),
                is_date=self._is_date,
            )
        ]
        if not added and self._is_settled:
            return False
        # One more round, on fewer cells, makes their sizes surer.
        self._is_settled = not added and len(self._rounds) > 1
        # Each cell adds noise, so neighbours that seem empty become one.
        is_held = sizes > self._noise
        self.edges = np.union1d(self.edges[np.r_[True, is_held[:-1] | is_held[1:], True]], added)
        return True

    def values(self) -> list[float]:
        """The few values that nearly everyone has, if there are such."""
        edges, sizes = self._rounds[-1][0], self._sizes
        is_common = sizes > self._least
        is_single = np.nextafter(edges[:-1], np.inf) == edges[1:]
        rest = sizes[~is_common].sum()
        if is_common.sum() > self._few or (is_common & ~is_single).any():
            return []
        is_nearly_all = rest < min(0.1 * sizes.sum(), self._least * is_common.sum())
        return list(edges[:-1][is_common].tolist()) if is_nearly_all else []

    def cuts(self) -> list[float]:
        edges, ranks = self._rounds[-1][0].tolist(), self._ranks
        size, fixed, targets = self._plan()
        places = {0, len(edges) - 1, *fixed}
        is_plain = [place in places or not grid.is_above(edge) for place, edge in enumerate(edges)]
        for target in targets:
            miss = np.where(is_plain, np.abs(ranks - target), np.inf)
            near = np.flatnonzero(miss <= max(_SLACK * size, self._noise / 2, miss.min() + 0.25))
            places.add(min(near.tolist(), key=lambda at: (self._detail(edges[at]), miss[at])))
        kept = sorted(places)
        while len(kept) > 2 and (sizes := np.diff(ranks[kept])).min() < self._least:
            thin = int(sizes.argmin())
            inner = [place for place in kept[thin : thin + 2] if place in kept[1:-1]]
            kept.remove(max(inner, key=lambda at: (at not in fixed, self._detail(edges[at]))))
        median = int(np.abs(ranks - ranks[-1] / 2).argmin())
        inner = [place for place in fixed or [median] if 0 < place < len(edges) - 1]
        is_enough = ranks[-1] > max(self._least, 2 * self._min_people)
        if len(kept) == 2 and self._bands > 1 and inner and is_enough:
            # A cut that may be of no use is better than none. Rare values are mostly the high ones.
            are_low = ranks[inner[0]] > ranks[-1] - ranks[inner[-1]] + 1.5 * self._noise
            kept.insert(1, inner[0 if are_low else -1])
        return sorted({self._roundest(place) for place in kept[1:-1]})

    def _roundest(self, place: int) -> float:
        """The roundest cut that parts the same people as this edge, as far as the noise shows."""
        edges = self._rounds[-1][0]
        same = edges[np.abs(self._ranks - self._ranks[place]) < self._noise / 2]
        tried = np.unique(np.concatenate([edges for edges, *_ in self._rounds]))
        cut = float(edges[place])
        if np.isfinite(same).all():
            gap = tried[(same[0] <= tried) & (tried <= same[-1])].tolist()
            if cut == grid.above(0):  # Zeros stay apart, but counts read better "from 1".
                gap = [1.0] if 1 in gap else []
            cut = min([cut, *reversed(gap)], key=self._detail)
        return just_above(math.nextafter(cut, -math.inf)) if grid.is_above(cut) else cut

    def _detail(self, mark: float) -> float:
        return grid.detail(mark, is_date=self._is_date)

    def _plan(self) -> tuple[float, list[int], list[float]]:
        """A band's size, the edges of cells that fill a band alone, and the other cuts' ranks."""
        size = self._ranks[-1] / self._bands
        for large, cell in enumerate(np.sort(self._sizes)[::-1][: self._bands - 1].tolist(), 1):
            if cell > size:
                size -= (cell - size) / (self._bands - large)
        size = max(size, 1.5 * self._least)
        full = np.flatnonzero(self._sizes > size)
        fixed = np.union1d(full, full + 1).tolist()
        targets: list[float] = []
        for start, stop in pairwise([0, *fixed, len(self._sizes)]):
            low, high = self._ranks[start], self._ranks[stop]
            bands = round((high - low) / size) if stop > start + 1 else 1
            targets += (low + (high - low) * band / bands for band in range(1, bands))
        return size, fixed, targets


def _fitted(rounds: list[tuple[Floats, Floats, float]], people: int) -> Floats:
    """The last round's cells as all rounds have them: none negative, and `people` in all."""
    edges = np.unique(np.concatenate([edges for edges, *_ in rounds]))
    # Weighted least squares for the rank of each edge. A count is the difference of two ranks.
    normal, right = np.zeros((len(edges) + 1, len(edges) + 1)), np.zeros(len(edges) + 1)
    for own, counts, rho in rounds:
        places, weight = np.append(np.searchsorted(edges, own), len(edges)), rho / rounds[0][2]
        for ends, others, sign in ((places[1:], places[:-1], 1), (places[:-1], places[1:], -1)):
            normal[ends, ends] += weight
            normal[ends, others] -= weight
            right[ends] += sign * weight * counts
    inner = np.linalg.solve(normal[1:-1, 1:-1], right[1:-1] - people * normal[1:-1, -1])
    sizes = np.diff(np.concatenate([[0], inner, [people]])[places])
    # Lower all by the same amount, so that those still over zero add up.
    excess = (np.cumsum(np.sort(sizes)[::-1]) - people) / np.arange(1, len(sizes) + 1)
    # Rounded, so that the last bits of one machine's algebra decide no tie.
    return np.asarray(np.maximum(sizes - excess.max(), 0).round(3))
