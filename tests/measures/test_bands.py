import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ppdm.measures.bands import quantile_cuts


def sizes(values, bands, least):
    values = np.array(values, float)
    return np.bincount(np.searchsorted(quantile_cuts(values, bands, least), values)).tolist()


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (range(80), [20] * 4),
        ([0] * 70 + [*range(1, 31)], [70, 10, 10, 10]),
        ([*range(10)] + [99] * 90, [10, 90]),
        ([0] * 97 + [1, 2, 3], [100]),
        (range(12), [5, 7]),
        ([], []),
    ],
)
def test_bands_are_as_even_as_equal_values_allow(values, expected):
    assert sizes(values, 4, 5) == expected


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.integers(0, 12), min_size=5), st.integers(1, 6), st.integers(1, 5))
def test_there_is_no_band_too_many_or_too_thin(values, bands, least):
    found = sizes(values, bands, least)
    assert len(found) <= bands and min(found) >= least


def test_a_cut_is_rounder_than_anyones_value():
    values = np.random.default_rng(0).normal(50, 10, 80)
    assert not np.isin(quantile_cuts(values, 4, 5), values).any()
