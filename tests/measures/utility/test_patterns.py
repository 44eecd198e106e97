from itertools import combinations

import numpy as np
import pandas as pd
import pytest

import ppdm
from ppdm.common.data.frames import table_from_frame
from ppdm.common.data.table import Categories, Numbers
from ppdm.measures.utility.patterns import (
    items,
    metrics_of_tally,
    pattern_metrics,
    patterns_in,
    quartile_cuts,
    tally_pair,
)
from tests.measures.made import mixed


def contingency(first, second):
    """Rows by pair of items. No item is -1, and so lands in the last row or column."""
    counts = np.zeros((65, 65), np.int64)
    np.add.at(counts, (first, second), 1)
    return counts


def plain_patterns(frame, original):
    held = {}
    for name, cells in frame.items():
        if pd.api.types.is_numeric_dtype(cells):
            known = original[name].dropna()
            quartiles = known.quantile([0.25, 0.5, 0.75], interpolation="lower")
            cuts = {(q + known[known > q].min()) / 2 for q in quartiles if q < known.max()}
            cells = cells.map(lambda x, cuts=cuts: sum(x > cut for cut in cuts), na_action="ignore")
        held |= {(name, item): (cells == item).to_numpy() for item in cells.dropna().unique()}
    return {
        frozenset((a, b))
        for a, b in combinations(held, 2)
        if a[0] != b[0]
        and (support := np.mean(held[a] & held[b])) >= 0.05
        and support >= 1.25 * held[a].mean() * held[b].mean()
    }


@pytest.mark.parametrize("sensitive", [(), ("size",), ("x0", "y")])
def test_both_ways_of_counting_equal_the_definition(sensitive):
    frame = mixed(333)
    released = ppdm.sanitize(frame, "additive-noise", label="y", strength=1, seed=0).table
    before, after = plain_patterns(frame, frame), plain_patterns(released, frame)
    marked = {pattern for pattern in before if any(name in sensitive for name, _ in pattern)}
    hidden, plain = (marked, before - marked) if sensitive else (before, before)

    original, undisguised = table_from_frame(frame), table_from_frame(released)
    metrics = pattern_metrics(original, undisguised, sensitive)
    assert metrics.hiding_failure == len(hidden & after) / len(hidden)
    assert metrics.misses_cost == len(plain - after) / len(plain)
    assert metrics.artifactual_patterns == len(after - before) / len(after)
    assert metrics.sensitive_patterns == (len(marked) if sensitive else None)

    tally = 0
    for a, b in combinations(original, 2):
        pairs = zip(
            items(original[a], undisguised[a]), items(original[b], undisguised[b]), strict=True
        )
        found = [patterns_in(contingency(*pair)) for pair in pairs]
        tally += tally_pair(*found, sensitive=a in sensitive or b in sensitive)
    assert metrics_of_tally(tally, bool(sensitive)) == metrics


def test_cuts_lie_halfway_from_the_lower_quartile_to_the_next_value():
    assert quartile_cuts(Numbers(np.array([1, 2, 4, 8, 16, 32, np.nan]))).tolist() == [3, 6, 12]
    assert quartile_cuts(Numbers(np.array([0, 0, 0, 0, 0, 9.0]))).tolist() == [4.5]
    assert (
        not quartile_cuts(Numbers(np.array([np.nan]))).size
        and not quartile_cuts(Numbers(np.ones(4))).size
    )


def test_a_gap_and_an_item_under_five_percent_are_no_item():
    original = Categories.of(["a"] * 36 + ["b"] * 2 + ["c", None])
    released = Categories.of(["a"] * 36 + ["b", "c", "c", None])
    before, after = items(original, released)
    assert (before[-5:].tolist(), after[-5:].tolist()) == ([0, 1, 1, -1, -1], [0, -1, 2, 2, -1])


def test_support_and_lift_exactly_on_the_line_count():
    first, second = np.full((2, 100), -1, np.int32)
    first[:20], second[15:35] = 0, 0
    assert patterns_in(contingency(first, second)).sum() == 1
    second[35] = 0
    assert not patterns_in(contingency(first, second)).any()


def test_an_empty_denominator_gives_none():
    table = table_from_frame(pd.DataFrame({"x": [1.0, 2.0]}))
    metrics = pattern_metrics(table, table, ())
    assert metrics.hiding_failure is metrics.misses_cost is metrics.artifactual_patterns is None
