import numpy as np
import pytest

from ppdm.common.data.packing import MISSING_BYTE, PackedNumbers
from ppdm.common.data.table import Categories, Numbers, Table
from ppdm.mining.trees import histograms
from ppdm.mining.trees.entries import TrainingRows
from ppdm.mining.trees.growth import CART, Growth
from ppdm.mining.trees.study import grow_study_tree

ROWS = 3000


@pytest.fixture(autouse=True)
def on_short_tables_too(monkeypatch):
    monkeypatch.setattr(histograms, "MIN_ROWS", 0)
    monkeypatch.setattr(histograms, "_BINS_PER_ROW", 10**6)


def mixed_table(rng, classes):
    """Levels that are few, many, unused, out of order and missing, beside other kinds of column."""
    columns, signal = {}, np.zeros(ROWS)
    for place, levels in enumerate([1, 2, 7, 40, 255, 255]):
        cells = rng.integers(levels, size=ROWS).astype(np.uint8)
        values = rng.normal(size=min(levels + 3, 255)) * 10.0 ** rng.integers(-3, 4)
        signal += values[cells] / np.abs(values).max()
        if place % 2:
            is_missing = rng.random(ROWS) < 0.15
            cells[is_missing], signal[is_missing] = MISSING_BYTE, signal[is_missing] + place - 3
        columns[f"packed {place}"] = PackedNumbers(cells, values)
    columns["raw"] = Numbers(rng.normal(size=ROWS))
    columns["town"] = Categories(rng.integers(4, size=ROWS).astype(np.int32), tuple("abcd"))
    signal += columns["raw"].values / 2 + (columns["town"].codes == 1) + rng.normal(size=ROWS) / 3
    codes = np.searchsorted(np.quantile(signal, np.linspace(0, 1, classes + 2)[2:-1]), signal)
    return Table(columns), Categories(codes.astype(np.int32), tuple("uvwxyz"[:classes]))


@pytest.mark.parametrize("algorithm", ["cart", "c45"])
@pytest.mark.parametrize("seed", range(6))
def test_the_tree_is_the_one_that_sorted_columns_give(algorithm, seed):
    rng = np.random.default_rng(seed)
    features, label = mixed_table(rng, classes := 2 + seed % 3)
    weights = 2.0 ** rng.integers(3, size=classes) if seed > 2 else np.ones(classes)
    unpacked = features.updated({n: Numbers(c.values) for n, c in features.numbers.items()})
    counted, from_sorted = (
        grow_study_tree(algorithm, table, label, min_leaf=1 + 4 * seed, class_weights=weights)
        for table in (features, unpacked)
    )
    assert counted == from_sorted
    assert len({f.column for f in counted.features if f.column.startswith("packed")}) >= 3


def test_levels_with_no_room_between_them_are_left_to_be_sorted():
    cells = np.arange(100, dtype=np.uint8) % 2
    levels = {"cramped": [1, np.nextafter(1, 2)], "roomy": [1.0, 2.0]}
    table = Table({name: PackedNumbers(cells, np.array(own)) for name, own in levels.items()})
    sample = TrainingRows(table, cells.astype(np.int32), np.ones(2))
    assert histograms.Histograms.of(sample, Growth(CART)).columns.tolist() == [1]
