"""A number's fine bands as a ruler: which values each holds, as far as its noisy cuts tell."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ppdm.common.data.table import Floats
from ppdm.common.model.bands import Bands

_CUTS_TO_TELL_A_UNIT = 5
_HEAP = 3
"""An outer band of so many times the usual size is taken to hold a single value."""


@dataclass(frozen=True, eq=False)
class Scale:
    cuts: Floats
    lows: Floats
    highs: Floats
    """Each band's first and last value. The far ends of the outer bands are estimates."""
    sizes: Floats
    unit: float
    """The step between values, such as 1 for whole days, or 0 where it is unknown."""

    @classmethod
    def of(cls, bands: Bands, span: tuple[float, float] = (-np.inf, np.inf)) -> Scale:
        """Without the bands that lie outside `span`."""
        sizes = np.maximum(bands.sizes[: bands.named] or np.ones(bands.named), 0.01)
        rest = bands.sizes[bands.other] if bands.sizes else 0
        if bands.values is not None and rest < 0.5 + 3 * bands.variance**0.5:
            lows = highs = np.array(bands.values)
            cuts, unit = lows[1:], 0.0
        else:
            cuts = np.array(bands.cuts if bands.values is None else bands.values[1:])
            sizes[-1] += rest * (bands.values is not None)  # Rare values are mostly high ones.
            edges, unit = _on_a_grid(cuts)
            lows, highs = _ends(edges, unit, sizes)
        first, last = np.searchsorted(cuts, span, "right")
        lows, highs = (np.clip(ends[first : last + 1], *span) for ends in (lows, highs))
        return cls(cuts[first:last], lows, highs, sizes[first : last + 1], unit)

    @property
    def centres(self) -> Floats:
        return (self.lows + self.highs) / 2

    def finer_cuts(self) -> Floats:
        """Each band in four, and the outer ones in steps that grow, to find how far they reach."""
        if not len(self.cuts) or (not self.unit and (self.lows == self.highs).all()):
            return self.cuts
        edges, widths = self.lows[1:], self.highs - self.lows + self.unit
        below, above = np.maximum(widths[[0, -1]] / 2, np.median(widths))
        steps = (1.5 ** np.arange(1, 17) - 1) / 2
        inner = edges[:-1, None] + widths[1:-1, None] * np.arange(4) / 4
        outer = edges[0] - below * steps, edges[-1:], edges[-1] + above * steps
        cuts = np.concatenate([*inner, *outer])
        return np.unique(cuts.round(round(-np.log10(self.unit))) if self.unit else cuts) + 0.0

    def merged(self, bands: int, evenness: float = 1, least: int = 0) -> Scale:
        """Into about so many, of equal size. An `evenness` of 1/3 keeps the most variance.

        The outer ones hold at least `least` people, so that no cut lies by an extreme value.
        """
        below = np.cumsum(self.sizes)[:-1]
        free = np.flatnonzero(np.minimum(below, self.sizes.sum() - below) >= least - 0.5)
        if len(self.sizes) <= bands and len(free) == len(self.cuts):
            return self
        widths = np.maximum(np.gradient(self.centres), 1e-300)
        ranks = np.cumsum(self.sizes**evenness * widths ** (1 - evenness))
        cuts: list[int] = []
        for left in range(bands, 1, -1):  # What a heap of one value leaves is shared out anew.
            done, free = (ranks[cuts[-1]], free[free > cuts[-1]]) if cuts else (0, free)
            if len(free):
                misses = np.abs(ranks[free] - done - (ranks[-1] - done) / left)
                cuts.append(int(free[misses.argmin()]))
        starts = np.array([0, *np.add(cuts, 1)], int)
        sizes = np.add.reduceat(self.sizes, starts)
        return Scale(self.cuts[cuts], self.lows[starts], self.highs[[*cuts, -1]], sizes, self.unit)

    def means(self, coarser: Scale) -> Floats:
        """Of each band of a scale that was merged from this one."""
        starts = np.searchsorted(np.append(-np.inf, self.cuts), np.append(-np.inf, coarser.cuts))
        return np.asarray(np.add.reduceat(self.sizes * self.centres, starts) / coarser.sizes)

    def split_after(self, values: Floats) -> Scale:
        """With a band that ends at each of these."""
        ends = np.union1d(self.highs[:-1], values)
        known = dict(zip(self.highs[:-1].tolist(), self.cuts.tolist(), strict=True))
        cuts = np.array([known.get(end, np.nextafter(end, np.inf)) for end in ends.tolist()])
        cuts, first = np.unique(cuts, return_index=True)
        ends = ends[first]
        lows = np.append(min(self.lows[0], ends[0]), ends + self.unit)
        return Scale(cuts, lows, np.append(ends, np.inf), np.ones(len(lows)), self.unit)

    def quantiles(self, counts: Floats, shares: list[float]) -> Floats:
        """From noisy counts of the bands, whose people are taken to be evenly spread."""
        from scipy.optimize import isotonic_regression

        ranks = isotonic_regression(np.append(0, np.cumsum(counts))).x / counts.sum()
        band = np.clip(np.searchsorted(ranks, shares) - 1, 0, len(counts) - 1)
        within = (shares - ranks[band]) / np.maximum(np.diff(ranks)[band], 1e-12)
        low, high = self.lows[band], self.highs[band]
        found = low - self.unit / 2 + within * (high - low + self.unit)
        found = np.round(found / self.unit) * self.unit if self.unit else found
        return np.asarray(np.clip(found, low, high))


def occupied(bands: Bands) -> tuple[float, float]:
    """The span of the bands that clearly hold someone."""
    edges = [-np.inf, *(bands.cuts or ()), np.inf]
    held = np.flatnonzero(np.array(bands.sizes[: bands.named]) > 0.5 + 4 * bands.variance**0.5)
    first, last = held[[0, -1]] if len(held) else (0, -2)
    return edges[first], float(np.nextafter(edges[last + 1], -np.inf))


def _on_a_grid(cuts: Floats) -> tuple[Floats, float]:
    """The first value from each cut on, if most cuts are whole, or in tenths, and so on."""
    most = 0.6 if len(cuts) < 20 else 0.9  # Few cuts mean much noise, which puts some astray.
    for digits in range(7 * (len(cuts) >= _CUTS_TO_TELL_A_UNIT)):
        rounded, unit = cuts.round(digits), 10.0**-digits
        if np.isclose(rounded, cuts, rtol=1e-12, atol=1e-200).mean() > most:
            return np.where(rounded < cuts, rounded + unit, rounded).round(digits), unit
    return cuts, 0.0


def _ends(edges: Floats, unit: float, sizes: Floats) -> tuple[Floats, Floats]:
    if not len(edges):
        return np.zeros(1), np.zeros(1)
    lowest = edges[0] - unit - _tail(edges, sizes)
    highest = edges[-1] + _tail(-edges[::-1], sizes[::-1])
    lows = np.append(max(lowest, 0) if edges[0] > 0 else lowest, edges)
    return lows, np.append((edges - unit).round(12), highest)


def _tail(edges: Floats, sizes: Floats) -> float:
    """Twice the mean distance beyond the first edge, in a tail that falls off exponentially."""
    if sizes[0] > _HEAP * np.median(sizes):
        return 0.0
    ranks = np.cumsum(sizes)[:-1]
    further = min(2 * ranks[0], ranks[-1])
    distance = np.interp(further, ranks, edges) - edges[0]
    return float(2 * distance / max(np.log(further / ranks[0]), 0.1))
