import numpy as np
import pytest

from ppdm.common.data import packing
from ppdm.common.data.disguise import Disguise, NumberDisguise
from ppdm.common.data.packing import MISSING_BYTE, PackedNumbers, packed
from ppdm.common.data.table import Categories, Numbers, Table
from ppdm.common.model.tree import Feature, Split
from ppdm.measures.moments import summarise_column
from ppdm.measures.utility.association import association
from ppdm.measures.utility.patterns import items


@pytest.fixture(params=range(6))
def twins(request, monkeypatch):
    """One column both ways. Its levels repeat, are out of order, and are not all in use."""
    monkeypatch.setattr(packing, "_BLOCK", 300)
    rng = np.random.default_rng(request.param)
    levels = rng.integers(-50, 50, size=[1, 3, 30, 255, 255, 4][request.param]) / 4
    cells = rng.integers(max(len(levels) - 1, 1), size=1000).astype(np.uint8)
    cells[rng.random(1000) < [0, 0.1, 0, 0.3, 0, 1][request.param]] = MISSING_BYTE
    values = [np.nan if cell == MISSING_BYTE else levels[cell] for cell in cells]
    return PackedNumbers(cells, levels), Numbers(np.array(values))


def assert_same(first, second):
    np.testing.assert_array_equal(first, second)


def test_a_packed_column_behaves_as_its_numbers_do(twins):
    small, plain = twins
    disguise = Disguise(numbers={"x": NumberDisguise(low=3, span=7, factor=2, is_date=True)})
    for read in (
        lambda column: column.values,
        lambda column: column.missing,
        lambda column: column.ordered(),
        lambda column: column.at(np.array([5, 5, 999, 0])),
        lambda column: column.take(plain.values > 0).values,
        lambda column: disguise.apply(Table({"x": column}))["x"].values,
        lambda column: disguise.invert(Table({"x": column}))["x"].values,
        lambda column: disguise.invert(Table({"x": column}))["x"].kind,
        lambda column: items(plain, column),
    ):
        assert_same(read(small), read(plain))


def test_measures_give_the_same_figures_on_levels(twins):
    small, plain = twins
    noise = np.random.default_rng(0).integers(2, size=len(plain))
    label = Categories((noise + (plain.values > 0)).astype(np.int32), tuple("abc"))
    assert summarise_column(small) == pytest.approx(summarise_column(plain))
    assert association(small, label) == pytest.approx(association(plain, label))


@pytest.mark.parametrize("missing", [0, 1])
def test_a_split_divides_the_same_rows(twins, missing):
    feature, rows = Feature(column="x", kind="number"), np.arange(3, 1000, 2)
    split = Split(feature=0, children=(1, 2), threshold=0.25, missing=missing)
    values = twins[1].values[rows]
    is_above = np.where(np.isnan(values), missing, values > 0.25).astype(bool)
    for column in twins:
        below, above = split.divided(feature, feature.cells(column), rows)
        assert_same(below, rows[~is_above])
        assert_same(above, rows[is_above])


def test_packing_lists_each_level_in_use_once_and_no_other(twins):
    for column in twins:
        found = packed(column)
        assert_same(found.values, twins[1].values)
        assert_same(found.levels, np.unique(twins[1].ordered()))
    assert packed(Numbers(np.arange(256.0))) is None
