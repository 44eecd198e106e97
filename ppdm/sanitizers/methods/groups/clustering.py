"""The MDAV and CBFS heuristics, compiled.

`columns` has a row for each coordinate and a column for each person. A coordinate adds its squared
difference to a distance, up to its entry in `caps`. A finite cap makes it a category.
"""

import math
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from ppdm.common.basics.kernels import fast_kernel, kernel
from ppdm.common.data.table import Floats, Positions

Singles: TypeAlias = NDArray[np.float32]

_TILE = 2048
"""Distances are summed over this many people at a time, which stay in the fastest cache."""

_RUN = 128
"""Searches pass over this many distances at a time, by a test that vectorizes."""

_MAX_RUNS = 24
_ROUNDING = 0.999
"""Far more than single precision can err."""


@kernel
def cluster(columns: Singles, caps: Singles, usual: Singles, k: int, two_ends: bool) -> Positions:
    """Each person's group. `columns` is used up. `usual` is the centre's value for a category.

    The person farthest from the centre of those left forms a group with the k − 1 nearest. With
    `two_ends`, which is MDAV, so does the one who is then farthest from that person. The last k to
    2k − 1 people are one group.
    """
    width, left = columns.shape
    people, groups = np.arange(left), np.empty(left, np.intp)
    distances, point = np.empty(left, np.float32), np.empty(width, np.float32)
    sums = np.zeros(width)
    for j in range(width):
        for value in columns[j]:
            sums[j] += value
    anchor, anchored = np.empty(width, np.float32), np.empty(left, np.float32)
    group, is_stale = 0, True
    while left >= 2 * k:
        if not (two_ends and group % 2):
            for j in range(width):
                point[j] = sums[j] / left if np.isinf(caps[j]) else usual[j]
            if is_stale:
                for j in range(width):
                    anchor[j] = point[j]
                measure(columns, caps, anchor, anchored[:left])
            seed, runs = _outermost(columns, caps, point, anchor, anchored[:left], distances)
            is_stale = runs > _MAX_RUNS
        else:
            seed = _farthest(distances[:left])
        for j in range(width):
            point[j] = columns[j, seed]
        # What the last pass read last is still in the cache.
        for start in range(0, left, _TILE):
            first = start if group % 2 else (left - 1) // _TILE * _TILE - start
            _measure_from(first, columns, caps, point, distances[first : min(first + _TILE, left)])
        members = nearest(distances[:left], k)
        members.sort()
        for member in members[::-1]:
            groups[people[member]] = group
            left -= 1
            _replace(columns, sums, member, left)
            people[member], distances[member] = people[left], distances[left]
            anchored[member] = anchored[left]
        group += 1
    for person in people[:left]:
        groups[person] = group
    return groups


@kernel
def _outermost(
    columns: Singles,
    caps: Singles,
    centre: Singles,
    anchor: Singles,
    anchored: Singles,
    room: Singles,
) -> tuple[int, int]:
    """The person farthest from the centre, and how many runs of people had to be measured.

    `anchored` has the distances from an earlier centre. It has hardly moved, so by the triangle
    inequality only those who were nearly the farthest then can be so now.
    """
    drift = 0.0
    for j in range(len(centre)):
        drift += (centre[j] - anchor[j]) ** 2
    least = max(math.sqrt(anchored[_farthest(anchored)]) - 2 * math.sqrt(drift), 0.0)
    bar, highest, found, runs = np.float32(least * least * _ROUNDING), np.float32(-1), 0, 0
    for start in range(0, len(anchored), _RUN):
        run, may_be = anchored[start : start + _RUN], False
        for i in range(len(run)):
            may_be |= run[i] >= bar
        if may_be:
            runs += 1
            _measure_from(start, columns, caps, centre, room[: len(run)])
            for i in range(len(run)):
                if room[i] > highest:
                    highest, found = room[i], start + i
    return found, runs


@kernel
def measure(columns: Singles, caps: Singles, point: Singles, distances: Singles) -> None:
    """Fill `distances` with those from `point` to the first people."""
    for start in range(0, len(distances), _TILE):
        _measure_from(start, columns, caps, point, distances[start : start + _TILE])


@fast_kernel
def _measure_from(
    start: int, columns: Singles, caps: Singles, point: Singles, tile: Singles
) -> None:
    for i in range(len(tile)):
        tile[i] = 0
    # Four coordinates in one pass save three of every four writes.
    whole = len(point) - len(point) % 4
    for j in range(0, whole, 4):
        a, b = columns[j, start:], columns[j + 1, start:]
        c, d = columns[j + 2, start:], columns[j + 3, start:]
        at_a, at_b, at_c, at_d = point[j], point[j + 1], point[j + 2], point[j + 3]
        cap_a, cap_b, cap_c, cap_d = caps[j], caps[j + 1], caps[j + 2], caps[j + 3]
        if np.isinf(cap_a) and np.isinf(cap_b) and np.isinf(cap_c) and np.isinf(cap_d):
            for i in range(len(tile)):  # Numbers alone take half the steps.
                p, q, r, s = a[i] - at_a, b[i] - at_b, c[i] - at_c, d[i] - at_d
                tile[i] += p * p + q * q + r * r + s * s
            continue
        for i in range(len(tile)):
            tile[i] += (
                _term(a[i] - at_a, cap_a)
                + _term(b[i] - at_b, cap_b)
                + _term(c[i] - at_c, cap_c)
                + _term(d[i] - at_d, cap_d)
            )
    for j in range(whole, len(point)):
        a, at_a, cap_a = columns[j, start:], point[j], caps[j]
        for i in range(len(tile)):
            tile[i] += _term(a[i] - at_a, cap_a)


@fast_kernel
def _term(difference: float, cap: float) -> float:
    square = difference * difference
    return square if square < cap else cap


@kernel
def nearest(distances: Singles, count: int) -> Positions:
    """The places of the `count` smallest distances. Of equal ones, the first are taken."""
    # Floats that are not negative order as their bits do, and integers vectorize better.
    bits = distances.view(np.int32)
    heap = np.full(count, np.iinfo(np.int64).max)
    for start in range(0, len(bits), _RUN):
        run, bar = bits[start : start + _RUN], np.int32(heap[0] >> 32)
        closer = False
        for i in range(len(run)):
            closer |= run[i] < bar
        if closer:
            for i in range(len(run)):
                key = np.int64(run[i]) << 32 | start + i
                if key < heap[0]:
                    _replace_largest(heap, key)
    for i in range(count):
        heap[i] &= 0xFFFFFFFF
    return heap


@kernel
def _replace_largest(heap: Positions, key: np.int64) -> None:
    place = 0
    while 2 * place + 1 < len(heap):
        child = 2 * place + 1
        if child + 1 < len(heap) and heap[child + 1] > heap[child]:
            child += 1
        if heap[child] <= key:
            break
        heap[place], place = heap[child], child
    heap[place] = key


@kernel
def _farthest(distances: Singles) -> int:
    bits = distances.view(np.int32)
    best, best_start = np.int32(-1), 0
    for start in range(0, len(bits), _TILE):
        tile, highest = bits[start : start + _TILE], np.int32(0)
        for i in range(len(tile)):
            highest = max(highest, tile[i])
        if highest > best:
            best, best_start = highest, start
    while bits[best_start] != best:
        best_start += 1
    return best_start


@kernel
def _replace(columns: Singles, sums: Floats, gone: int, last: int) -> None:
    for j in range(len(sums)):
        sums[j] -= columns[j, gone]
        columns[j, gone] = columns[j, last]
