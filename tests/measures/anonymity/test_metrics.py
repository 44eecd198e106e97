import numpy as np
import pytest

from ppdm.common.data.table import Categories, Numbers, Table
from ppdm.measures.anonymity.classes import equivalence_classes
from ppdm.measures.anonymity.metrics import measure_anonymity
from ppdm.measures.anonymity.protected import ProtectedColumn


def test_a_gap_is_a_value_of_its_own():
    ages = Table({"age": Numbers(np.array([30, 30, 30, np.nan]))})
    assert measure_anonymity(equivalence_classes(ages)).k == 1


def test_equal_cells_share_a_class_whatever_their_bits():
    table = Table(
        {
            "x": Numbers(np.array([0.0, -0.0, np.nan, -np.nan, 0.0, 1.0, 2.0])),
            "z": Numbers(np.array([0.0, 0.0, 0.0, 0.0, 0.0, 2.0, 1.0])),
            "c": Categories.of(["a", "a", None, None, None, "a", "a"]),
        }
    )
    assert equivalence_classes(table).tolist() == [0, 0, 1, 1, 2, 3, 4]


def test_figures_by_hand():
    label = ProtectedColumn(Categories.of("abaaab"))
    metrics = measure_anonymity(np.array([0, 0, 1, 1, 1, 1]), [label])
    assert (metrics.k, metrics.l, metrics.groups) == (2, 2, 2)
    assert (metrics.average_group_size, metrics.discernibility) == (3, 2**2 + 4**2)
    assert metrics.entropy_l == pytest.approx(0.75**-0.75 * 0.25**-0.25)
    assert metrics.t == pytest.approx(2 / 3 - 1 / 2)


def test_gaps_flatter_no_group():
    classes = np.array([0] * 4 + [1] * 4)
    padded = ProtectedColumn(Categories.of(["a", None, None, None, "b", None, None, None]))
    metrics = measure_anonymity(classes, [padded])
    assert (metrics.l, metrics.entropy_l, metrics.t) == (1, 1, 0.5)
    absent = ProtectedColumn(Categories.of([None] * 4 + ["a", "b"] * 2))
    metrics = measure_anonymity(classes, [absent])
    assert (metrics.l, metrics.t) == (0, 0.5)
