import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ppdm.common.data.table import Categories, Numbers
from ppdm.common.model.bands import Bands
from ppdm.common.model.queries import Banding
from ppdm.secure.keystream import Keystream
from ppdm.secure.private_bands import private_bands

EXACT, SMALL = 1e9, 0.002


def banded(column, rho, seed=0, min_people=10, **asked):
    query = Banding(**{"party": "a", "column": "x", "bands": 4, "delta": 1e-11} | asked, rho=rho)
    return private_bands(column, query, Keystream(b"bands", seed), min_people)


def numbers(values, is_date=False):
    return Numbers(np.asarray(values, float), is_date)


def sizes_of(bands, column):
    return np.bincount(bands.codes(column), minlength=bands.width)


def normal(people, mean=0, deviation=1):
    return np.random.default_rng(1).normal(mean, deviation, people)


SHAPES = {
    "ages": lambda people: numbers(normal(people, 58, 14).round()),
    "around zero": lambda people: numbers(normal(people)),
    "skewed": lambda people: numbers(np.exp(normal(people, 6, 1.5))),
    "tiny": lambda people: numbers(np.exp(normal(people, -20))),
    "huge": lambda people: numbers(normal(people, 1e15, 1e14)),
    "longitudes": lambda people: numbers(normal(people, -73.9, 0.1)),
    "dates": lambda people: numbers(normal(people, 19_000, 500).round(), is_date=True),
}
NARROW = {
    "timestamps": lambda people: numbers(normal(people, 1.7e9, 300)),
    "one afternoon": lambda people: numbers(normal(people, 19_000.6, 0.1), is_date=True),
    "old dates": lambda people: numbers(normal(people, -90_000, 9000), is_date=True),
    "far out": lambda people: numbers(-np.exp(normal(people, 150))),
}


@pytest.mark.parametrize("shape", SHAPES | NARROW)
def test_a_large_budget_gives_the_true_quartiles(shape):
    column = (SHAPES | NARROW)[shape](4000)
    bands = banded(column, EXACT)
    assert np.cumsum(sizes_of(bands, column))[:3] == pytest.approx([1000, 2000, 3000], abs=70)
    assert list(bands.sizes) == list(sizes_of(bands, column))


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("people", "largest"), [(700, 0.5), (5000, 0.31)])
def test_a_small_budget_still_spreads_people(shape, people, largest):
    column = SHAPES[shape](people)
    shares = [sizes_of(banded(column, SMALL, seed), column).max() / people for seed in range(5)]
    assert np.mean(shares) < largest


def test_cuts_are_as_round_as_the_data_allows():
    assert banded(numbers(normal(20_000, 65.1, 22.3)), EXACT).cuts == (50, 65, 80)
    days = np.arange("2016-01-03", "2024-01-05", dtype="datetime64[D]").astype(float)
    names = banded(numbers(days, is_date=True), EXACT).names
    assert names[:2] == ("< 2018-01-01", "2018-01-01 to < 2020-01-01")


@pytest.mark.parametrize("rho", [SMALL, EXACT])
@pytest.mark.parametrize("scale", [1e-3, 1e4])
def test_zeros_are_kept_apart_and_the_rest_is_banded(rho, scale):
    column = numbers(np.r_[np.zeros(8500), scale * np.exp(normal(1500))])
    bands = banded(column, rho)
    sizes = sizes_of(bands, column)[: bands.named]
    assert sizes[0] == 8500 and len(sizes) == 4 and sizes.min() > 300


def test_ones_too_few_to_show_through_the_noise_are_still_parted_from_the_zeros():
    column = numbers(np.arange(700) < 35)
    parted = [len(set(banded(column, SMALL, seed).codes(column))) == 2 for seed in range(30)]
    assert sum(parted) >= 28


@pytest.mark.parametrize("values", [(0, 1), (1, 2), (1, 2, 3, 4, 5), (-1, 0.5, 999), (7,)])
def test_few_values_are_each_a_band(values):
    column = numbers(np.r_[np.resize(values, 5000), 123.456, np.nan])
    bands = banded(column, EXACT)
    assert bands.values == values and bands.sizes[-2:] == (1, 1)
    for seed in range(5):
        assert len(set(banded(column, SMALL, seed).codes(numbers(values)))) == len(values)


def test_a_large_budget_names_each_category_of_enough_people():
    cells = ["b"] * 10 + ["a"] * 30 + ["c"] * 9 + ["(other)"] * 20 + ["d"] * 40 + [None] * 3
    bands = banded(Categories.of(cells), EXACT)
    assert bands.names == ("a", "b", "d", "(other)", "(missing)")
    assert bands.sizes == (30, 10, 40, 29, 3)
    assert banded(Categories.of(cells), EXACT, categories=2).categories == ("a", "d")


def test_one_persons_category_is_not_named_whatever_the_budget():
    column = Categories.of(["a", "a", "b"])
    assert banded(column, EXACT, min_people=1).categories == ("a",)


def test_the_order_of_rows_and_of_names_leaves_no_trace():
    codes = np.repeat([0, 1, 2], 300).astype(np.int32)
    first = Categories(codes, ("a", "b", "c"))
    second = Categories(3 - codes[::-1], ("unused", "c", "b", "a"))
    assert banded(first, 0.01) == banded(second, 0.01)


@pytest.mark.parametrize("column", [SHAPES["skewed"](3000), Categories.of(["a", "b", None] * 500)])
def test_sizes_have_the_noise_that_is_stated(column):
    drawn = [banded(column, 0.05, seed) for seed in range(60)]
    misses = [np.delete(b.sizes - sizes_of(b, column), b.other) / b.variance**0.5 for b in drawn]
    assert np.concatenate(misses).std() == pytest.approx(1, abs=0.15)


@settings(derandomize=True, deadline=None, max_examples=50)
@given(
    st.lists(st.tuples(st.floats(allow_infinity=False), st.integers(1, 200)), max_size=12),
    st.sampled_from([1e-9, SMALL, 1, EXACT]),
    st.sampled_from([1, 2, 4, 12, 10**6]),
    st.booleans(),
)
def test_any_column_gets_valid_bands(runs, rho, count, is_date):
    column = numbers([value for value, people in runs for _ in range(people)], is_date)
    bands = banded(column, rho, bands=count)
    assert Bands.from_json(bands.model_dump_json(), "bands") == bands
    assert len(bands.names) == bands.width == len(sizes_of(bands, column))
    assert bands.named <= 2 * count + 2
