"""A number's ordered levels, and the transition matrix that controlled noise gives a column."""

from __future__ import annotations

import math
from dataclasses import dataclass
from decimal import ROUND_CEILING, Decimal
from functools import lru_cache
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr, ndtri, owens_t

from ppdm.common.data.mask import Levels
from ppdm.common.data.searching import places_among
from ppdm.common.data.table import MISSING, Codes, Column, Floats, Numbers, Positions
from ppdm.common.model.release import LevelNoise

MIN_PEOPLE = 10
MIN_PEOPLE_OF_FEW_VALUES = 5
FEW_VALUES = 10
MIN_LEVELS, MAX_LEVELS = 32, 255
_RULE_DIGITS = 7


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
        levels = levels_of(column.values)
        codes = np.where(column.missing, MISSING, levels.holding(column.values)).astype(np.int16)
        found = _LEVELLED[column] = Levelled(levels, codes, state_counts(codes, len(levels.values)))
    return found


def levels_of(values: Floats) -> Levels:
    """Levels of about equal size, in which equal values stay together."""
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    known = int(counts.sum())
    if known < MIN_PEOPLE_OF_FEW_VALUES:  # Too few to hide among: only their magnitude leaves.
        return Levels(values=(float(f"{np.median(distinct):.0e}") if known else 0.0,), cuts=())
    reached = np.cumsum(counts)
    ends = _level_ends(counts, reached)
    sizes = np.diff(reached[ends], prepend=0)
    middles = reached[ends] - sizes // 2
    if len(ends) > 1:  # Never one of the column's few highest or lowest values.
        middles = middles.clip(MIN_PEOPLE_OF_FEW_VALUES, known + 1 - MIN_PEOPLE_OF_FEW_VALUES)

    def rounded(place: int) -> float:
        """The roundest number that sorts everyone as this value does."""
        return _roundest(float(distinct[place]), float(distinct[place + 1]))

    def value_at(place: int) -> float:
        """A value that one person alone holds is rounded, so that theirs need not leave."""
        return float(distinct[place]) if counts[place] > 1 else rounded(place)

    def cut_at(place: int) -> float:
        """A third, say, cannot be written in a rule without changing sides."""
        value = value_at(place)
        is_short = value.is_integer() or float(f"{value:.{_RULE_DIGITS}g}") == value
        return value if is_short else rounded(place)

    return Levels(
        values=tuple(map(value_at, np.searchsorted(reached, middles))),
        cuts=tuple(map(cut_at, ends[:-1])),
        single_valued=np.flatnonzero(np.diff(ends, prepend=-1) == 1).tolist(),
    )


def _level_ends(counts: Positions, reached: Positions) -> list[int]:
    """The place of each level's last distinct value."""
    known = int(reached[-1])
    if len(counts) <= FEW_VALUES:
        return _walk(counts, reached, MIN_PEOPLE_OF_FEW_VALUES, MIN_PEOPLE_OF_FEW_VALUES)
    wanted = min(max(math.isqrt(known // 3), MIN_LEVELS), MAX_LEVELS)
    size = max(known / wanted, MIN_PEOPLE)
    while len(ends := _walk(counts, reached, size, MIN_PEOPLE)) > MAX_LEVELS:
        size *= 1.05
    return ends


def _walk(counts: Positions, reached: Positions, size: float, least: int) -> list[int]:
    """Close each level as near to `size` people as equal values allow, and never under `least`."""
    known, last = int(reached[-1]), len(counts) - 1
    ends: list[int] = []
    placed = 0
    while placed < known:
        levels_left = max(round((known - placed) / size), 1)
        share = (known - placed) / levels_left if size > least else least
        goal = placed + max(share, least)
        end = min(int(np.searchsorted(reached, math.ceil(goal))), last)
        before = reached[end] - counts[end]
        # A value that fills a level by itself, such as the zeros of a mostly-zero column, gets one.
        if before - placed >= least and (
            counts[end] >= size or goal - before < reached[end] - goal
        ):
            end -= 1
        if known - reached[end] < least:
            end = last
        ends.append(end)
        placed = int(reached[end])
    return ends


def _roundest(low: float, above: float) -> float:
    """The number of fewest digits from `low` up to, but not including, `above`."""
    exact = Decimal(repr(low))
    for power in range(max(exact.adjusted(), Decimal(repr(above)).adjusted()) + 1, -400, -1):
        rounded = float(exact.scaleb(-power).to_integral_value(ROUND_CEILING).scaleb(power))
        if rounded < above:
            return rounded + 0.0
    return low


def state_counts(codes: NDArray[np.integer], levels: int) -> Positions:
    """How many cells each level has, and last how many are missing."""
    return np.roll(np.bincount(codes + 1, minlength=levels + 1), -1)


def released_states(column: Column) -> tuple[Codes, Positions]:
    """A released column's codes and `state_counts`. Its distinct numbers are its levels.

    The noise keeps a column's distribution, so these counts rebuild its transition matrix.
    """
    if not isinstance(column, Numbers):
        return column.codes, state_counts(column.codes, len(column.names))
    values = np.unique(column.values[~column.missing])
    codes = np.where(column.missing, MISSING, places_among(values, column.values))
    return codes.astype(np.int32), state_counts(codes, len(values))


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
    """A true normal score and its noisy one are jointly normal, with correlation 1/√(1 + s²)."""
    shares = np.cumsum(counts) / sum(counts)
    edges = ndtri(shares[:-1])
    edges[edges == 0] = 1e-12  # Owen's formula divides by them.
    below = np.zeros((len(counts) + 1, len(counts) + 1))
    below[-1, 1:] = below[1:, -1] = shares
    # Owen, "Tables for Computing Bivariate Normal Probabilities".
    h, k = edges[:, None], edges[None, :]
    half = ndtr(h) / 2 - owens_t(h, (k * math.hypot(1, strength) - h) / (h * strength))
    below[1:-1, 1:-1] = half + half.T - (h * k < 0) / 2
    joint = np.diff(np.diff(below, axis=0), axis=1)
    joint[joint < 1e-14] = 0  # What is left there is rounding error.
    matrix: Floats = joint / joint.sum(axis=1, keepdims=True)
    return matrix
