"""Grow a tree a level at a time, from columns that are sorted once.

For each level, kernels find every node's best split on every column, with the columns dealt among
the cores. The algorithm picks a column for each node, and the rows move to the children in order.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ppdm.common.data.table import Flags, Floats, Numbers, Positions
from ppdm.mining.trees.branching import Division, descend, divide
from ppdm.mining.trees.choice import NO_COLUMN, choose_columns
from ppdm.mining.trees.cuts import find_cuts
from ppdm.mining.trees.entries import (
    CLASS_SHIFT,
    POSITION_MASK,
    RANK_SHIFT,
    Entries,
    TrainingRows,
    in_parallel,
    midpoints,
    presort,
)
from ppdm.mining.trees.fitted import BY_CODE, NODE, NUMBER, GrownTree
from ppdm.mining.trees.groups import MAX_EMPTY_BRANCHES, apply_groupings, find_groupings
from ppdm.mining.trees.growth import C45, CANDIDATE, ID3, SLACK, Growth, Records
from ppdm.mining.trees.histograms import Histograms
from ppdm.mining.trees.level import Level

_MIN_BATCH_CELLS = 10_000_000


def grow(sample: TrainingRows, growth: Growth, entries: Entries | None = None) -> GrownTree:
    """The unpruned tree, with thresholds halfway between a node's own values.

    `entries`, from `presort`, saves sorting again, and is used up.
    """
    grower = _Grower(sample, growth, [np.arange(sample.rows)])
    return grower.run(presort(sample, grower.sorted_columns) if entries is None else entries)


def grow_bagged(sample: TrainingRows, growth: Growth, bags: Flags) -> GrownTree:
    """A tree for each line of `bags`, on the rows that it marks. Node i is the root of tree i.

    They grow side by side, since a level of many nodes costs little more than a level of one.
    """
    entries, stretches = presort(sample), []
    rows = entries & POSITION_MASK
    for bag in bags:
        renumbered = entries - rows + (np.cumsum(bag) - 1)[rows]
        stretches.append(renumbered[bag[rows]].reshape(len(entries), -1))
    grower = _Grower(sample, growth, [np.flatnonzero(bag) for bag in bags])
    return grower.run(np.concatenate(stretches, axis=1))


@dataclass(frozen=True)
class _Batch:
    """Children that are still to be split."""

    above: Level
    division: Division
    children: Positions
    first_child: int
    depth: int
    in_place: bool


class _Grower:
    def __init__(self, sample: TrainingRows, growth: Growth, roots: list[Positions]) -> None:
        self.sample, self.growth, self.roots = sample, growth, roots
        self.totals = sample.class_totals()
        shares = growth.shares_missing and sample.has_missing.any()
        self.by_class = bool(sample.row_weights is None and not shares)
        self.histograms = Histograms.of(sample, growth) if self.by_class else None
        self.is_sorted = np.ones(len(sample.columns), bool)
        if self.histograms:
            self.is_sorted[self.histograms.columns] = False
        self.sorted_columns = np.flatnonzero(self.is_sorted)
        self.logs = np.empty(0)
        if growth.algorithm in (C45, ID3) and self.by_class and (sample.class_weights == 1).all():
            whole = np.arange(1.0, sample.rows + 1)
            self.logs = np.append(0, whole * np.log(whole))
        self.size, self.listed, weights = len(roots), 0, sample.weights()
        counts = [np.bincount(sample.labels[own], weights[own], sample.classes) for own in roots]
        self.rows = [np.array([len(own) for own in roots])]
        self.counts = [np.array(counts, np.float64)]
        self.listings = [np.empty((0, 2), np.int32)]
        self.splits: list[tuple[Positions, Records, Positions]] = []

    def run(self, entries: Entries) -> GrownTree:
        pending = []
        if len(entries) and len(self._open(self.rows[0], self.counts[0], 0)):
            pending = self._split(self._top(entries), np.arange(len(self.roots)), 0)
        del entries
        while pending:
            batch = pending.pop()
            level = descend(
                batch.above,
                batch.division,
                batch.children,
                self.sorted_columns,
                in_place=batch.in_place,
            )
            numbers, depth = batch.first_child + batch.children, batch.depth
            del batch
            pending += self._split(level, numbers, depth)
        return self._assemble()

    def _top(self, entries: Entries) -> Level:
        sample, rows = self.sample, np.concatenate(self.roots)
        row_index = rows << RANK_SHIFT | sample.labels[rows].astype(np.int64) << CLASS_SHIFT
        row_index |= np.concatenate([np.arange(len(own)) for own in self.roots])
        weights = np.array(sample.class_weights) if self.by_class else sample.weights()[rows]
        bounds = np.append(0, np.cumsum(self.rows[0]))
        return Level(entries, row_index, weights, self.by_class, bounds, self.counts[0])

    def _open(self, rows: Positions, counts: Floats, depth: int) -> Positions:
        """The nodes that might be split."""
        growth = self.growth
        mixed = np.count_nonzero(counts, axis=1) > 1
        heavy = counts.sum(axis=1) >= 2 * growth.min_weight - SLACK
        return np.flatnonzero(
            mixed & heavy & (rows >= 2 * growth.min_rows) & (depth < growth.max_depth)
        )

    def _split(self, level: Level, numbers: Positions, depth: int) -> list[_Batch]:
        growth, categories = self.growth, self.sample.categories
        found = self._search(level)
        columns = choose_columns(found, level.counts, growth, self.sample, self.totals.sum())
        is_cut = (columns != NO_COLUMN) & (categories[columns] == 0)
        grouped = np.flatnonzero((columns != NO_COLUMN) & ~is_cut)
        nodes, branches = np.zeros(len(numbers), NODE), np.empty(len(level.row_index), np.int32)
        nodes["column"], nodes["codes"] = columns, NUMBER
        if len(grouped):
            listing = apply_groupings(
                level, growth, categories, columns[grouped], grouped, found, branches
            )
            self._list(nodes, grouped, listing)
        splits = found[columns, np.arange(len(numbers))]
        splits["width"][columns == NO_COLUMN] = 0
        counted = np.flatnonzero(is_cut & ~self.is_sorted[columns])
        if self.histograms and len(counted):
            is_cut[counted] = False
            nodes["threshold"][counted] = self.histograms.apply(
                level, columns[counted], counted, splits, branches
            )
        division = divide(level, columns, splits, is_cut, branches)
        for field in ("width", "missing", "other", "choices"):
            nodes[field] = splits[field]
        nodes["first_child"] = self.size + division.offsets[:-1]
        nodes["threshold"][splits["cut"] == splits["known"]] = np.inf
        self.splits.append((numbers, nodes, _rows_beside_cuts(level, columns, splits, is_cut)))
        self.rows.append(division.rows)
        self.counts.append(division.counts)
        batches = self._batches(level, division, depth + 1)
        self.size += len(division.rows)
        return batches

    def _search(self, level: Level) -> Records:
        growth, categories = self.growth, self.sample.categories
        found = np.zeros((len(categories), len(level.counts)), CANDIDATE)
        classes = int(np.count_nonzero(self.totals))

        def search(columns: Positions) -> None:
            if len(numbers := columns[categories[columns] == 0]):
                find_cuts(level, growth, classes, self.logs, numbers, found)
            if len(others := columns[categories[columns] > 0]):
                find_groupings(level, growth, categories, others, found)

        by_kind = np.argsort(categories > 0, kind="stable")
        in_parallel(search, by_kind[self.is_sorted[by_kind]], len(level.row_index))
        if self.histograms:
            self.histograms.find_cuts(level, growth, classes, self.logs, found)
        return found

    def _list(self, nodes: Records, grouped: Positions, listing: Records) -> None:
        sizes = np.bincount(listing[:, 0], minlength=len(nodes))
        nodes["first_code"] = self.listed + np.cumsum(sizes) - sizes
        narrow = self.sample.categories[nodes["column"][grouped]] <= MAX_EMPTY_BRANCHES
        nodes["codes"][grouped] = np.where(
            narrow & self.growth.shares_missing, BY_CODE, sizes[grouped]
        )
        self.listings.append(listing[:, 1:])
        self.listed += len(listing)

    def _batches(self, level: Level, division: Division, depth: int) -> list[_Batch]:
        """Rows that are shared out multiply, so a level that outgrows the table goes in parts."""
        children = self._open(division.rows, division.counts, depth)
        if not len(children):
            return []
        if not division.shared.any():
            return [_Batch(level, division, children, self.size, depth, True)]
        most = max(self.sample.rows, _MIN_BATCH_CELLS // len(level.entries))
        parts = (np.cumsum(division.rows[children]) - 1) // most
        return [
            _Batch(level, division, part, self.size, depth, False)
            for part in np.split(children, np.flatnonzero(np.diff(parts)) + 1)
        ]

    def _assemble(self) -> GrownTree:
        nodes, beside = np.zeros(self.size, NODE), np.zeros((self.size, 2), np.intp)
        for numbers, splits, rows in self.splits:
            nodes[numbers], beside[numbers] = splits, rows
        nodes["rows"] = np.concatenate(self.rows)
        tree = GrownTree(nodes, np.concatenate(self.counts), np.concatenate(self.listings))
        for index, cuts in tree.cuts_by_column():
            column = self.sample.columns[index]
            assert isinstance(column, Numbers)
            if self.is_sorted[index]:
                nodes["threshold"][cuts] = midpoints(*column.values[beside[cuts]].T)
        return tree


def _rows_beside_cuts(
    level: Level, columns: Positions, splits: Records, is_cut: Flags
) -> Positions:
    """For each cut, the last row below it and the first above."""
    rows, starts = np.zeros((len(columns), 2), np.intp), level.bounds[:-1][is_cut, None]
    places = starts + splits["cut"][is_cut, None] - np.array([1, 0])
    positions = level.entries[columns[is_cut, None], places] & POSITION_MASK
    rows[is_cut] = level.row_index[starts + positions] >> RANK_SHIFT
    return rows
