"""How likely fresh releases are under a mixture over some people, who are called the rivals."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from ppdm.common.basics.kernels import fast_kernel
from ppdm.common.data.table import Floats, Positions
from ppdm.sanitizers.channels import Channel, PairwiseChannel, Ratios, Transitions, Values

Step: TypeAlias = Sequence[tuple[Channel, Values]]
"""Some channels, each with the cells that it drew."""

_RATIOS_AT_ONCE = 2**18
_RIVALS_AT_ONCE = 2048
"""Their sum is taken in single precision."""
_WIDTH = 64
"""For so many draws, the ratios of a dozen columns' levels stay in the processor's cache."""
_MAX_RATIO = 60
"""Beyond e^±60, no likelihood ratio moves a bound, and float32 is slow."""


class _Lookups(NamedTuple):
    """The channels that have a transition matrix. All of their states share one numbering."""

    logs: Ratios
    """By state, and released level."""
    firsts: Positions
    """Each channel's first state, and last the number of states."""
    ends: Positions
    """How many channels there are up to the end of each step."""
    own: Values
    """By draw and channel, the state of the person who was drawn."""
    cells: Values


def mixture_ratios(steps: Sequence[Step], people: Positions, rivals: Positions) -> Floats:
    """log Q(y) − log P(y | person), by step and draw. A step adds its channels to those before."""
    tabled = [[(c, cells) for c, cells in step if isinstance(c, Transitions)] for step in steps]
    pairwise = [
        [(c, cells) for c, cells in step if isinstance(c, PairwiseChannel)] for step in steps
    ]
    channels = [channel for step in tabled for channel, _ in step]
    firsts = np.cumsum([0, *(len(channel.matrix) for channel in channels)])

    def states(rows: Positions) -> Values:
        found = np.empty((len(rows), len(channels)), np.uint32)
        for place, channel in enumerate(channels):
            found[:, place] = firsts[place] + channel.codes[rows] % len(channel.matrix)
        return found

    drawn = np.array([cells for step in tabled for _, cells in step], np.uint32)
    drawn = np.ascontiguousarray(drawn.reshape(len(channels), len(people)).T)
    ends = np.cumsum([len(step) for step in tabled])
    lookups = _Lookups(_logs(channels, firsts), firsts, ends, states(people), drawn)
    # Each step that has pairwise channels gets a layer of `ratios`.
    layers = (
        np.where([bool(step) for step in pairwise], np.cumsum(list(map(bool, pairwise))), 0) - 1
    )
    has_pairwise = any(pairwise)
    lots = np.array_split(rivals, math.ceil(len(rivals) / _RIVALS_AT_ONCE) if has_pairwise else 1)
    at_once = _RATIOS_AT_ONCE // len(lots[0]) if has_pairwise else len(people)
    totals = np.zeros((len(people), len(steps)))
    room = np.zeros((firsts[-1] + len(steps) + 1, _WIDTH), np.float32)
    for lot in lots:
        held = states(lot)
        for start in range(0, len(people), at_once):
            block = slice(start, start + at_once)
            ratios = np.zeros((layers.max() + 1, len(lot), len(people[block])), np.float32)
            for layer, step in zip(ratios, filter(None, pairwise), strict=True):
                for channel, cells in step:
                    channel.add_ratios(layer, lot, people[block], cells[block])
            own = lookups._replace(own=lookups.own[block], cells=lookups.cells[block])
            _add_likelihoods(totals[block], own, held, ratios, layers, room)
    return np.log(totals.T / len(rivals))


def _logs(channels: Sequence[Transitions], firsts: Positions) -> Ratios:
    logs = np.zeros((firsts[-1], np.diff(firsts).max(initial=0)), np.float32)
    with np.errstate(divide="ignore"):
        for first, channel in zip(firsts, channels, strict=False):
            size = len(channel.matrix)
            logs[first : first + size, :size] = np.log(channel.matrix)
    return logs


@fast_kernel
def _add_likelihoods(
    totals: Floats, lookups: _Lookups, held: Values, ratios: Ratios, layers: Positions, room: Ratios
) -> None:
    """By draw and step, add each rival's likelihood ratio: e to the sum of its channels' ratios.

    e^x is (e^(x/128))^128, and a cubic stands for the inner one, since that vectorizes. A cubic is
    never too high, which errs on the bound's safe side, and for x within ±10 the result is right
    to 2 in 10,000.
    """
    one, limit = np.float32(1), np.float32(_MAX_RATIO)
    half, sixth, shrink = np.float32(1 / 2), np.float32(1 / 6), np.float32(1 / 128)
    logs, firsts, ends, own, cells = lookups
    # `room` has a line for each state's ratios, then each step's sums, then one rival's ratios.
    sums, line = firsts[len(firsts) - 1], len(room) - 1
    for start in range(0, len(totals), _WIDTH):
        width = len(totals) - start if len(totals) - start < _WIDTH else _WIDTH
        for channel in range(len(firsts) - 1):
            for j in range(width):
                room[line, j] = logs[own[start + j, channel], cells[start + j, channel]]
            for state in range(firsts[channel], firsts[channel + 1]):
                for j in range(width):
                    room[state, j] = logs[state, cells[start + j, channel]] - room[line, j]
        for rival in range(len(held)):
            for j in range(_WIDTH):
                room[line, j] = 0
            for step in range(len(ends)):
                for channel in range(ends[step - 1] if step else 0, ends[step]):
                    state = held[rival, channel]
                    for j in range(_WIDTH):
                        room[line, j] += room[state, j]
                layer = layers[step]
                if layer >= 0:
                    for j in range(width):
                        room[line, j] += ratios[layer, rival, np.uintp(start + j)]
                for j in range(_WIDTH):
                    x = room[line, j]
                    x = x if x > -limit else -limit
                    x = (x if x < limit else limit) * shrink
                    power = one + x * (one + x * (half + x * sixth))
                    for _ in range(7):
                        power *= power
                    room[sums + step, j] += power
            if (rival + 1) % _RIVALS_AT_ONCE == 0 or rival + 1 == len(held):
                for step in range(len(ends)):
                    for j in range(_WIDTH):
                        if j < width:
                            totals[start + j, step] += room[sums + step, j]
                        room[sums + step, j] = 0
