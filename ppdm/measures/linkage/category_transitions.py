"""How the attacker undoes renamed categories, from what each one left as."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from ppdm.common.data.disguise import RARE
from ppdm.common.data.table import MISSING, Categories, Codes, Positions

_FEW = 5
"""A category with fewer holders is pooled before it leaves."""


class CategoryTransitions:
    """How often each original category left as each released one, missing values aside."""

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
        self.shown = np.bincount(self._to, self._counts, self._width)

    @property
    def free_cells(self) -> int:
        """How many numbers the whole transition matrix has to learn."""
        return int((np.count_nonzero(self._holders) - 1) * (np.count_nonzero(self.shown) - 1))

    @property
    def is_fixed(self) -> bool:
        """Whether a category always leaves as the same one."""
        held = np.count_nonzero(self._holders)
        if len(self._counts) > held:
            return False
        # Values that each occur once look fixed however they were moved. Their names tell.
        if self.rows >= 2 * held or self._is_renamed():
            return True
        return bool((self._namesakes()[self._from] == self._to).all())

    @property
    def is_one_to_one(self) -> bool:
        return self.is_fixed and len(self._counts) == np.count_nonzero(self.shown)

    def undisguised(self) -> Categories:
        """The release under the original's names: each code's commonest owner, or "(rare)"."""
        if not self.rows or not self._is_renamed():
            return self.released
        names, partners = [RARE] * self._width, self.partners.copy()
        if self.is_fixed:
            partners[:], partners[self._from] = MISSING, self._to
        for code in np.argsort(self._holders, kind="stable"):
            if partners[code] >= 0 and (self.is_fixed or self._holders[code] >= _FEW):
                names[partners[code]] = self.original.names[code]
        return self.released.renamed(names)

    def guessed_exactly(self) -> float | None:
        """The share of cells for which the likeliest original is the true one."""
        if not self.rows:
            return None
        # With more cells than rows, most transitions were seen once, by chance.
        credible = (
            self.free_cells <= self.rows or self.is_fixed or self.partners[self._from] == self._to
        )
        commonest = self._from == self._holders.argmax()
        right = np.zeros(self._width)
        np.maximum.at(right, self._to, self._counts * (credible | commonest))
        return float(right.sum() / self.original.counts().sum())

    def _is_renamed(self) -> bool:
        shown = {self.released.names[code] for code in np.flatnonzero(self.shown)}
        return not shown <= {*self.original.names, RARE}

    def _namesakes(self) -> Codes:
        shown = {self.released.names[code]: code for code in np.flatnonzero(self.shown)}
        pooled = shown.get(RARE, MISSING)
        return np.array([shown.get(name, pooled) for name in self.original.names], np.int32)

    @cached_property
    def partners(self) -> Codes:
        """The released code that stands for each original category."""
        if not self._is_renamed():
            return self._namesakes()
        # Categories with few holders were probably pooled, so they look for one partner together.
        groups = np.where(self._holders < _FEW, len(self._holders), np.arange(len(self._holders)))
        sizes = np.bincount(groups, self._holders, len(groups) + 1)
        partners = np.full(len(sizes), MISSING, np.int32)
        by_frequency = np.argsort(-sizes, kind="stable")[: self._width]
        partners[by_frequency] = np.argsort(-self.shown, kind="stable")[: len(by_frequency)]
        # Close frequencies mislead, so a pairing that chance cannot explain overrides them.
        pairs, place = np.unique(groups[self._from] * self._width + self._to, return_inverse=True)
        counts, (sources, codes) = np.bincount(place, self._counts), np.divmod(pairs, self._width)
        expected = sizes[sources] * self.shown[codes] / self.rows
        surprise = counts * np.log(counts / expected) - counts + expected
        # That is a Poisson tail under 0.05, with Bonferroni's correction for the codes tried.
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
