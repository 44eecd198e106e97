"""Linkage risk: the share of people whose most likely released row is their own."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from ppdm.common.basics.kernels import on_all_cores, one_blas_thread
from ppdm.common.data.table import Categories, Codes, Flags, Floats, Positions, Rows, Table
from ppdm.measures.category_transitions import Changes
from ppdm.measures.matching import Candidates, Keys, Targets, linked_shares
from ppdm.measures.moments import sample_rows
from ppdm.measures.regression import Space, shrunk

MIN_TARGETS = 2000
MAX_TARGETS = 5000
_PILOT_ROWS = 10_000
_CELLS_AT_ONCE = 2**17
_MAX_CROWDS = 8


class Clues:
    """All that a released row shows besides its numbers: its label, gaps and categories."""

    def __init__(self, original: Table, released: Table, label: Categories | None) -> None:
        self.rows = original.rows
        shown = released.categories
        self.changes = {
            name: Changes(column, shown[name]) for name, column in original.categories.items()
        }
        self.keys: Keys = np.zeros(self.rows, np.uint64)
        if label is not None:
            self._require(label.codes)
        changed = []
        for changes in (*self.changes.values(), *self._moved_gaps(original, released)):
            if changes.is_fixed and np.array_equal(
                changes.original.missing, changes.released.missing
            ):
                self._require(changes.released.codes)
            elif changes.free_cells > 0 and changes.rows:
                changed.append(changes)
        self.read_whole = _dense(changed, self.rows)
        whole = [changes for changes in changed if changes in self.read_whole]
        sparse = [changes for changes in changed if changes not in self.read_whole]
        rates = np.array([changes.kept() for changes in sparse])
        if len(sparse) > self.rows / 2:  # So many rates would memorise too.
            rates = shrunk(rates, self.rows)
        self._changed = whole + sparse
        self._weights = [
            *map(Changes.table_weights, whole),
            *map(Changes.partner_weights, sparse, rates),
        ]

    def targets(self, rows: Positions, space: Space | None) -> Targets:
        starts = np.zeros((len(rows), len(self._changed)), np.intp)
        scales = np.zeros(starts.shape)
        offset = 0
        for i, (changes, weights) in enumerate(zip(self._changed, self._weights, strict=True)):
            held = changes.original.codes[rows]
            starts[:, i], scales[:, i] = offset + weights.starts[held], weights.scales[held]
            offset += len(weights.costs)
        costs = np.concatenate([np.zeros(0), *(weights.costs for weights in self._weights)])
        points = space.people(rows) if space else np.zeros((len(rows), 0))
        return Targets(points, starts, scales, costs, self.candidates(rows, space))

    def candidates(self, rows: Positions, space: Space | None) -> Candidates:
        run: Rows = rows
        if rows[-1] - rows[0] == len(rows) - 1:
            run = slice(rows[0], rows[-1] + 1)
        codes = np.empty((len(rows), len(self._changed)), np.int32)
        for i, changes in enumerate(self._changed):
            codes[:, i] = changes.released.codes[run]
        points = space.released_rows(run) if space else np.zeros((len(rows), 0))
        return Candidates(rows, points, codes, self.keys[run])

    def _require(self, codes: Codes | Flags) -> None:
        """Rule out every row that differs here. The key is a hash of all such columns."""
        self.keys += codes.astype(np.uint64)
        self.keys *= np.uint64(0x9E3779B97F4A7C15)
        self.keys ^= self.keys >> np.uint64(29)

    def _moved_gaps(self, original: Table, released: Table) -> Iterator[Changes]:
        """Gaps that stayed in place are required. Others are weighed like a category."""
        for name, column in original.items():
            before, after = column.missing, released[name].missing
            if not np.array_equal(before, after):
                yield Changes(
                    *(Categories(g.astype(np.int32), ("known", "gap")) for g in (before, after))
                )
            elif before.any():
                self._require(before)


@one_blas_thread
def linked_people(clues: Clues, spaces: Sequence[Space], width: int) -> Floats:
    """Each target's share of a right link, in the space that links the most."""
    choices: Sequence[Space | None] = spaces or [None]
    if clues.rows > 2 * _PILOT_ROWS and len(choices) > 1:
        pilot = sample_rows(clues.rows, _PILOT_ROWS, stream=1)
        tried = pilot[:: _PILOT_ROWS // MIN_TARGETS].copy()
        choices = [max(spaces, key=lambda space: _link(clues, space, tried, pilot, width).sum())]
    affordable = 2_500_000_000 // (clues.rows * max(width, 10))
    targets = sample_rows(clues.rows, min(max(affordable, MIN_TARGETS), MAX_TARGETS), stream=2)
    if clues.rows <= 2 * _PILOT_ROWS:
        everyone = np.arange(clues.rows)
        return max((_link(clues, space, targets, everyone, width) for space in choices), key=np.sum)
    crowds = _crowds(clues.keys, targets)
    return np.concatenate(
        on_all_cores(lambda crowd: _link(clues, choices[0], *crowd, width), crowds)
    )


def _crowds(keys: Keys, targets: Positions) -> list[tuple[Positions, Positions]]:
    """The targets in separate lots, each with the only rows that could be theirs."""
    wanted = np.unique(keys[targets])
    place = np.searchsorted(wanted, keys).clip(max=len(wanted) - 1)
    lots = np.where(wanted[place] == keys, place % _MAX_CROWDS, -1).astype(np.int8)
    return [
        (targets[lots[targets] == lot], np.flatnonzero(lots == lot))
        for lot in range(min(len(wanted), _MAX_CROWDS))
    ]


def _link(
    clues: Clues, space: Space | None, targets: Positions, among: Positions, width: int
) -> Floats:
    step = max(_CELLS_AT_ONCE // width, 1024)
    # In a sorted table, a target's rivals would otherwise all come late.
    starts = np.random.default_rng(0).permutation(np.arange(0, len(among), step))
    release = (clues.candidates(among[start : start + step], space) for start in starts)
    return linked_shares(clues.targets(targets, space), release)


def _dense(changed: Sequence[Changes], rows: int) -> set[Changes]:
    """The columns whose tables are read whole: as many as cannot memorise who became whom."""
    ordered = sorted(changed, key=lambda changes: changes.free_cells)
    spent = np.cumsum([changes.free_cells for changes in ordered])
    return {changes for changes, cells in zip(ordered, spent, strict=True) if cells <= rows}
