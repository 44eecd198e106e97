import numpy as np
import pytest

from ppdm.common.data.searching import LONG_COLUMN, places_among

SHAPES = {
    "normal": lambda x: x,
    "skewed": lambda x: np.exp(20 * x),
    "far from zero": lambda x: 1e15 + x,
    "tied": np.round,
    "tiny": lambda x: x * 1e-320,
    "huge": lambda x: np.tanh(x) * 1.7e308,
    "endless": lambda x: np.where(abs(x) > 1.5, np.copysign(np.inf, x), x),
}


@pytest.mark.parametrize("shape", SHAPES.values(), ids=SHAPES)
def test_the_places_are_those_of_numpy(shape):
    rng = np.random.default_rng(0)
    for size in (*range(10), 127, 128, 254):
        cuts = np.sort(shape(rng.normal(size=size)))
        edges = [cuts, np.nextafter(cuts, np.inf), [np.nan, -np.inf, np.inf]]
        values = np.concatenate([shape(rng.normal(size=LONG_COLUMN)), *edges])
        np.testing.assert_array_equal(places_among(cuts, values), np.searchsorted(cuts, values))
