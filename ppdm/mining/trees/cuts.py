"""The best cut of a column of numbers, in one pass over each node's sorted entries."""

import numpy as np

from ppdm.common.kernels import kernel
from ppdm.common.table import Floats, Positions
from ppdm.mining.trees.entries import GAP_RANK, RANK_SHIFT, Entries
from ppdm.mining.trees.growth import (
    C45,
    SHARED,
    SLACK,
    Growth,
    Records,
    impurity,
    tolerance,
    uses_entropy,
    x_log_x,
)
from ppdm.mining.trees.level import Level, class_of, weight_of

_MOST_WEIGHT_REQUIRED = 25.0


def find_cuts(
    level: Level, growth: Growth, classes: int, logs: Floats, columns: Positions, found: Records
) -> None:
    """Fill in found[column, node]. `logs` is x·log x for the first whole numbers."""
    _find_cuts(level, growth, classes, logs, columns, found, np.empty((5, len(level.counts[0]))))


@kernel
def _find_cuts(
    level: Level,
    growth: Growth,
    classes: int,
    logs: Floats,
    columns: Positions,
    found: Records,
    scratch: Floats,
) -> None:
    left, right, gaps = scratch[0], scratch[1], scratch[2]
    entropy = uses_entropy(growth)
    for column in columns:
        for node in range(len(level.counts)):
            start, stop = level.bounds[node], level.bounds[node + 1]
            entries, weights = level.entries[column, start:stop], level.weights[start:]
            totals, best = level.counts[node], found[column, node]
            known, weight, gap_weight = len(entries), 0.0, 0.0
            for label in range(len(totals)):
                weight += totals[label]
                gaps[label] = 0.0
            while known and entries[known - 1] >> RANK_SHIFT == GAP_RANK:
                known -= 1
                row_weight = weight_of(entries[known], weights, level.class_weights)
                gaps[class_of(entries[known])] += row_weight
                gap_weight += row_weight
            least = 0.0
            if growth.algorithm == C45:
                least = min(0.1 * (weight - gap_weight) / classes, _MOST_WEIGHT_REQUIRED)
                least = max(least, growth.min_weight) - SLACK
            slack = tolerance(growth, weight)
            set_aside = gap_weight if growth.shares_gaps else 0.0
            places_gaps = known < len(entries) and not growth.shares_gaps
            best["gain"], best["width"], best["known"] = -np.inf, 2, known
            left_weight = 0.0
            # Gaps go right, and then left if they have to be placed.
            for side in range(1, -1 if places_gaps else 0, -1):
                for label in range(len(totals)):
                    left[label] = 0.0 if side else gaps[label]
                    counted = side and not growth.shares_gaps
                    right[label] = totals[label] - (0.0 if counted else gaps[label])
                before = impurity(right if side else totals, entropy)
                after, cut, below, choices = _scan(
                    entries[:known], weights, level.class_weights, scratch,
                    entropy, logs, growth.min_rows, least, slack,
                )  # fmt: skip
                if before - after > best["gain"] + slack:
                    best["gain"], best["cut"], best["missing"] = before - after, cut, side
                    best["choices"], left_weight = choices, below
            if places_gaps and min(known, len(entries) - known) >= growth.min_rows:
                for label in range(len(totals)):
                    left[label] = totals[label] - gaps[label]
                gain = impurity(totals, entropy) - impurity(left, entropy) - impurity(gaps, entropy)
                if gain > best["gain"] - slack:
                    best["gain"], best["cut"], best["missing"] = gain, known, 1
                    best["choices"], left_weight = 1, weight - gap_weight
            if growth.shares_gaps:
                best["missing"] = SHARED
            elif not places_gaps:
                best["missing"] = 2 * best["cut"] < known
            best["spread"] = x_log_x(weight) - x_log_x(left_weight) - x_log_x(set_aside)
            best["spread"] -= x_log_x(weight - left_weight - set_aside)


@kernel
def _scan(
    entries: Entries,
    weights: Floats,
    class_weights: Floats,
    scratch: Floats,
    entropy: bool,
    logs: Floats,
    min_rows: int,
    least: float,
    slack: float,
) -> tuple[float, int, float, int]:
    """Move the rows left one by one, keeping each side's sum of squares or of x·log x.

    Gives the least impurity, the rows and the weight to its left, and the number of cuts.
    """
    left, right, left_terms, right_terms = scratch[0], scratch[1], scratch[3], scratch[4]
    below = above = left_sum = right_sum = 0.0
    for label in range(len(left)):
        below += left[label]
        above += right[label]
        left_terms[label] = _term(left[label], entropy, logs)
        right_terms[label] = _term(right[label], entropy, logs)
        left_sum += left_terms[label]
        right_sum += right_terms[label]
    lowest, best_cut, best_below, choices = np.inf, 0, 0.0, 0
    for index in range(len(entries) - min_rows):
        entry = entries[index]
        label, weight = class_of(entry), weight_of(entry, weights, class_weights)
        below += weight
        above -= weight
        left[label] += weight
        right[label] -= weight
        left_term = _term(left[label], entropy, logs)
        right_term = _term(right[label], entropy, logs)
        left_sum += left_term - left_terms[label]
        right_sum += right_term - right_terms[label]
        left_terms[label], right_terms[label] = left_term, right_term
        if entry >> RANK_SHIFT == entries[index + 1] >> RANK_SHIFT:
            continue
        if index + 1 < min_rows or below < least or above < least or above <= 0.0:
            continue
        choices += 1
        if entropy:
            after = _term(below, entropy, logs) + _term(above, entropy, logs) - left_sum - right_sum
        else:
            # Rounding must not make a very light side look purer than pure.
            after = below - left_sum / below + max(above - right_sum / above, 0.0)
        if after < lowest - slack:
            lowest, best_cut, best_below = after, index + 1, below
    return lowest, best_cut, best_below, choices


@kernel
def _term(count: float, entropy: bool, logs: Floats) -> float:
    if not entropy:
        return count * count
    if 0.0 <= count < len(logs) and count == int(count):
        term: float = logs[int(count)]
        return term
    return x_log_x(count)
