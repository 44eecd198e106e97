"""A number's ordered levels, and the transition matrix that controlled noise gives a column."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import lru_cache
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr, ndtri

from ppdm.common.data.disguise import Levels
from ppdm.common.data.table import MISSING, Floats, Numbers, Positions
from ppdm.common.model.release import LevelNoise
from ppdm.measures.bands import band_ends, holders_of, roundest

MIN_PEOPLE = 10
MIN_PEOPLE_OF_FEW_VALUES = 5
FEW_VALUES = 10
MIN_LEVELS, MAX_LEVELS = 32, 255
_RULE_DIGITS = 7
_STEP, _REACH = 0.75, 8.5
"""Of the sum for a transition matrix, in standard deviations. Each errs by under 1e-15."""
_MIN_STRENGTH = 1e-12


@dataclass(frozen=True, eq=False)
class Levelled:
    levels: Levels
    codes: NDArray[np.int16]
    """Each cell's level, or MISSING."""
    counts: Positions
    """The people in each level, and last those whose cell is missing."""


_LEVELLED: WeakKeyDictionary[Numbers, Levelled] = WeakKeyDictionary()


def levelled(column: Numbers) -> Levelled:
    """The column cut into levels. Tuning asks at every strength, so the answer is kept."""
    if (found := _LEVELLED.get(column)) is None:
        ordered = column.ordered()
        levels = _levels(ordered)
        codes = levels.holding(column.values).astype(np.int16, copy=False)
        if len(ordered) < len(column):
            codes[column.missing] = MISSING
        reached = np.searchsorted(ordered, [*levels.cuts, np.inf], side="right")
        counts = np.diff(reached, prepend=0, append=len(column))
        found = _LEVELLED[column] = Levelled(levels, codes, counts)
    return found


def _levels(ordered: Floats) -> Levels:
    """Levels of about equal size, in which equal values stay together."""
    known = len(ordered)
    if known < MIN_PEOPLE_OF_FEW_VALUES:  # Too few to hide among: only their magnitude leaves.
        magnitude = float(f"{np.median(np.unique(ordered)):.0e}") if known else 0.0
        return Levels(values=(magnitude,), cuts=())
    ends = np.array(_level_ends(ordered))
    sizes = np.diff(ends, prepend=0)
    middles = ends - sizes // 2
    if len(ends) > 1:  # Never one of the column's few highest or lowest values.
        middles = middles.clip(MIN_PEOPLE_OF_FEW_VALUES, known + 1 - MIN_PEOPLE_OF_FEW_VALUES)

    def rounded(rank: int) -> float:
        """The roundest number that sorts everyone as this value does."""
        return roundest(ordered.item(rank - 1), ordered.item(holders_of(ordered, rank).stop))

    def value_at(rank: int) -> float:
        """A value that one person alone holds is rounded, so that theirs need not leave."""
        return ordered.item(rank - 1) if len(holders_of(ordered, rank)) > 1 else rounded(rank)

    def cut_at(rank: int) -> float:
        """A third, say, cannot be written in a rule without changing sides."""
        value = value_at(rank)
        is_short = value.is_integer() or float(f"{value:.{_RULE_DIGITS}g}") == value
        return value if is_short else rounded(rank)

    return Levels(
        values=tuple(map(value_at, middles.tolist())),
        cuts=tuple(map(cut_at, ends[:-1].tolist())),
        single_valued=np.flatnonzero(ordered[ends - sizes] == ordered[ends - 1]).tolist(),
    )


def _level_ends(ordered: Floats) -> list[int]:
    """How many people there are up to the end of each level."""
    known, passed = len(ordered), 0
    for _ in range(FEW_VALUES):
        passed = holders_of(ordered, min(passed + 1, known)).stop
    if passed == known:
        return band_ends(ordered, MIN_PEOPLE_OF_FEW_VALUES, size=MIN_PEOPLE_OF_FEW_VALUES)
    wanted = min(max(math.isqrt(known // 3), MIN_LEVELS), MAX_LEVELS)
    size = max(known / wanted, MIN_PEOPLE)
    while len(ends := band_ends(ordered, MIN_PEOPLE, size=size)) > MAX_LEVELS:
        size *= 1.05
    return ends


def state_counts(codes: NDArray[np.integer], levels: int) -> Positions:
    """How many cells each level has, and last how many are missing."""
    return np.roll(np.bincount(codes + 1, minlength=levels + 1), -1)


def transition_matrix(counts: Positions, noise: LevelNoise) -> Floats:
    """P(released state | true state), with a row for each true one.

    `counts` are `state_counts`. The last state is a missing cell, so that MISSING indexes it.
    """
    matrix = np.eye(len(counts))
    held = np.flatnonzero(counts[:-1])
    redrawn = redrawn_share(noise.strength)
    if noise.kind == "ordered" and len(held) > 1 and noise.strength:
        matrix[np.ix_(held, held)] = _ordered(tuple(counts[held].tolist()), noise.strength)
    if noise.redraws_missing:
        matrix *= 1 - redrawn
        matrix += redrawn * counts / counts.sum()
    elif noise.kind == "category" and len(held):
        matrix[:-1, :-1] *= 1 - redrawn
        matrix[:-1, :-1] += redrawn * counts[:-1] / counts[:-1].sum()
    return matrix


def redrawn_share(strength: float) -> float:
    return strength / (1 + strength)


@lru_cache(maxsize=64)
def _ordered(counts: tuple[int, ...], strength: float) -> Floats:
    """A true normal score and its noisy one are jointly normal, with correlation 1/√(1 + s²).

    So they are independent given a third normal score that lies between them. The trapezoid rule
    sums over that one, and for so smooth a function it is exact to rounding.
    """
    shares = np.array(counts) / sum(counts)
    edges = ndtri(np.cumsum(counts)[:-1] / sum(counts))
    strength = max(strength, _MIN_STRENGTH)
    scale = math.hypot(1, strength)
    loading, deviation = scale**-0.5, strength / math.sqrt(scale * (scale + 1))
    step = _STEP / math.sqrt(1 + 2 * (loading / deviation) ** 2)
    # Far from every edge both scores fall in one level, which adds to the diagonal alone.
    last = math.ceil(_REACH / step)
    reach = min(math.ceil(_REACH * deviation / loading / step), 2 * last)
    nearest = np.rint(edges / loading / step).clip(-last, last)
    points = np.unique(np.unique(nearest)[:, None] + np.arange(-reach, reach + 1))
    between = points[np.abs(points) <= last, None] * step
    chances = np.diff(ndtr((edges - loading * between) / deviation), prepend=0, append=1)
    chances *= np.exp(-(between**2) / 4) * math.sqrt(step / math.sqrt(math.tau))
    joint = chances.T @ chances
    joint[np.diag_indices_from(joint)] += shares - joint.sum(axis=1)
    joint[joint < 1e-14] = 0  # What is left there is rounding error.
    matrix: Floats = joint / joint.sum(axis=1, keepdims=True)
    return matrix
