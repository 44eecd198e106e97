"""Mondrian's choice of a cut, compiled.

`points` has a row for each person: first the numbers, scaled to a range of 1 or NaN if missing,
then the categories' codes. Category column c owns the positions from `offsets[c]` up to
`offsets[c + 1]` in each level of `ancestors`. A region is a stretch of `order`.
"""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from ppdm.common.basics.kernels import kernel
from ppdm.common.data.table import Codes, Flags, Floats, Positions

Points: TypeAlias = NDArray[np.float32]

NO_CUT = -1


@kernel
def propose_cuts(
    points: Points,
    offsets: Positions,
    ancestors: Codes,
    order: Positions,
    regions: Positions,
    k: int,
) -> Positions:
    """Cut each region along its widest column that leaves k rows on both sides.

    A row of `regions` is a start, an end, and how many of the widest columns were tried before.
    That count and `order` change in place. The result is where each second half starts.
    """
    numbers = points.shape[1] - (len(offsets) - 1)
    middles = np.full(len(regions), NO_CUT)
    counts = np.zeros(offsets[-1], np.intp)
    for region in range(len(regions)):
        start, end, tried = regions[region, 0], regions[region, 1], regions[region, 2]
        rows = order[start:end]
        widths = _widths(points, rows, offsets, counts)
        goes_left = np.empty(len(rows), np.bool_)
        for attempt in range(len(widths)):
            choice = np.argmax(widths)
            if not widths[choice] > 0:
                break
            widths[choice] = 0
            if attempt < tried:
                continue
            if choice < numbers:
                for i in range(len(rows)):
                    goes_left[i] = not np.isnan(points[rows[i], choice])
            elif choice < 2 * numbers:
                _halve_numbers(points, rows, choice - numbers, goes_left)
            else:
                first = offsets[choice - 2 * numbers]
                column = choice - numbers
                _halve_categories(points, rows, column, ancestors, first, counts, k, goes_left)
            left = _move_left(rows, goes_left)
            if min(left, len(rows) - left) >= k:
                middles[region], regions[region, 2] = start + left, attempt + 1
                break
    return middles


@kernel
def _widths(points: Points, rows: Positions, offsets: Positions, counts: Positions) -> Floats:
    """From 0 to 1, for each cut: missing numbers from known ones, then each column in half."""
    categories = len(offsets) - 1
    numbers = points.shape[1] - categories
    widths = np.zeros(2 * numbers + categories)
    low, high = np.full(numbers, np.inf, np.float32), np.full(numbers, -np.inf, np.float32)
    missing = np.zeros(numbers, np.int32)
    for row in rows:
        point = points[row]
        for j in range(numbers):
            low[j] = point[j] if point[j] < low[j] else low[j]
            high[j] = point[j] if point[j] > high[j] else high[j]
            missing[j] += point[j] != point[j]
        for c in range(categories):
            position = offsets[c] + int(point[numbers + c])
            widths[2 * numbers + c] += 1 - counts[position]
            counts[position] = 1
    for j in range(numbers):
        widths[j] = 0 < missing[j] < len(rows)
        widths[numbers + j] = high[j] - low[j]
    for c in range(categories):
        most = max(offsets[c + 1] - offsets[c] - 1, 1)
        widths[2 * numbers + c] = (widths[2 * numbers + c] - 1) / most
    if len(counts) < len(rows) * categories:
        counts[:] = 0
    else:
        for row in rows:
            for c in range(categories):
                counts[offsets[c] + int(points[row, numbers + c])] = 0
    return widths


@kernel
def _halve_numbers(points: Points, rows: Positions, column: int, goes_left: Flags) -> None:
    """Cut beside the median, on the side that halves better. NaNs join the smaller half."""
    values = np.empty(len(rows), np.float32)
    known = 0
    for i in range(len(rows)):
        values[i] = points[rows[i], column]
        known += not np.isnan(values[i])
    ranked = np.empty(known, np.float32)
    known = 0
    for value in values:
        if not np.isnan(value):
            ranked[known] = value
            known += 1
    median = _select(ranked, known // 2)
    below = above = 0
    for value in values:
        below += int(value < median)
        above += int(value > median)
    median_goes_left = above > below
    missing_go_left = not median_goes_left
    for i, value in enumerate(values):
        if np.isnan(value):
            goes_left[i] = missing_go_left
        else:
            goes_left[i] = value < median or (median_goes_left and value == median)


@kernel
def _select(values: Points, rank: int) -> float:
    """Hoare's selection. np.partition does the same, and takes seconds longer to compile."""
    low, high = 0, len(values) - 1
    while low < high:
        pivot, i, j = values[rank], low, high
        while i <= j:
            while values[i] < pivot:
                i += 1
            while values[j] > pivot:
                j -= 1
            if i <= j:
                values[i], values[j] = values[j], values[i]
                i, j = i + 1, j - 1
        if j < rank:
            low = i
        if rank < i:
            high = j
    return float(values[rank])


@kernel
def _halve_categories(
    points: Points,
    rows: Positions,
    column: int,
    ancestors: Codes,
    first: int,
    counts: Positions,
    k: int,
    goes_left: Flags,
) -> None:
    """Deal whole branches to the smaller half, the largest first, on the top level that has some.

    Fewer than k rows outside the main branch do not count, or they would block every cut.
    """
    branches, present = np.empty(len(rows), np.intp), np.empty(len(rows), np.intp)
    for level in range(len(ancestors) - 1, -1, -1):
        found = largest = 0
        for i in range(len(rows)):
            branch = branches[i] = ancestors[level, first + int(points[rows[i], column])]
            present[found] = branch
            found += counts[branch] == 0
            counts[branch] += 1
            largest = max(largest, counts[branch])
        for i in range(found):
            branch = present[i]
            present[i] = branch - counts[branch] * len(counts)
            counts[branch] = 0
        if len(rows) - largest >= k:
            break
    present[:found].sort()
    lead = 0
    for key in present[:found]:
        size, branch = -(key // len(counts)), key % len(counts)
        counts[branch] = lead <= 0
        lead += size if lead <= 0 else -size
    for i in range(len(rows)):
        goes_left[i] = counts[branches[i]] == 1
    for branch in branches:
        counts[branch] = 0


@kernel
def _move_left(rows: Positions, goes_left: Flags) -> int:
    """Partition in place. Both halves keep their order, so that memory is read forwards."""
    right = np.empty(len(rows), np.intp)
    left = 0
    for i in range(len(rows)):
        rows[left] = right[i - left] = rows[i]
        left += goes_left[i]
    for i in range(left, len(rows)):
        rows[i] = right[i - left]
    return left
