import numpy as np

from ppdm.common.data.searching import LONG_COLUMN, places_among


def test_the_places_are_those_of_numpy():
    rng = np.random.default_rng(0)
    for size in (*range(10), 127, 128, 254):
        cuts = np.sort(rng.normal(size=size))
        edges = [cuts, np.nextafter(cuts, np.inf), [np.nan, -np.inf, np.inf]]
        values = np.concatenate([rng.normal(size=LONG_COLUMN), *edges])
        np.testing.assert_array_equal(places_among(cuts, values), np.searchsorted(cuts, values))
