"""The compiled grower against trying every split of every node."""

from itertools import combinations

import numpy as np
import pytest

from ppdm.common.data.table import Numbers, Table
from ppdm.mining.trees import entries, grower
from ppdm.mining.trees.entries import MISSING_RANK, POSITION_MASK, RANK_SHIFT, TrainingRows, presort
from ppdm.mining.trees.grower import grow, grow_bagged
from ppdm.mining.trees.growth import C45, CART, ID3, IMPROVED_ID3, Growth


def impurity(sample, rows, algorithm):
    counts = np.bincount(sample.labels[rows], sample.weights()[rows])
    shares = counts[counts > 0] / counts.sum()
    return counts.sum() * (-shares @ np.log(shares) if algorithm == ID3 else 1 - shares @ shares)


def cost(sample, parts, algorithm):
    total = sum(impurity(sample, part, algorithm) for part in parts)
    return total * len(parts) if algorithm == IMPROVED_ID3 else total


def every_split(sample, rows, algorithm, least):
    for column in sample.features.take(rows).values():
        missing = column.missing
        if isinstance(column, Numbers):
            yield rows[~missing], rows[missing]
            for value in np.unique(column.values[~missing]):
                low, high = column.values <= value, column.values > value
                if min(low.sum(), high.sum()) >= least:
                    yield rows[low | missing], rows[high]
                    yield rows[low], rows[high | missing]
            continue
        codes = np.unique(column.codes)
        if algorithm != CART:
            yield [rows[column.codes == code] for code in codes]
            continue
        for size in range(1, len(codes) // 2 + 1):
            for subset in combinations(codes, size):
                inside = np.isin(column.codes, subset)
                yield rows[inside], rows[~inside]


def rows_by_node(tree, sample):
    numbers = np.arange(len(tree.nodes))
    leaves = tree.at_leaves(sample.features, numbers[:, None])[:, 0]
    rows = {node: np.flatnonzero(leaves == node) for node in numbers}
    for parent in np.concatenate(tree.internal_nodes_upward()):
        rows[parent] = np.concatenate([rows[child] for child in tree.children(np.array([parent]))])
    return rows


@pytest.mark.parametrize("weighing", ["none", "classes", "rows"])
@pytest.mark.parametrize(
    ("algorithm", "classes", "least"),
    [(CART, 2, 1), (CART, 4, 1), (CART, 3, 5), (ID3, 2, 1), (ID3, 3, 1), (IMPROVED_ID3, 3, 1)],
)
def test_every_node_takes_the_best_split(random_table, algorithm, classes, least, weighing):
    features, label = random_table(classes, classes=classes)
    rng = np.random.default_rng(0)
    class_weights = rng.uniform(0.2, 3, classes) if weighing == "classes" else np.ones(classes)
    row_weights = rng.uniform(0.1, 3, features.rows) if weighing == "rows" else None
    sample = TrainingRows(features, label.codes, class_weights, row_weights)
    tree = grow(sample, Growth(algorithm, min_rows=least, max_depth=3))
    rows = rows_by_node(tree, sample)
    for node, reached in rows.items():
        counts = np.bincount(label.codes[reached], sample.weights()[reached], classes)
        assert tree.counts[node] == pytest.approx(counts)
        assert tree.nodes["rows"][node] == len(reached) >= least
    for parent in np.flatnonzero(~tree.is_leaf):
        best = min(
            cost(sample, parts, algorithm)
            for parts in every_split(sample, rows[parent], algorithm, least)
            if len(parts) > 1 and min(map(len, parts)) >= least
        )
        taken = [rows[child] for child in tree.children(np.array([parent]))]
        assert cost(sample, taken, algorithm) == pytest.approx(best, abs=1e-8)


@pytest.mark.parametrize("algorithm", [CART, ID3])
@pytest.mark.parametrize("classes", [2, 5])
@pytest.mark.parametrize("seed", range(6))
def test_the_best_cut_of_a_long_column(algorithm, classes, seed):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=3000).round(seed % 3 + 1)
    odds = rng.dirichlet(np.full(classes, 1.0))
    labels = rng.choice(classes, 3000, p=odds).astype(np.int32)
    labels[(values > 1) & (rng.random(3000) < seed // 3 * 0.3)] = 0
    weights = rng.lognormal(size=3000) if seed % 2 else None
    sample = TrainingRows(Table({"x": Numbers(values)}), labels, np.ones(classes), weights)
    tree = grow(sample, Growth(algorithm, min_rows=7, max_depth=1))
    sides = [values <= value for value in np.unique(values)]
    best = min(cost(sample, [s, ~s], algorithm) for s in sides if 7 <= s.sum() <= 3000 - 7)
    taken = values <= tree.nodes["threshold"][0]
    assert cost(sample, [taken, ~taken], algorithm) == pytest.approx(best, abs=1e-7)


@pytest.mark.parametrize(
    "pool",
    [
        [-1e308, -1.0, -0.0, 0.0, 1e-300, 2.5, 1e308, np.nan],
        1.7e9 + np.arange(200) * 1e-6,
        -1 - np.arange(200) * 1e-15,
        np.random.default_rng(0).normal(size=5000),
        [np.nan],
    ],
)
def test_ranks_follow_the_values(pool):
    values = np.random.default_rng(1).choice(pool, 1000)
    line = presort(
        TrainingRows(Table({"x": Numbers(values)}), np.zeros(1000, np.int32), np.ones(1))
    )[0]
    ranks = np.unique(values, return_inverse=True)[1]
    ranks[np.isnan(values)] = MISSING_RANK
    assert sorted(line & POSITION_MASK) == list(range(1000))
    assert (line >> RANK_SHIFT == ranks[line & POSITION_MASK]).all()
    assert (np.diff(line >> RANK_SHIFT) >= 0).all()


def test_threads_and_batches_change_nothing(random_table, monkeypatch):
    features, label = random_table(3, rows=600, missing=0.4)
    sample, growth = TrainingRows(features, label.codes, np.ones(2)), Growth(C45, 1, 2.0, 99, True)
    whole = grow(sample, growth)
    monkeypatch.setattr(entries, "_CELLS_WORTH_THREADS", 1)
    monkeypatch.setattr(grower, "_MIN_BATCH_CELLS", 1)
    in_parts = grow(sample, growth)
    assert len(in_parts.nodes) == len(whole.nodes) > 50
    assert in_parts.probabilities(features) == pytest.approx(whole.probabilities(features))
    assert whole.counts[whole.is_leaf].sum() == pytest.approx(600)


def test_bagged_trees_are_those_that_grow_alone(random_table):
    features, label = random_table(4, rows=200, classes=3)
    sample, growth = TrainingRows(features, label.codes, np.ones(3)), Growth(CART, min_rows=4)
    bags = np.random.default_rng(0).random((5, 200)) < 0.5
    forest = grow_bagged(sample, growth, bags)
    shares = forest.counts / forest.counts.sum(axis=1, keepdims=True)
    for root, bag in enumerate(bags):
        alone = grow(sample.take(bag), growth).probabilities(features)
        assert np.allclose(forest.at_leaves(features, shares, np.full(200, root)), alone)
