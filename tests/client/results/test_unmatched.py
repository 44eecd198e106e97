import numpy as np
import pytest

from ppdm.client.results.unmatched import outcome_rates
from ppdm.common.data.table import Categories


def rates_of(matched, unmatched):
    codes = np.concatenate([np.repeat(range(len(part)), part) for part in (matched, unmatched)])
    label = Categories(np.append(codes, -1).astype(np.int32), tuple("abc"[: len(matched)]))
    return outcome_rates(label, np.arange(sum(matched)))


@pytest.mark.parametrize(
    ("matched", "unmatched", "outcome", "differ"),
    [
        ((780, 220), (230, 20), "b", True),
        ((220, 780), (20, 230), "a", True),
        ((780, 220), (9, 0), "b", False),
        ((400_000, 100_000), (79_000, 21_000), "b", False),
        ((300, 300, 300), (120, 110, 20), "c", True),
    ],
)
def test_a_difference_must_be_sure_and_matter(matched, unmatched, outcome, differ):
    rates, code = rates_of(matched, unmatched), "abc".index(outcome)
    assert (rates.outcome, rates.differ, rates.unmatched_people) == (
        outcome,
        differ,
        sum(unmatched),
    )
    assert rates.matched == matched[code] / sum(matched)
    assert rates.unmatched == unmatched[code] / sum(unmatched)


def test_nobody_with_a_label_was_lost():
    assert rates_of((50, 50), (0, 0)) is None
