"""Cut a table into regions for as long as both halves meet a guarantee.

LeFevre, DeWitt and Ramakrishnan's Mondrian, in its strict form: equal values stay together. All
open regions take one step at a time, so that l and t are tested on whole columns.

A region is cut along its widest column, or the next widest where that fails. Numbers are cut at the
median, after their missing cells where there are k of them. Categories are dealt into two halves of
like size, or along their hierarchy.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

import numpy as np

from ppdm.common.basics.threads import cores, on_all_cores
from ppdm.common.data.table import Categories, Codes, Flags, Numbers, Positions, Table
from ppdm.measures.anonymity.classes import value_codes
from ppdm.sanitizers.methods.groups.guarantee import Guarantee
from ppdm.sanitizers.methods.groups.median_cuts import NO_CUT, Points, propose_cuts

_MAX_REJECTED_CUTS = 32
"""A region is left whole after l or t have ruled out this many, or wide tables take d² steps."""

_ROWS_WORTH_THREADS = 100_000
_ROWS_PER_COPY = 4096


def partition(table: Table, guarantee: Guarantee) -> Positions:
    """Each row's region, numbered from 0."""
    if not table:
        return np.zeros(table.rows, np.intp)
    space = _Space.of(table, guarantee)
    order = np.arange(table.rows)
    opens_region = np.zeros(table.rows, bool)
    starts, ends, tried, rejected = np.array([[0], [table.rows], [0], [0]], np.intp)
    while len(starts):
        regions = np.column_stack((starts, ends, tried))
        middles = space.propose(order, regions, guarantee.k)
        found = middles != NO_CUT
        (starts, ends, tried), middles, rejected = regions[found].T, middles[found], rejected[found]
        cut = _allowed(guarantee, order, starts, middles, ends)
        opens_region[middles[cut]] = True
        again = ~cut & (rejected + 1 < _MAX_REJECTED_CUTS)
        fresh = np.zeros_like(middles)
        following = np.hstack(
            (
                np.stack((starts, ends, tried, rejected + 1))[:, again],
                np.stack((starts, middles, fresh, fresh))[:, cut],
                np.stack((middles, ends, fresh, fresh))[:, cut],
            )
        )
        starts, ends, tried, rejected = following[:, following[1] - following[0] >= 2 * guarantee.k]
    groups = np.empty(table.rows, np.intp)
    groups[order] = np.cumsum(opens_region)
    return groups


def _allowed(
    guarantee: Guarantee, order: Positions, starts: Positions, middles: Positions, ends: Positions
) -> Flags:
    if not guarantee.protected or not len(starts):
        return np.ones(len(starts), bool)
    firsts = np.concatenate((starts, middles))
    sizes = np.concatenate((middles, ends)) - firsts
    halves = np.repeat(np.arange(len(sizes)), sizes)
    places = np.arange(len(halves)) + (firsts - (np.cumsum(sizes) - sizes))[halves]
    met = guarantee.met_by(halves, order[places])
    return met[: len(starts)] & met[len(starts) :]


@dataclass(frozen=True, eq=False)
class _Space:
    """A table in the form that `propose_cuts` reads."""

    points: Points
    offsets: Positions
    ancestors: Codes

    @classmethod
    def of(cls, table: Table, guarantee: Guarantee) -> _Space:
        columns = [_scaled(column) for column in table.numbers.values()]
        trees = []
        for name, column in table.categories.items():
            codes, tree = _coded(column, guarantee.hierarchies.get(name))
            columns.append(codes)
            trees.append(tree)
        height = max((len(tree) for tree in trees), default=1)
        levels = [tree[np.minimum(np.arange(height), len(tree) - 1)] for tree in trees]
        points = np.empty((table.rows, len(columns)), np.float32)
        for start in range(0, table.rows, _ROWS_PER_COPY):
            rows = slice(start, start + _ROWS_PER_COPY)
            points[rows] = np.stack([values[rows] for values in columns]).T
        return cls(
            points,
            np.cumsum([0, *(tree.shape[1] for tree in trees)]),
            np.ascontiguousarray(np.hstack([np.empty((height, 0), np.int32), *levels])),
        )

    def propose(self, order: Positions, regions: Positions, k: int) -> Positions:
        propose = partial(propose_cuts, self.points, self.offsets, self.ancestors, order, k=k)
        if len(order) < _ROWS_WORTH_THREADS:
            return propose(regions)
        return np.concatenate(on_all_cores(propose, np.array_split(regions, 4 * cores())))


def _scaled(column: Numbers) -> Points:
    known = column.values[~column.missing]
    if not len(known):
        return column.values.astype(np.float32)
    span = np.ptp(known)
    # Centred on the median, single precision still tells the bulk apart beside a wild outlier.
    known.partition(len(known) // 2)
    scaled: Points = ((column.values - known[len(known) // 2]) / (span or 1)).astype(np.float32)
    return scaled


def _coded(column: Categories, tree: Codes | None) -> tuple[Points, Codes]:
    """The cells as positions among the values in use, and the ancestors of those values."""
    codes, missing = value_codes(column)
    used = np.bincount(codes, minlength=missing + 1) > 0
    tree = np.arange(missing + 1, dtype=np.int32)[None] if tree is None else tree
    nodes = [np.unique(level, return_inverse=True)[1] for level in tree[:, used]]
    return (np.cumsum(used) - 1).astype(np.float32)[codes], np.array(nodes, np.int32)
