import numpy as np
import pytest

from ppdm.common.data.table import Categories, Numbers
from ppdm.measures.named_bands import named_bands


def bands(values, is_date=False):
    found = named_bands(Numbers(np.array(values, float), is_date), 10)
    return dict(zip(found.names, np.bincount(found.codes).tolist(), strict=True))


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (range(1, 61), {"up to 15": 15, "over 15 to 30": 15, "over 30 to 45": 15, "over 45": 15}),
        ([0] * 90 + list(range(500, 520)), {"up to 0": 90, "over 0": 20}),
        (list(range(20)) + [50] * 90, {"up to 20": 20, "over 20": 90}),
        ([0] * 90 + list(range(1, 10)) + [-7, np.nan], {"any value": 100, "(missing)": 1}),
        ([1] * 20 + [2] * 10 + [977], {"1": 20, "2": 10, "(other)": 1}),
        ([np.nan] * 12, {"(missing)": 12}),
    ],
)
def test_numbers(values, expected):
    assert bands(values) == expected


def test_a_cut_is_rounder_than_anyones_value():
    values = np.random.default_rng(0).lognormal(8, 2, 80)
    names = list(bands(values))
    cuts = [float(name.split()[-1]) for name in names[:-1]]
    assert not np.isin(cuts, values).any()
    assert np.bincount(np.searchsorted(cuts, values)).tolist() == [20] * 4


def test_dates_are_named_as_dates():
    assert next(iter(bands(range(40), is_date=True))) == "up to 1970-01-10"


def test_rare_categories_are_not_named_and_the_commonest_is_the_reference():
    cells = ["b"] * 30 + ["a"] * 10 + ["rare"] * 9 + ["(other)"] * 40 + [None]
    found = named_bands(Categories.of(cells), 10)
    assert (found.names, found.reference) == (("a", "b", "(other)", "(missing)"), 1)
    assert np.bincount(found.codes).tolist() == [10, 30, 49, 1]
