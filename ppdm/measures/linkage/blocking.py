"""Blocking keys: all that a released row shows for certain, which rules out every other person."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ppdm.common.data.table import Categories, Codes, Flags, Floats, Numbers, Positions, Table
from ppdm.measures.linkage.category_transitions import CategoryTransitions
from ppdm.measures.linkage.matching import Keys
from ppdm.measures.moments import summarise_column

_TRIAL_ROWS = 500
_ROUNDING = 1e-9


class BlockingKeys:
    """A key for each row, and the columns that are left for a likelihood to weigh."""

    def __init__(
        self, original: Table, released: Table, label: Categories | None, groups: Positions | None
    ) -> None:
        self.keys: Keys = np.zeros(original.rows, np.uint64)
        if label is not None:
            self._require(label.codes)
        if groups is not None:
            self._require(groups)
        shown = released.categories
        transitions = (
            CategoryTransitions(c, shown[name]) for name, c in original.categories.items()
        )
        self.noisy_categories: list[CategoryTransitions] = []
        for each in (*transitions, *self._moved_missing(original, released)):
            if each.is_fixed and np.array_equal(each.original.missing, each.released.missing):
                self._require(each.released.codes)
            elif each.free_cells > 0 and each.rows:
                self.noisy_categories.append(each)
        self.noisy_numbers: list[tuple[Numbers, Numbers]] = []
        numbers = released.numbers
        for name, before in original.numbers.items():
            after = numbers[name]
            if _keeps_order(before, after) or _is_group_mean(before, after):
                self._require(np.nan_to_num(after.values + 0.0, nan=np.inf).view(np.uint64))
                continue
            self.noisy_numbers.append((before, after))
            zeros = before.values == 0
            if (
                zeros.any()
                and not after.at(zeros).any()
                and np.array_equal(zeros, after.values == 0)
            ):
                self._require(zeros)

    def _require(self, codes: Codes | Flags | Keys | Positions) -> None:
        """The key is a hash of all such columns."""
        self.keys += codes.astype(np.uint64)
        for _ in range(2):  # Twice, as a round number differs from another in its top bits alone.
            self.keys ^= self.keys >> np.uint64(32)
            self.keys *= np.uint64(0x9E3779B97F4A7C15)

    def _moved_missing(self, original: Table, released: Table) -> Iterator[CategoryTransitions]:
        """Missing values that stayed in place are required. Others are weighed like a category."""
        for name, column in original.items():
            before, after = column.missing, released[name].missing
            if not np.array_equal(before, after):
                sides = (each.astype(np.int32) for each in (before, after))
                yield CategoryTransitions(*(Categories(s, ("known", "missing")) for s in sides))
            elif before.any():
                self._require(before)


def _keeps_order(original: Numbers, released: Numbers) -> bool:
    """Whether the release is a rising function of the original, as a disguise or banding is."""
    tried = slice(_TRIAL_ROWS), slice(None)
    return all(_is_rising(original.at(rows), released.at(rows)) for rows in tried)


def _is_rising(original: Floats, released: Floats) -> bool:
    known = ~np.isnan(original)
    if not np.array_equal(known, ~np.isnan(released)):
        return False
    order = np.argsort(original[known])
    steps, released_steps = np.diff(original[known][order]), np.diff(released[known][order])
    return bool((released_steps >= 0).all() and not released_steps[steps == 0].any())


def _is_group_mean(original: Numbers, released: Numbers) -> bool:
    """Whether each released value is the mean of those who got it, as in microaggregation.

    Such groups are formed without chance, so an attacker can form them again.
    """
    known = ~(original.missing | released.missing)
    if not known.all():
        original, released = original.take(known), released.take(known)
    before, after = summarise_column(original), summarise_column(released)
    slack = _ROUNDING * max(-before.lowest, before.highest)
    if not before.known or abs(before.mean - after.mean) > slack:
        return False
    values, centres = original.values, released.values
    # One group settles it for a method that only keeps the column's mean, as swapping does.
    if abs(values[centres == centres[0]].mean() - centres[0]) > slack:
        return False
    distinct, groups, sizes = np.unique(centres, return_inverse=True, return_counts=True)
    errors = np.abs(np.bincount(groups, values) / sizes - distinct)
    return bool((errors <= _ROUNDING * np.bincount(groups, np.abs(values)) / sizes).all())
