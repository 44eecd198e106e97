"""Send a level's rows down the chosen splits, keeping every column sorted."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ppdm.common.basics.kernels import kernel
from ppdm.common.data.table import Codes, Flags, Floats, Positions
from ppdm.mining.trees.entries import POSITION_MASK, Entries, in_parallel
from ppdm.mining.trees.growth import SHARED, Records
from ppdm.mining.trees.level import Level, class_of, weight_index


class Division(NamedTuple):
    """Where each row of a level goes. Node i's children are offsets[i] up to offsets[i + 1]."""

    offsets: Positions
    branches: Codes
    """By position."""
    slots: Codes
    """By position: twice the position in the child, plus the branch's lowest bit."""
    shared: Positions
    """By node: how many rows go to every child. They take its first positions."""
    rows: Positions
    """By child, like the two below."""
    counts: Floats
    shares: Floats


def divide(
    level: Level, columns: Positions, splits: Records, is_cut: Flags, branches: Codes
) -> Division:
    """`branches` comes filled in for the nodes that are no `is_cut` of sorted entries."""
    widths, nodes = splits["width"], len(splits)
    offsets = np.append(0, np.cumsum(widths, dtype=np.intp))
    shared = np.where(splits["missing"] == SHARED, np.diff(level.bounds) - splits["known"], 0)
    rows, counts = np.zeros(offsets[-1], np.intp), np.zeros((offsets[-1], len(level.counts[0])))
    division = Division(
        offsets, branches, np.empty_like(branches), shared, rows, counts, np.zeros(len(rows))
    )
    missing = np.zeros_like(level.counts)
    _tally(level, columns, splits, is_cut, division, missing)
    if shared.any():
        parents, weights = np.repeat(np.arange(nodes), widths), counts.sum(axis=1)
        division.shares[:] = weights / np.bincount(parents, weights)[parents]
        counts += division.shares[:, None] * missing[parents]
        rows += shared[parents] * (rows > 0)
    return division


def descend(
    level: Level,
    division: Division,
    children: Positions,
    sorted_columns: Positions,
    *,
    in_place: bool,
) -> Level:
    """The level of these children. In place, it overwrites the entries of the old one."""
    bounds = np.append(0, np.cumsum(division.rows[children]))
    size = int(bounds[-1])
    starts = np.full(len(division.rows), -1)
    starts[children] = bounds[:-1]
    below = level._replace(
        entries=level.entries if in_place else np.empty((len(level.entries), size), np.int64),
        row_index=np.empty(size, np.int64),
        weights=level.weights if level.by_class else np.empty(size),
        bounds=bounds,
        counts=division.counts[children],
    )
    _carry(level, division, starts, below)
    room = max(np.diff(level.bounds).max(), 0 if in_place else size)

    def move(columns: Positions) -> None:
        scratch, cursors = np.empty(room, np.int64), np.empty(len(starts), np.intp)
        _move(level, division, starts, below.entries, columns, scratch, cursors)

    in_parallel(move, sorted_columns, size)
    return below


@kernel
def _tally(
    level: Level,
    columns: Positions,
    splits: Records,
    is_cut: Flags,
    division: Division,
    missing: Floats,
) -> None:
    for node in range(len(splits)):
        split, first = splits[node], division.offsets[node]
        start, stop = level.bounds[node], level.bounds[node + 1]
        branches, slots = division.branches[start:stop], division.slots[start:stop]
        row_index = level.row_index[start:stop]
        if is_cut[node]:
            entries = level.entries[columns[node], start:stop]
            for index in range(len(entries)):
                branch = index >= split["cut"] if index < split["known"] else split["missing"]
                branches[entries[index] & POSITION_MASK] = branch
        shared = 0
        for position in range(len(row_index) if split["width"] else 0):
            entry, branch = row_index[position], branches[position]
            weight = level.weights[weight_index(entry, start, level.by_class)]
            if branch == SHARED:
                slots[position] = 2 * shared
                shared += 1
                missing[node, class_of(entry)] += weight
            else:
                child = first + branch
                slots[position] = 2 * (division.shared[node] + division.rows[child]) + (branch & 1)
                division.rows[child] += 1
                division.counts[child, class_of(entry)] += weight


@kernel
def _carry(level: Level, division: Division, starts: Positions, below: Level) -> None:
    """Fill in the row index and the weights below. A child that starts at -1 is left out."""
    for node in range(len(division.shared)):
        first, last = division.offsets[node], division.offsets[node + 1]
        for index in range(level.bounds[node], level.bounds[node + 1] if last > first else 0):
            branch, slot = division.branches[index], division.slots[index] >> 1
            shared = branch == SHARED
            for child in range(first + max(branch, 0), last if shared else first + branch + 1):
                if starts[child] >= 0:
                    below.row_index[starts[child] + slot] = (
                        level.row_index[index] & ~POSITION_MASK | slot
                    )
                    if not level.by_class:
                        share = division.shares[child] if shared else 1.0
                        below.weights[starts[child] + slot] = level.weights[index] * share


@kernel
def _move(
    level: Level,
    division: Division,
    starts: Positions,
    target: Entries,
    columns: Positions,
    scratch: Entries,
    cursors: Positions,
) -> None:
    """Deal each node's entries into `scratch`, child by child, and copy the wanted ones out."""
    for column in columns:
        for node in range(len(division.shared)):
            first, last = division.offsets[node], division.offsets[node + 1]
            wanted = 0
            for child in range(first, last):
                cursors[child] = wanted
                wanted += division.rows[child] if starts[child] >= 0 else 0
            if not wanted:
                continue
            start, stop = level.bounds[node], level.bounds[node + 1]
            entries, slots = level.entries[column, start:stop], division.slots[start:stop]
            if last - first == 2 and not division.shared[node]:
                # The usual case, written so that it compiles without a jump to mispredict.
                left, right = 0, division.rows[first]
                for index in range(len(entries)):
                    slot = slots[entries[index] & POSITION_MASK]
                    place = np.uint64(right if slot & 1 else left)
                    scratch[place] = entries[index] & ~POSITION_MASK | slot >> 1
                    right += slot & 1
                    left += ~slot & 1
                cursors[first], cursors[first + 1] = left, right
            else:
                for index in range(len(entries)):
                    position = entries[index] & POSITION_MASK
                    branch = division.branches[start + position]
                    end = last if branch == SHARED else first + branch + 1
                    for child in range(first + max(branch, 0), end):
                        if starts[child] >= 0:
                            entry = entries[index] & ~POSITION_MASK | slots[position] >> 1
                            scratch[cursors[child]] = entry
                            cursors[child] += 1
            for child in range(first, last):
                if starts[child] >= 0:
                    dealt = scratch[cursors[child] - division.rows[child] : cursors[child]]
                    kept = target[column, starts[child] :]
                    for index in range(len(dealt)):
                        kept[index] = dealt[index]
