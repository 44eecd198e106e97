import itertools

import numpy as np
import pytest

from ppdm.common.data.group_statistics import GroupStatistics
from ppdm.common.data.table import Categories, Numbers, Table
from ppdm.mining.encoding import Encoder, Points
from ppdm.mining.examples import Examples
from ppdm.mining.rbf import Gaussian, expected_distances, nystroem


def test_expected_distances_are_the_mean_over_all_pairs_of_members():
    groups = [[(1, "a"), (3, "a"), (5, "b")], [(4, "b"), (6, "b"), (8, "c")]]
    table = Table({"x": Numbers(np.array([3.0, 6])), "c": Categories.of("ab")})
    shares = {"a": np.array([2, 0]) / 3, "b": np.array([1, 2]) / 3, "c": np.array([0, 1]) / 3}
    group_statistics = GroupStatistics({"x": np.array([8, 8]) / 3}, {"c": shares})
    encoder = Encoder(Examples(table, Categories.of("yn"), group_statistics=group_statistics))
    variance = np.var([1, 3, 5, 4, 6, 8])

    def mean_distance(these, those):
        pairs = itertools.product(these, those)
        return np.mean([(x - y) ** 2 / variance + (c != d) for (x, c), (y, d) in pairs])

    generalized = encoder.points(table, group_statistics)
    expected = [[mean_distance(a, b) for b in groups] for a in groups]
    assert expected_distances(generalized, generalized) == pytest.approx(np.array(expected), 1e-5)
    exact = encoder.points(
        Table({"x": Numbers(np.array([2.0])), "c": Categories.of("c")}), GroupStatistics()
    )
    expected = [mean_distance([(2, "c")], group) for group in groups]
    assert expected_distances(exact, generalized)[0] == pytest.approx(expected, 1e-5)


def test_with_every_row_a_landmark_nystroem_gives_the_kernel():
    rng = np.random.default_rng(0)
    points = Points(rng.normal(size=(30, 4)).astype(np.float32), rng.random(30))
    kernel, to_coordinates = nystroem(points, 30)
    coordinates = kernel(points) @ to_coordinates
    assert np.allclose(coordinates @ coordinates.T, Gaussian.around(points)(points), atol=1e-6)
