"""The exact search behind linkage: is any candidate likelier for a target than its own?

Candidates stream past the targets once. A matrix product in single precision rules most pairs
out, the rest are scored in full, and a target leaves as soon as one row beats its own.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from ppdm.common.basics.kernels import fast_kernel, kernel
from ppdm.common.data.table import Codes, Floats, Positions

Singles: TypeAlias = NDArray[np.float32]
Keys: TypeAlias = NDArray[np.uint64]

TIE = 1e-7
"""Scores this close, relative to their size, differ by rounding alone."""
MAX_TIES = 2000
"""Counting stops here, which overstates one person's share by less than 1/2000."""
_PAIRS_AT_ONCE = 200_000


@dataclass(frozen=True)
class Candidates:
    """Some rows of the table that is searched."""

    rows: Positions
    points: Floats
    """By row and axis."""
    codes: Codes
    """By row and coded column."""
    keys: Keys
    """A target is compared only with rows that have its own row's key."""


@dataclass(frozen=True)
class Targets:
    """A row's score is its squared distance from the target's point, plus its codes' costs.

    Code b in column c costs target t `scales[t, c] * costs[starts[t, c] + b]`, never below 0.
    """

    points: Floats
    starts: Positions
    scales: Floats
    costs: Floats
    own: Candidates


def linked_shares(targets: Targets, release: Iterable[Candidates]) -> Floats:
    """For each target: 1/m where its own row is among the m best, and otherwise 0."""
    search = _Search(targets)
    for candidates in release:
        search.meet(candidates)
    return np.where(search.ties > 0, 1 / np.maximum(search.ties, 1), 0.0)


def all_costs(targets: Targets, candidates: Candidates) -> Singles:
    """By target and candidate, less each target's lowest. Another key costs infinity."""
    return _all_costs(
        (targets.points, targets.starts, targets.scales, targets.costs),
        targets.own.keys,
        np.ascontiguousarray(candidates.points.T),
        np.ascontiguousarray(candidates.codes.T),
        np.ascontiguousarray(candidates.keys),
    )


class _Search:
    def __init__(self, targets: Targets) -> None:
        own = targets.own
        self.targets = targets
        self.scores = np.square(targets.points - own.points).sum(axis=1)
        self.scores += (targets.scales * targets.costs[targets.starts + own.codes]).sum(axis=1)
        self.ties = np.ones(len(self.scores), np.intp)
        """The rows that share each target's score so far, or 0 once it is beaten."""
        self.open = np.arange(len(self.scores))
        # Shrinking the norms by more than single precision can err makes the screen a lower bound.
        self.shrink = 1 - 2e-7 * (own.points.shape[1] + 4)
        self.screens = np.ones((len(self.scores), own.points.shape[1] + 1), np.float32)
        self.screens[:, :-1] = -2 * targets.points
        self.room = np.empty(_PAIRS_AT_ONCE + len(self.scores), np.float32)
        self.limits = self.scores + TIE * (1 + self.scores) - self._norms(targets.points)

    def meet(self, candidates: Candidates) -> None:
        targets, count = self.targets, len(candidates.rows)
        screened = np.empty((self.screens.shape[1], count), np.float32)
        screened[:-1], screened[-1] = candidates.points.T, self._norms(candidates.points)
        start, screens = 0, self.screens[self.open]
        while start < count and len(self.open):
            stop = min(start + _PAIRS_AT_ONCE // len(self.open) + 1, count)
            screen = self.room[: len(self.open) * (stop - start)].reshape(len(self.open), -1)
            closed = _compare(
                np.matmul(screens, screened[:, start:stop], out=screen),
                self.open,
                self.limits,
                self.scores,
                self.ties,
                (targets.points, targets.starts, targets.scales, targets.costs),
                (targets.own.rows, targets.own.keys),
                candidates.rows[start:stop],
                candidates.points[start:stop],
                candidates.codes[start:stop],
                candidates.keys[start:stop],
            )
            if closed:
                still = (self.ties[self.open] > 0) & (self.ties[self.open] < MAX_TIES)
                self.open, screens = self.open[still], screens[still]
            start = stop

    def _norms(self, points: Floats) -> Floats:
        return np.asarray(np.einsum("ij,ij->i", points, points) * self.shrink)


@kernel
def _all_costs(
    targets: tuple[Floats, Positions, Floats, Floats],
    own_keys: Keys,
    points: Floats,
    codes: Codes,
    keys: Keys,
) -> Singles:
    target_points, starts, scales, costs = targets
    found, scores = np.empty((len(own_keys), len(keys)), np.float32), np.empty(len(keys))
    for target in range(len(own_keys)):
        for row in range(len(keys)):
            scores[row] = 0.0 if keys[row] == own_keys[target] else np.inf
        for axis in range(len(points)):
            point, along = target_points[target, axis], points[axis]
            for row in range(len(keys)):
                scores[row] += (point - along[row]) ** 2
        for column in range(len(codes)):
            start, scale, held = starts[target, column], scales[target, column], codes[column]
            for row in range(len(keys)):
                scores[row] += scale * costs[np.uintp(start + held[row])]
        lowest = np.inf
        for row in range(len(keys)):
            lowest = min(lowest, scores[row])
        for row in range(len(keys)):
            found[target, row] = scores[row] - lowest
    return found


@fast_kernel
def _compare(
    screen: Singles,
    open_targets: Positions,
    limits: Floats,
    scores: Floats,
    ties: Positions,
    targets: tuple[Floats, Positions, Floats, Floats],
    own: tuple[Positions, Keys],
    rows: Positions,
    points: Floats,
    codes: Codes,
    keys: Keys,
) -> int:
    """Update `ties` from these rows, and return how many targets need no more."""
    target_points, starts, scales, costs = targets
    near, room = np.empty(len(rows) + 1, np.uintp), np.empty(len(rows) + 1)
    closed = 0
    for place in range(len(open_targets)):
        target, bounds = open_targets[place], screen[place]
        limit, key = np.float32(limits[target]), own[1][target]
        found = np.int32(0)
        for row in range(len(bounds)):
            found = np.int32(found + np.int32(bounds[row] <= limit))
        if found == 0:
            continue
        slack = TIE * (1 + scores[target])
        count = np.uintp(0)
        for row in range(len(bounds)):
            near[count], room[count] = row, limits[target] - bounds[row] + slack
            count += np.uintp((bounds[row] <= limit) & (keys[row] == key))
        # Column by column and with no branch, keeping the rows whose costs still leave room.
        for column in range(codes.shape[1]):
            start, scale, kept = starts[target, column], scales[target, column], np.uintp(0)
            for k in range(count):
                at = near[k]
                left = room[k] - scale * costs[np.uintp(start + codes[at, column])]
                near[kept], room[kept] = at, left
                kept += np.uintp(left >= 0)
            count = kept
        for k in range(count):
            rival, score = np.intp(near[k]), 0.0
            if rows[rival] == own[0][target]:
                continue
            for column in range(codes.shape[1]):
                cost = costs[starts[target, column] + codes[rival, column]]
                score += scales[target, column] * cost
            for axis in range(points.shape[1]):
                score += (target_points[target, axis] - points[rival, axis]) ** 2
            if score < scores[target] - slack:
                ties[target] = 0
                break
            ties[target] += score <= scores[target] + slack
        closed += ties[target] == 0 or ties[target] >= MAX_TIES
    return closed
