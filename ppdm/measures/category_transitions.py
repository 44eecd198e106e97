"""How the attacker undoes renamed categories, and weighs the changes that the release shows."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ppdm.common.data.mask import RARE
from ppdm.common.data.table import MISSING, Categories, Codes, Floats, Positions

_UNSEEN = 0.1
"""The count that stands in for a change that never happened."""
_FEW = 5


@dataclass(frozen=True)
class Weights:
    """Released code b costs a holder of a `scales[a] * costs[starts[a] + b]`.

    That is −2 log P(a | b), up to a constant. The last entry of `starts` and `scales` is a gap's.
    """

    starts: Positions
    scales: Floats
    costs: Floats


class Changes:
    """How often each original category left as each released one, gaps aside."""

    def __init__(self, original: Categories, released: Categories) -> None:
        self.original, self.released = original, released
        self._width = max(len(released.names), 1)
        both = (original.codes >= 0) & (released.codes >= 0)
        pairs, self._counts = _tally(
            (original.codes.astype(np.intp) * self._width + released.codes)[both]
        )
        self._from, self._to = np.divmod(pairs, self._width)
        self.rows = int(self._counts.sum())
        self._holders = np.bincount(self._from, self._counts, len(original.names))
        self._shown = np.bincount(self._to, self._counts, self._width)

    @property
    def free_cells(self) -> int:
        """How many numbers the whole table of changes has to learn."""
        return int((np.count_nonzero(self._holders) - 1) * (np.count_nonzero(self._shown) - 1))

    @property
    def is_fixed(self) -> bool:
        """Whether a category always leaves as the same one, so that no other row can be its own."""
        held = np.count_nonzero(self._holders)
        if len(self._counts) > held:
            return False
        # Values that each occur once look fixed however they were moved. Their names tell.
        if self.rows >= 2 * held or self._is_renamed():
            return True
        return bool((self._namesakes()[self._from] == self._to).all())

    @property
    def is_one_to_one(self) -> bool:
        return self.is_fixed and len(self._counts) == np.count_nonzero(self._shown)

    def unmasked(self) -> Categories:
        """The release under the original's names: each code's commonest owner, or "(rare)"."""
        if not self.rows or not self._is_renamed():
            return self.released
        names, partners = [RARE] * self._width, self._partners.copy()
        if self.is_fixed:
            partners[:], partners[self._from] = MISSING, self._to
        for code in np.argsort(self._holders, kind="stable"):
            if partners[code] >= 0 and (self.is_fixed or self._holders[code] >= _FEW):
                names[partners[code]] = self.original.names[code]
        return self.released.renamed(names)

    def guessed_exactly(self, *, whole_table: bool) -> float | None:
        """The share of cells for which the likeliest original is the true one."""
        if not self.rows:
            return None
        credible = whole_table or self.is_fixed or self._partners[self._from] == self._to
        commonest = self._from == self._holders.argmax()
        right = np.zeros(self._width)
        np.maximum.at(right, self._to, self._counts * (credible | commonest))
        return float(right.sum() / self.original.counts().sum())

    def table_weights(self) -> Weights:
        """From every cell of the table of changes."""
        held, shown = np.flatnonzero(self._holders), np.flatnonzero(self._shown)
        lifts = np.ones((len(held) + 1, self._width + 1))
        counts = np.full((len(held), self._width), _UNSEEN)
        counts[np.searchsorted(held, self._from), self._to] = self._counts
        expected = np.outer(self._holders[held], self._shown[shown]) / self.rows
        lifts[:-1, shown + 1] = counts[:, shown] / expected
        places = np.full(len(self._holders) + 1, len(held))
        places[held] = np.arange(len(held))
        costs = 2 * np.log(lifts.max(axis=1, keepdims=True) / lifts)
        return Weights(places * (self._width + 1) + 1, np.ones(len(places)), costs.ravel())

    def kept(self) -> float:
        """The share of cells that follow their category, beyond those that would by chance."""
        agreed = self._counts[self._partners[self._from] == self._to].sum() / self.rows
        chance = self._holders @ np.append(self._shown, 0)[self._partners] / self.rows**2
        return float((agreed - chance) / max(1 - chance, 1e-12))

    def partner_weights(self, kept: float) -> Weights:
        """From one rate for the column: for tables too sparse to read cell by cell."""
        partners = np.append(self._partners, MISSING)
        shares = np.append(self._shown, 0)[partners] / self.rows
        kept = min(max(kept, 0), 1 - _UNSEEN / self.rows)
        gains = np.divide(kept / (1 - kept), shares, out=np.zeros(len(shares)), where=shares > 0)
        # Every category reads the same run of ones, shifted to put the one 0 at its partner.
        costs = np.ones(2 * self._width + 1)
        costs[self._width] = 0
        return Weights(self._width - partners, 2 * np.log1p(gains), costs)

    def _is_renamed(self) -> bool:
        shown = {self.released.names[code] for code in np.flatnonzero(self._shown)}
        return not shown <= {*self.original.names, RARE}

    def _namesakes(self) -> Codes:
        shown = {self.released.names[code]: code for code in np.flatnonzero(self._shown)}
        pooled = shown.get(RARE, MISSING)
        return np.array([shown.get(name, pooled) for name in self.original.names], np.int32)

    @cached_property
    def _partners(self) -> Codes:
        """The released code that stands for each original category."""
        if not self._is_renamed():
            return self._namesakes()
        # Categories with few holders were probably pooled, so they look for one partner together.
        groups = np.where(self._holders < _FEW, len(self._holders), np.arange(len(self._holders)))
        sizes = np.bincount(groups, self._holders, len(groups) + 1)
        partners = np.full(len(sizes), MISSING, np.int32)
        by_frequency = np.argsort(-sizes, kind="stable")[: self._width]
        partners[by_frequency] = np.argsort(-self._shown, kind="stable")[: len(by_frequency)]
        # Close frequencies mislead, so a pairing that chance cannot explain overrides them.
        pairs, place = np.unique(groups[self._from] * self._width + self._to, return_inverse=True)
        counts, (sources, codes) = np.bincount(place, self._counts), np.divmod(pairs, self._width)
        expected = sizes[sources] * self._shown[codes] / self.rows
        surprise = counts * np.log(counts / expected) - counts + expected
        clear = np.flatnonzero(
            (counts > np.maximum(expected, 1)) & (surprise > np.log(20 * self._width))
        )
        clear = clear[np.argsort(-surprise[clear], kind="stable")]
        best = clear[np.unique(sources[clear], return_index=True)[1]]
        partners[sources[best]] = codes[best]
        return partners[groups]


def _tally(cells: Positions) -> tuple[Positions, Positions]:
    if cells.max(initial=0) > len(cells):
        return np.unique(cells, return_counts=True)
    counts = np.bincount(cells)
    return np.flatnonzero(counts), counts[counts > 0]
