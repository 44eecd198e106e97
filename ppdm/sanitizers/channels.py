"""A channel is one column's P(released cell | person): it draws cells, and weighs them.

People are row positions. All likelihoods are natural logarithms.
"""

from __future__ import annotations

import math
import weakref
from typing import Any, Literal, Protocol, TypeAlias, runtime_checkable

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from ppdm.common.basics.kernels import kernel
from ppdm.common.data.table import MISSING, Floats, Positions
from ppdm.measures.levels import redrawn_share, state_counts

Values: TypeAlias = NDArray[Any]
Ratios: TypeAlias = NDArray[np.float32]
Distribution: TypeAlias = Literal["normal", "uniform"]

_UNIFORM_REACH = math.sqrt(3)
_MARGINAL_POINTS = 128
_BROAD_SHARE = 0.05
_DRAWS_AT_ONCE = 2**16
_MAX_BUCKETS = 2**10


class Channel(Protocol):
    marginal_is_exact: bool
    """`marginal_ratios` is the very mixture over the members."""

    def certain(self) -> Values | None:
        """For each person, a code for what the released cell shows whatever the noise."""

    def draw(self, people: Positions, rng: Generator) -> Values:
        """A fresh released cell for each. One seed draws alike at every strength."""

    def marginal_ratios(self, members: Members, people: Positions, cells: Values) -> Floats:
        """log Q(cell) − log P(cell | its own person). Q is about that of the members' cells."""


@runtime_checkable
class PairwiseChannel(Channel, Protocol):
    """One with no small transition matrix, from which a mixture could look its ratios up."""

    def add_ratios(self, to: Ratios, rivals: Positions, people: Positions, cells: Values) -> None:
        """Add log P(cell | rival) − log P(cell | its own person), by rival and cell."""


class Members:
    """The people of one class. Their shares of a column's codes serve at every strength."""

    def __init__(self, rows: Positions) -> None:
        self.rows = rows
        self._shares: dict[int, tuple[weakref.ref[Values], Floats]] = {}

    def shares(self, codes: Values, levels: int) -> Floats:
        """As `state_counts` orders them."""
        found = self._shares.get(id(codes))
        if found is None or found[0]() is not codes:
            shares = state_counts(codes[self.rows], levels) / len(self.rows)
            found = self._shares[id(codes)] = weakref.ref(codes), shares
        return found[1]


class Transitions:
    """Levels that pass through a transition matrix, whose last state is a missing cell."""

    marginal_is_exact = True

    def __init__(self, codes: Values, matrix: Floats) -> None:
        self.codes, self.matrix = codes, matrix

    def certain(self) -> Values | None:
        is_apart = not (self.matrix[MISSING, :-1].any() or self.matrix[:-1, MISSING].any())
        return self.codes == MISSING if is_apart else None

    def draw(self, people: Positions, rng: Generator) -> Values:
        reached = np.cumsum(self.matrix, axis=1)
        reached /= reached[:, -1:]
        # A power of two, so that a chance times it is exact.
        buckets = min(1 << (len(people) // len(reached)).bit_length(), _MAX_BUCKETS)
        guide, cells = np.empty((len(reached), buckets), np.uint8), np.empty(len(people), np.uint8)
        _fill_guide(reached, guide)
        for start in range(0, len(people), _DRAWS_AT_ONCE):
            block = slice(start, start + _DRAWS_AT_ONCE)
            states = self.codes[people[block]]
            _look_up(reached, guide, states, rng.random(len(states)), cells[block])
        return cells

    def marginal_ratios(self, members: Members, people: Positions, cells: Values) -> Floats:
        shares = members.shares(self.codes, len(self.matrix) - 1)
        return _log((shares @ self.matrix)[cells] / self.matrix[self.codes[people], cells])


class Redrawn:
    """Cells that are drawn again from their own column with probability s/(1+s).

    This is `transition_matrix` of a category, without a matrix: there may be a million of them.
    """

    marginal_is_exact = True

    def __init__(self, codes: Values, strength: float, *, redraws_missing: bool = False) -> None:
        self._codes, self._redrawn = codes, redrawn_share(strength)
        self._redraws_missing = redraws_missing
        counts = state_counts(codes, int(codes.max(initial=0)) + 1)
        counts[MISSING] *= redraws_missing
        self._reached = np.cumsum(counts)
        self._arriving = self._redrawn * counts / max(counts.sum(), 1)
        self._staying = np.full(len(counts), 1 - self._redrawn)
        if not redraws_missing:
            self._staying[MISSING] = 1

    def certain(self) -> Values | None:
        if not self._redrawn:
            return self._codes
        return None if self._redraws_missing else self._codes == MISSING

    def draw(self, people: Positions, rng: Generator) -> Values:
        own = self._codes[people]
        moves = rng.random(len(people)) >= self._staying[own]
        donors = rng.random(len(people))[moves] * self._reached[-1]
        drawn = np.searchsorted(self._reached, donors, side="right")
        cells = own.astype(np.intp)
        cells[moves] = np.where(drawn == len(self._reached) - 1, MISSING, drawn)
        return cells

    def add_ratios(self, to: Ratios, rivals: Positions, people: Positions, cells: Values) -> None:
        own, arriving = self._own(people, cells), self._arriving[cells]
        same = _log((self._staying[cells] + arriving) / own).astype(np.float32)
        other = _log(arriving / own).astype(np.float32)
        from_missing = other if self._redraws_missing else np.full_like(other, -np.inf)
        held = self._codes[rivals].astype(np.int32)
        _add_matches(to, held, cells.astype(np.int32), same, other, from_missing)

    def marginal_ratios(self, members: Members, people: Positions, cells: Values) -> Floats:
        shares = members.shares(self._codes, len(self._staying) - 1)
        movable = 1 if self._redraws_missing else 1 - shares[MISSING]
        released = shares * self._staying + movable * self._arriving
        return _log(released[cells] / self._own(people, cells))

    def _own(self, people: Positions, cells: Values) -> Floats:
        own: Floats = (self._codes[people] == cells) * self._staying[cells] + self._arriving[cells]
        return own


def exact(codes: Values) -> Channel:
    """A column without noise."""
    return Redrawn(codes.astype(np.intp), 0.0)


def exact_numbers(values: Floats) -> Channel:
    return exact(np.unique(values, return_inverse=True)[1])


class Shifted:
    """Numbers plus noise of each cell's own deviation.

    A NaN centre says nothing, so another channel must tell those cells from the rest exactly.
    """

    marginal_is_exact = False

    def __init__(self, centres: Floats, widths: Floats, distribution: Distribution) -> None:
        self._centres, self._widths, self._distribution = centres, widths, distribution

    def certain(self) -> Values | None:
        return None

    def draw(self, people: Positions, rng: Generator) -> Values:
        """The noise alone, which would lose its digits if it were added to a far larger centre."""
        return unit_noise(self._distribution, len(people), rng) * self._widths[people]

    def add_ratios(self, to: Ratios, rivals: Positions, people: Positions, cells: Values) -> None:
        centres, widths = self._centres, self._widths
        own = self._own(people, cells)
        uniform = self._distribution == "uniform"
        _add_densities(to, centres[rivals], widths[rivals], centres[people], cells, own, uniform)

    def marginal_ratios(self, members: Members, people: Positions, cells: Values) -> Floats:
        """A mixture over the members' quantiles, and a Cauchy for what falls between them."""
        known = members.rows[~np.isnan(self._centres[members.rows])]
        if not len(known):
            return np.zeros(len(people))
        centres = self._centres[known]
        places = (np.arange(_MARGINAL_POINTS) + 0.5) / _MARGINAL_POINTS * len(known)
        points = known[np.argsort(centres)[places.astype(np.intp)]]
        ratios = np.zeros((len(points), len(people)), np.float32)
        self.add_ratios(ratios, points, people, cells)
        near = np.exp(ratios.astype(np.float64)).mean(axis=0)
        reach = math.hypot(centres.std(), self._widths[known].mean())
        away = (self._centres[people] - np.median(centres) + cells) / reach
        # The densities here lack the constant factor of the noise's own.
        constant = 2 * _UNIFORM_REACH if self._distribution == "uniform" else math.sqrt(math.tau)
        broad = constant / (math.pi * reach * (1 + away**2)) / np.exp(self._own(people, cells))
        mixed = _log((1 - _BROAD_SHARE) * near + _BROAD_SHARE * broad)
        return np.where(np.isnan(self._centres[people]), 0.0, mixed)

    def _own(self, people: Positions, cells: Values) -> Floats:
        widths = np.where(np.isnan(self._centres[people]), 1.0, self._widths[people])
        squares = 0.0 if self._distribution == "uniform" else (cells / widths) ** 2
        own: Floats = -np.log(widths) - squares / 2
        return own


def unit_noise(distribution: Distribution, shape: int | tuple[int, ...], rng: Generator) -> Floats:
    """Noise with mean 0 and variance 1."""
    if distribution == "uniform":
        return rng.uniform(-_UNIFORM_REACH, _UNIFORM_REACH, shape)
    return rng.standard_normal(shape)


def _log(values: Values) -> Values:
    with np.errstate(divide="ignore"):
        logs: Values = np.log(values)
    return logs


@kernel
def _fill_guide(reached: Floats, guide: Values) -> None:
    """By state, the place that the lowest chance of each bucket gives: Chen and Asau's table."""
    for state in range(len(guide)):
        place = 0
        for bucket in range(guide.shape[1]):
            while reached[state, place] * guide.shape[1] <= bucket:
                place += 1
            guide[state, bucket] = place


@kernel
def _look_up(
    reached: Floats, guide: Values, states: Values, chances: Floats, found: Values
) -> None:
    """For each, the first place in its state's row that lies above its chance. A row ends at 1."""
    for i in range(len(states)):
        place = np.intp(guide[states[i], int(chances[i] * guide.shape[1])])
        while reached[states[i], place] <= chances[i]:
            place += 1
        found[i] = place


@kernel
def _add_matches(
    to: Ratios, held: Values, cells: Values, same: Ratios, other: Ratios, from_missing: Ratios
) -> None:
    for i in range(len(held)):
        target, code = to[i], held[i]
        unlike = from_missing if code < 0 else other
        for j in range(len(cells)):
            if_same, if_not = same[j], unlike[j]
            target[j] += if_same if cells[j] == code else if_not


@kernel
def _add_densities(
    to: Ratios,
    centres: Floats,
    widths: Floats,
    own_centres: Floats,
    noise: Floats,
    own: Floats,
    uniform: bool,
) -> None:
    reach, curve = (_UNIFORM_REACH, 0.0) if uniform else (np.inf, 0.5)
    for i in range(len(centres)):
        if np.isnan(centres[i]):
            continue
        target, centre, scale, height = to[i], centres[i], 1 / widths[i], -math.log(widths[i])
        for j in range(len(noise)):
            apart = own_centres[j] - centre
            away = abs((apart + noise[j]) * scale)
            ratio = height - curve * away * away - own[j] if away <= reach else -np.inf
            target[j] += np.float32(0.0 if np.isnan(apart) else ratio)
