"""What there is to give away about a column, and a sample of people that keeps its rare values."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ppdm.common.data.table import Categories, Column, Flags, Floats, Numbers, Positions

FEW_VALUES = 10
"""A number with no more distinct values than this is a flag or a code, and each value counts."""
_TAIL = 0.1
_SWOLLEN_TAIL = 0.125


@dataclass(frozen=True, eq=False)
class SensitiveValues:
    """People fall into classes, of which 0 is a missing cell. A value is a run of classes."""

    true: Positions
    """Each person's class."""
    shown: Positions
    """The class that their released cell would put them in."""
    first: Positions
    last: Positions

    @classmethod
    def of(cls, original: Column, released: Column) -> SensitiveValues:
        """Each category or code; a number's top and bottom tenth. `released` is undisguised."""
        if isinstance(original, Numbers) and isinstance(released, Numbers):
            true, shown, runs = _of_numbers(original.values, released.values)
        elif isinstance(original, Categories) and isinstance(released, Categories):
            size = len(original.names)
            codes = original.codes, released.codes_in(original.names, absent=size)
            true, shown = (each.astype(np.intp) + 1 for each in codes)
            runs = [(code, code) for code in range(1, size + 1)]
        else:
            raise TypeError("A column and its undisguised release must be of one kind.")
        counts = np.bincount(true, minlength=max((last for _, last in runs), default=0) + 1)
        if 2 * counts[0] > len(true):  # Where most lack a value, having one at all says something.
            runs.append((1, len(counts) - 1))
        below = np.concatenate([[0], np.cumsum(counts)])
        # Runs with the same people are one value. What nobody or everybody holds is none.
        by_people = {(below[first], below[last + 1]): (first, last) for first, last in runs}
        kept = [run for (start, end), run in by_people.items() if 0 < end - start < len(true)]
        first, last = np.array(kept, np.intp).reshape(-1, 2).T
        return cls(true, shown, first, last)

    def __len__(self) -> int:
        return len(self.first)

    def holders(self) -> Positions:
        return self.count(self.true)

    def count(self, classes: Positions) -> Positions:
        """How many of these classes belong to each value."""
        counts = np.bincount(classes, minlength=self.last.max(initial=0) + 1)
        below = np.concatenate([[0], np.cumsum(counts)])
        return np.asarray(below[self.last + 1] - below[self.first], np.intp)

    def membership(self) -> Flags:
        """A row for each class and a column for each value."""
        classes = np.arange(self.true.max() + 1)[:, None]
        return (self.first <= classes) & (classes <= self.last)

    def read_off(self) -> Floats:
        """Each value's disclosure to someone who takes the released cell at its word."""
        people, holders, flagged = len(self.true), self.holders(), self.count(self.shown)
        right = self.count(self.true[self.true == self.shown])
        for value in np.flatnonzero(self.first < self.last):
            first, last = self.first[value], self.last[value]
            right[value] = self.count(self.true[(first <= self.shown) & (self.shown <= last)])[
                value
            ]
        # Too many are thinned at random, and too few are made up at random from the others.
        thinned = right * np.minimum(holders / np.maximum(flagged, 1), 1)
        others = (holders - right) / np.maximum(people - flagged, 1)
        found = thinned + np.maximum(holders - flagged, 0) * others
        return above_chance(found / holders, holders / people)

    def only(self, values: Positions) -> SensitiveValues:
        """These values of a category. The classes of all others become one."""
        first, last = self.first[values], self.last[values]
        kept = np.union1d([0], first[first == last])
        renumbered = np.full(max(self.true.max(), self.shown.max(), last.max()) + 1, len(kept))
        renumbered[kept] = np.arange(len(kept))
        is_run = first < last
        return SensitiveValues(
            renumbered[self.true],
            renumbered[self.shown],
            np.where(is_run, 1, renumbered[first]),
            np.where(is_run, len(kept), renumbered[last]),
        )


def above_chance(precision: Floats, share: Floats) -> Floats:
    """0 for a blind guess, and 1 where all who are flagged hold the value."""
    return np.clip((precision - share) / (1 - share), 0.0, 1.0)


def chance_margin(limit: float, holders: Floats | Positions) -> Floats:
    """How far under a limit to aim, so that another draw or classifier seldom passes it."""
    return np.asarray(np.minimum(2 * np.sqrt(limit * (1 - limit) / holders), 0.4 * limit))


def stratified_sample(classes: Positions, rows: int, per_class: int) -> tuple[Positions, Floats]:
    """About `rows` people and up to `per_class` of each class, with how many each stands for.

    They come class by class, in random order within one. The same classes give the same sample.
    """
    counts = np.bincount(classes)
    wanted = np.maximum(np.ceil(counts * rows / len(classes)), per_class)
    taken = np.minimum(counts, wanted).astype(np.intp)
    shuffled = np.random.default_rng(0).permutation(len(classes))
    narrow = classes[shuffled].astype(np.min_scalar_type(len(counts)))  # For a radix sort.
    ordered = shuffled[np.argsort(narrow, kind="stable")]
    place = np.arange(len(classes)) - np.repeat(np.cumsum(counts) - counts, counts)
    sample = ordered[place < np.repeat(taken, counts)]
    return sample, (counts / np.maximum(taken, 1))[classes[sample]]


def _of_numbers(true: Floats, shown: Floats) -> tuple[Positions, Positions, list[tuple[int, int]]]:
    distinct, counts = np.unique(true[~np.isnan(true)], return_counts=True)
    known, steps = counts.sum(), np.arange(max(len(distinct) - 1, 0))
    bottom = int(np.searchsorted(np.cumsum(counts), _TAIL * known))
    top = len(distinct) - 1 - int(np.searchsorted(np.cumsum(counts[::-1]), _TAIL * known))
    if len(distinct) > FEW_VALUES:
        steps = np.intersect1d(steps, [bottom - 1, bottom, top - 1, top])
    cuts, highest = distinct[steps] / 2 + distinct[steps + 1] / 2, len(steps) + 1
    low, high = (1 + int(np.searchsorted(steps, place)) for place in (bottom, top))
    runs = [(1, low), (high, highest)]
    # Ties can swell a tenth to nearly everyone, so those beyond the tied value count too.
    if counts[: bottom + 1].sum() > _SWOLLEN_TAIL * known:
        runs.append((1, low - 1))
    if counts[top:].sum() > _SWOLLEN_TAIL * known:
        runs.append((high + 1, highest))
    if len(distinct) <= FEW_VALUES:
        runs += [(each, each) for each in range(1, highest + 1)]

    def classes(values: Floats) -> Positions:
        return np.where(np.isnan(values), 0, 1 + np.searchsorted(cuts, values))

    return classes(true), classes(shown), runs
