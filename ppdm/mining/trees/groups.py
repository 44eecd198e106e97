"""The best split of a column of categories: a branch for each, or CART's two subsets.

A node's sorted entries fall into runs, one for each category and a last one for missing values.
Runs that are too short to stand alone are pooled, and the groups that remain are dealt to branches.
"""

from typing import NamedTuple

import numpy as np

from ppdm.common.basics.kernels import kernel, kernel_part
from ppdm.common.data.table import Codes, Floats, Positions
from ppdm.mining.trees.entries import MISSING_RANK, POSITION_MASK, RANK_SHIFT, Entries
from ppdm.mining.trees.growth import (
    C45,
    CART,
    SHARED,
    SLACK,
    Growth,
    Record,
    Records,
    impurity,
    tolerance,
    uses_entropy,
    x_log_x,
)
from ppdm.mining.trees.level import Level, class_of, weight_index

MAX_EMPTY_BRANCHES = 256
"""Up to this many categories, C4.5 gives each a branch even where no row has it."""
_MAX_GROUPS_TRIED_IN_FULL = 10
_MIN_GROUP_SIZE = 10
_POOL = 0


class _Groups(NamedTuple):
    """Working space for one node and column. Group 0 is the pool, which may be empty."""

    ends: Positions
    """Where each run ends."""
    of_run: Positions
    rows: Positions
    counts: Floats
    branches: Positions
    order: Positions
    keys: Floats
    sides: Floats

    @classmethod
    def for_level(cls, level: Level, categories: Positions) -> "_Groups":
        size = int(min(categories.max(), np.diff(level.bounds).max())) + 2
        ends, of_run, rows, branches, order = np.empty((5, size), np.intp)
        classes = level.counts.shape[1]
        counts, sides = np.empty((size, classes)), np.empty((2, classes))
        return cls(ends, of_run, rows, counts, branches, order, np.empty(size), sides)


def find_groupings(
    level: Level, growth: Growth, categories: Positions, columns: Positions, found: Records
) -> None:
    """Fill in found[column, node]."""
    nodes = len(level.counts)
    pairs = np.repeat(columns, nodes), np.tile(np.arange(nodes), len(columns))
    groups, nowhere = _Groups.for_level(level, categories), np.empty(0, np.int32)
    _group(level, growth, categories, *pairs, groups, found, nowhere, nowhere.reshape(0, 3))


def apply_groupings(
    level: Level,
    growth: Growth,
    categories: Positions,
    columns: Positions,
    nodes: Positions,
    found: Records,
    branches: Codes,
) -> Codes:
    """Set the branch of each of these nodes' rows. Gives lines of node, code and branch."""
    most = np.minimum(categories[columns], np.diff(level.bounds)[nodes]).sum()
    listing, groups = np.empty((most, 3), np.int32), _Groups.for_level(level, categories)
    return listing[
        : _group(level, growth, categories, columns, nodes, groups, found, branches, listing)
    ]


@kernel
def _group(
    level: Level,
    growth: Growth,
    categories: Positions,
    columns: Positions,
    nodes: Positions,
    groups: _Groups,
    found: Records,
    branches: Codes,
    listing: Codes,
) -> int:
    """Split each pair of column and node. Given room for them, also write down the branches."""
    listed = 0
    for pair in range(len(nodes)):
        column, node = columns[pair], nodes[pair]
        start, stop = level.bounds[node], level.bounds[node + 1]
        entries, best = level.entries[column, start:stop], found[column, node]
        runs, count, known = _gather(entries, start, level.weights, level.by_class, growth, groups)
        best["known"] = known
        if growth.algorithm == CART:
            _find_subsets(level.counts[node], count, growth, groups, best)
        else:
            _find_branches(level.counts[node], count, growth, groups, best)
        by_code = growth.shares_missing and categories[column] <= MAX_EMPTY_BRANCHES
        if by_code:
            best["width"] = categories[column]
        if growth.shares_missing:
            best["other"] = SHARED
        best["missing"] = best["other"]
        begin = 0
        for run in range(runs if len(branches) else 0):
            code, branch = entries[begin] >> RANK_SHIFT, groups.branches[groups.of_run[run]]
            if code == MISSING_RANK:
                best["missing"] = branch = SHARED if growth.shares_missing else branch
            elif by_code:
                branch = code
            elif branch != best["other"]:
                listing[listed, 0], listing[listed, 1], listing[listed, 2] = node, code, branch
                listed += 1
            for index in range(begin, groups.ends[run]):
                branches[start + (entries[index] & POSITION_MASK)] = branch
            begin = groups.ends[run]
    return listed


@kernel_part
def _gather(
    entries: Entries, start: int, weights: Floats, by_class: bool, growth: Growth, groups: _Groups
) -> tuple[int, int, int]:
    """Count each group's classes. Gives the number of runs, of groups and of known rows."""
    least = growth.min_rows
    lightest = 0.0 if growth.algorithm in (CART, C45) else growth.min_weight - SLACK
    if growth.algorithm == CART:
        least = min(least, _MIN_GROUP_SIZE * growth.copies) if growth.allows_for_chance else 1
    counts, rows = groups.counts, groups.rows
    rows[_POOL] = 0
    for label in range(counts.shape[1]):
        counts[_POOL, label] = 0.0
    runs, count, begin, known = 0, 1, 0, len(entries)
    while begin < len(entries):
        code, end = entries[begin] >> RANK_SHIFT, begin
        for label in range(counts.shape[1]):
            counts[count, label] = 0.0
        while end < len(entries) and entries[end] >> RANK_SHIFT == code:
            weight = weights[weight_index(entries[end], start, by_class)]
            counts[count, class_of(entries[end])] += weight
            end += 1
        if code == MISSING_RANK:
            known = begin
        groups.ends[runs], groups.of_run[runs], rows[count] = end, count, end - begin
        too_small = end - begin < least or _sum(counts[count]) < lightest
        if too_small or (code == MISSING_RANK and growth.shares_missing):
            groups.of_run[runs] = _POOL
            _join(groups, count, _POOL)
        else:
            count += 1
        runs, begin = runs + 1, end
    return runs, count, known


@kernel_part
def _sum(counts: Floats) -> float:
    total = 0.0
    for count in counts:
        total += count
    return total


@kernel_part
def _join(groups: _Groups, group: int, into: int) -> None:
    groups.rows[into] += groups.rows[group]
    for label in range(groups.counts.shape[1]):
        groups.counts[into, label] += groups.counts[group, label]


@kernel_part
def _find_branches(
    totals: Floats, count: int, growth: Growth, groups: _Groups, best: Record
) -> None:
    """A branch for each group. Where missing values are shared, the pool holds only them."""
    entropy, largest, known = uses_entropy(growth), 1, groups.sides[0]
    for group in range(1, count):
        groups.branches[group] = group - 1
        if groups.rows[group] > groups.rows[largest]:
            largest = group
    pool_stands = groups.rows[_POOL] >= growth.min_rows and not growth.shares_missing
    pool_stands &= _sum(groups.counts[_POOL]) >= growth.min_weight - SLACK
    best["other"] = groups.branches[_POOL] = count - 1 if pool_stands else largest - 1
    best["width"] = best["choices"] = count - 1 + pool_stands
    if not pool_stands and not growth.shares_missing:
        _join(groups, _POOL, largest)
    weight = set_aside = 0.0
    for label in range(len(totals)):
        missing = groups.counts[_POOL, label] if growth.shares_missing else 0.0
        known[label] = totals[label] - missing
        weight += totals[label]
        set_aside += missing
    gain, split_information, heavy = (
        impurity(known, entropy),
        x_log_x(weight) - x_log_x(set_aside),
        0,
    )
    for group in range(0 if pool_stands else 1, count):
        weight = _sum(groups.counts[group])
        gain -= impurity(groups.counts[group], entropy)
        split_information -= x_log_x(weight)
        heavy += weight >= growth.min_weight - SLACK
    best["gain"], best["split_information"] = gain if heavy >= 2 else -np.inf, split_information


@kernel_part
def _find_subsets(
    totals: Floats, count: int, growth: Growth, groups: _Groups, best: Record
) -> None:
    """Two subsets, by moving one group at a time to the other side.

    With two classes the best split is a cut of the groups in order of their class share (Breiman
    and others, theorem 4.5). With more, few groups are tried in every subset, and many are put in
    order of each class's share in turn.
    """
    first = 0 if groups.rows[_POOL] else 1
    size, classes, rows, weight = count - first, 0, 0, 0.0
    for group in range(count):
        rows += groups.rows[group]
    for total in totals:
        classes += total > 0.0
        weight += total
    in_full = classes > 2 and size <= _MAX_GROUPS_TRIED_IN_FULL
    left, right, slack = groups.sides[0], groups.sides[1], tolerance(growth, weight)
    lowest, rows_left = np.inf, 0
    for by_class in range(len(totals)):
        if totals[by_class] <= 0.0:
            continue
        _sort_by_share(groups, first, size, by_class)
        for label in range(len(totals)):
            left[label], right[label] = 0.0, totals[label]
        moved_rows = best_step = 0
        for step in range(1, 1 << size - 1 if in_full else size):
            place, sign = step - 1, 1
            if in_full:  # A Gray code flips one group at each step.
                place = 0
                while not step >> place & 1:
                    place += 1
                sign = 1 if (step ^ step >> 1) >> place & 1 else -1
            group = groups.order[place]
            moved_rows += sign * groups.rows[group]
            for label in range(len(totals)):
                left[label] += sign * groups.counts[group, label]
                right[label] -= sign * groups.counts[group, label]
            heavy = min(_sum(left), _sum(right)) >= growth.min_weight - SLACK
            if heavy and min(moved_rows, rows - moved_rows) >= growth.min_rows:
                after = impurity(left, False) + impurity(right, False)
                if after < lowest - slack:
                    lowest, best_step, rows_left = after, step, moved_rows
        for place in range(size if best_step else 0):
            moved = (best_step ^ best_step >> 1) >> place & 1 if in_full else place < best_step
            groups.branches[groups.order[place]] = 0 if moved else 1
        if in_full or classes == 2:
            break
    best["gain"], best["width"], best["choices"] = impurity(totals, False) - lowest, 2, size
    best["other"] = 2 * rows_left < rows if first else groups.branches[_POOL]


@kernel_part
def _sort_by_share(groups: _Groups, first: int, size: int, by_class: int) -> None:
    """A Shell sort, which compiles in a fraction of the time that numpy's sorts take."""
    keys, order = groups.keys, groups.order
    for place in range(size):
        group = order[place] = first + place
        keys[group] = groups.counts[group, by_class] / _sum(groups.counts[group])
    stride = size
    while stride > 1:
        stride = stride // 3 + 1 if stride > 2 else 1
        for place in range(stride, size):
            group, hole = order[place], place
            while hole >= stride and keys[order[hole - stride]] > keys[group]:
                order[hole] = order[hole - stride]
                hole -= stride
            order[hole] = group
