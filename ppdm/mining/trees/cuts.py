"""The best cut of a column of numbers, in one pass over each node's sorted entries."""

from typing import NamedTuple

import numpy as np

from ppdm.common.basics.kernels import kernel, kernel_part
from ppdm.common.data.table import Floats, Positions
from ppdm.mining.trees.entries import MISSING_RANK, RANK_SHIFT, Entries
from ppdm.mining.trees.growth import (
    C45,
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

_MAX_WEIGHT_REQUIRED = 25.0


class Sides(NamedTuple):
    """Working space: class weights, and the square or x·log x of each."""

    left: Floats
    right: Floats
    missing: Floats
    left_terms: Floats
    right_terms: Floats

    @classmethod
    def for_level(cls, level: Level) -> "Sides":
        # The padding keeps two threads' working space out of one cache line.
        return cls(*(line[16:-16] for line in np.empty((5, level.counts.shape[1] + 32))))


def find_cuts(
    level: Level, growth: Growth, classes: int, logs: Floats, columns: Positions, found: Records
) -> None:
    """Fill in found[column, node]. `logs` is x·log x for whole numbers, if all weights are such."""
    _find_cuts(level, growth, classes, logs, columns, found, Sides.for_level(level))


@kernel
def _find_cuts(
    level: Level,
    growth: Growth,
    classes: int,
    logs: Floats,
    columns: Positions,
    found: Records,
    sides: Sides,
) -> None:
    for column in columns:
        for node in range(len(level.counts)):
            start, stop = level.bounds[node], level.bounds[node + 1]
            best_cut(
                level.entries[column, start:stop], None, stop - start, start, level.weights,
                level.by_class, level.counts[node], growth, classes, logs, sides,
                found[column, node],
            )  # fmt: skip


@kernel_part
def best_cut(
    entries: Entries,
    sizes: Positions | None,
    rows: int,
    start: int,
    weights: Floats,
    by_class: bool,
    totals: Floats,
    growth: Growth,
    classes: int,
    logs: Floats,
    sides: Sides,
    best: Record,
) -> None:
    """Of one node and column. With `sizes`, each entry stands for so many of its rows."""
    left, right, missing, entropy = sides.left, sides.right, sides.missing, uses_entropy(growth)
    last, known, weight, missing_weight = len(entries), rows, 0.0, 0.0
    for label in range(len(totals)):
        weight += totals[label]
        missing[label] = 0.0
    while last and entries[last - 1] >> RANK_SHIFT == MISSING_RANK:
        last -= 1
        known -= 1 if sizes is None else sizes[last]
        row_weight = weights[weight_index(entries[last], start, by_class)]
        missing[class_of(entries[last])] += row_weight
        missing_weight += row_weight
    least, slack = growth.min_weight - SLACK, tolerance(growth, weight)
    if growth.algorithm == C45:
        tenth = 0.1 * (weight - missing_weight) / classes
        least = max(least, min(tenth, _MAX_WEIGHT_REQUIRED) - SLACK)
    set_aside = missing_weight if growth.shares_missing else 0.0
    places_missing = known < rows and not growth.shares_missing
    best["gain"], best["width"], best["known"] = -np.inf, 2, known
    left_weight = 0.0
    # Missing values go right, and then left if they have to be placed.
    for side in range(1, -1 if places_missing else 0, -1):
        for label in range(len(totals)):
            left[label] = 0.0 if side else missing[label]
            counted = side and not growth.shares_missing
            right[label] = totals[label] - (0.0 if counted else missing[label])
        before = impurity(right if side else totals, entropy)
        after, cut, below, choices = _scan(
            entries[:last], sizes, known, start, weights, by_class, sides,
            entropy, logs, growth.min_rows, least, slack,
        )  # fmt: skip
        if before - after > best["gain"] + slack:
            best["gain"], best["cut"], best["missing"] = before - after, cut, side
            best["choices"], left_weight = choices, below
    enough_rows = min(known, rows - known) >= growth.min_rows
    if places_missing and enough_rows and min(missing_weight, weight - missing_weight) >= least:
        for label in range(len(totals)):
            left[label] = totals[label] - missing[label]
        gain = impurity(totals, entropy) - impurity(left, entropy) - impurity(missing, entropy)
        if gain > best["gain"] - slack:
            best["gain"], best["cut"], best["missing"] = gain, known, 1
            best["choices"], left_weight = 1, weight - missing_weight
    if growth.shares_missing:
        best["missing"] = SHARED
    elif not places_missing:
        best["missing"] = 2 * best["cut"] < known
    best["split_information"] = x_log_x(weight) - x_log_x(left_weight) - x_log_x(set_aside)
    best["split_information"] -= x_log_x(weight - left_weight - set_aside)


@kernel_part
def _scan(
    entries: Entries,
    sizes: Positions | None,
    rows: int,
    start: int,
    weights: Floats,
    by_class: bool,
    sides: Sides,
    entropy: bool,
    logs: Floats,
    min_rows: int,
    least: float,
    slack: float,
) -> tuple[float, int, float, int]:
    """Move the rows left one by one, keeping each side's sum of squares or of x·log x.

    Gives the least impurity, the rows and the weight to its left, and the number of cuts.
    """
    left, right, _, left_terms, right_terms = sides
    below = above = left_sum = right_sum = 0.0
    for label in range(len(left)):
        below += left[label]
        above += right[label]
        left_terms[label] = x_log_x(left[label]) if entropy else left[label] * left[label]
        right_terms[label] = x_log_x(right[label]) if entropy else right[label] * right[label]
        left_sum += left_terms[label]
        right_sum += right_terms[label]
    lowest, best_cut, best_below, choices, is_whole = np.inf, 0, 0.0, 0, len(logs) > 0
    moved = 0
    for index in range(len(entries)):
        moved += 1 if sizes is None else sizes[index]
        if moved > rows - min_rows:
            break
        entry = entries[index]
        label, weight = class_of(entry), weights[weight_index(entry, start, by_class)]
        below += weight
        above -= weight
        on_left, on_right = left[label] + weight, right[label] - weight
        left[label], right[label] = on_left, on_right
        if not entropy:
            left_term, right_term = on_left * on_left, on_right * on_right
        elif is_whole:
            left_term, right_term = logs[np.uint32(on_left)], logs[np.uint32(on_right)]
        else:
            left_term, right_term = x_log_x(on_left), x_log_x(on_right)
        left_sum += left_term - left_terms[label]
        right_sum += right_term - right_terms[label]
        left_terms[label], right_terms[label] = left_term, right_term
        if entry >> RANK_SHIFT == entries[index + 1] >> RANK_SHIFT:
            continue
        if moved < min_rows or below < least or above < least or above <= 0.0:
            continue
        choices += 1
        if not entropy:
            # Rounding must not make a very light side look purer than pure.
            after = below - left_sum / below + max(above - right_sum / above, 0.0)
        elif is_whole:
            after = logs[np.uint32(below)] + logs[np.uint32(above)] - left_sum - right_sum
        else:
            after = x_log_x(below) + x_log_x(above) - left_sum - right_sum
        if after < lowest - slack:
            lowest, best_cut, best_below = after, moved, below
    return lowest, best_cut, best_below, choices
