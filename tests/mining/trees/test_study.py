import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from ppdm.common.data.frames import categories_from, table_from_frame
from ppdm.common.data.split import class_weights, held_out
from ppdm.common.data.table import Categories, Numbers, Table
from ppdm.common.model.rules import rules_of
from ppdm.common.model.tree import Tree
from ppdm.mining.trees.boosting import fit_boosted_id3
from ppdm.mining.trees.cost_complexity import _chance_gain, prune
from ppdm.mining.trees.entries import TrainingRows
from ppdm.mining.trees.grower import grow
from ppdm.mining.trees.growth import CART, Growth
from ppdm.mining.trees.study import grow_study_tree

each_algorithm = pytest.mark.parametrize("algorithm", ["cart", "c45", "id3"])


def grown(algorithm, features, label, min_leaf=10, balanced=False):
    weights = class_weights(label, balanced=balanced)
    tree = grow_study_tree(algorithm, features, label, min_leaf=min_leaf, class_weights=weights)
    return Tree.from_json(tree.model_dump_json(), "The tree")


def flags(values):
    return Categories(np.asarray(values, np.int32), ("no", "yes"))


@each_algorithm
@pytest.mark.parametrize("seed", range(12))
def test_the_promises_hold(random_table, algorithm, seed):
    categories, min_leaf, balanced = (4, 15, 300)[seed % 3], (1, 4, 10, 30)[seed % 4], seed > 6
    features, label = random_table(seed, 900, 2 + seed % 5, categories)
    tree = grown(algorithm, features, label, min_leaf, balanced)
    weights = class_weights(label, balanced=balanced)[label.codes]
    for leaf, rows in tree.reach(features):
        assert tree.nodes[leaf].people == len(rows) >= min_leaf
        counts = np.bincount(label.codes[rows], weights[rows], len(label.names))
        assert tree.nodes[leaf].weights == pytest.approx(counts)
    named = set()
    for node in tree.nodes:
        if split := node.split:
            assert node.people == sum(tree.nodes[child].people for child in split.children)
            named |= {(split.feature, code) for group in split.groups for code in group}
        if split and split.threshold is not None:
            values = features[tree.features[split.feature].column].values
            below, above = values[values < split.threshold], values[values > split.threshold]
            assert split.threshold not in values
            assert split.threshold == pytest.approx((below.max() + above.min()) / 2)
            assert split.percentile == pytest.approx(100 * len(below) / (len(below) + len(above)))
            assert min(len(below), len(above)) >= min_leaf
    assert len(named) == sum(len(feature.categories) for feature in tree.features)
    assert len(tree.leaves) > 1


@each_algorithm
def test_a_threshold_avoids_a_value_of_another_node(algorithm):
    x, group = np.repeat([[2.0, 4, 3, 1, 5], [0, 0, 1, 1, 1]], [40, 40, 90, 40, 40], axis=1)
    features = Table({"group": Numbers(group), "x": Numbers(x)})
    tree = grown(algorithm, features, flags(x == 4))
    assert all(node.split.threshold % 1 for node in tree.nodes if node.split)
    assert (tree.probabilities(features)[:, 1] == (x == 4)).all()


@each_algorithm
def test_values_closer_than_float32_can_tell(algorithm):
    steps = np.arange(100)
    features = Table({"x": Numbers(1e9 + steps * 1e-6)})
    tree = grown(algorithm, features, flags(steps >= 37))
    assert (tree.probabilities(features)[:, 1] == (steps >= 37)).all()


@each_algorithm
def test_no_cut_between_neighbouring_floats(algorithm):
    values = np.repeat([0.1, 0.3, np.nextafter(0.3, 1), 0.5], 30)
    tree = grown(algorithm, Table({"x": Numbers(values)}), flags(values > 0.3))
    assert not {node.split.threshold for node in tree.nodes if node.split} & set(values)


@each_algorithm
def test_a_column_of_ones_and_blanks(algorithm):
    smokes = np.arange(100) < 40
    tree = grown(algorithm, Table({"smoker": Numbers(np.where(smokes, 1, np.nan))}), flags(smokes))
    conditions = [(*rule.conditions, rule.predicted) for rule in rules_of(tree)]
    assert conditions == [("smoker is known", "yes"), ("smoker is missing", "no")]


@pytest.mark.parametrize(("rare", "people"), [(6, [50, 30, 12]), (4, [58, 30])])
def test_small_branches_fold_together_or_into_the_largest(rare, people):
    colour = Categories.of(["blue"] * 50 + ["red"] * 30 + ["pink", "teal"] * rare)
    tree = grown("id3", Table({"colour": colour}), flags(colour.codes != 0))
    assert [node.people for node in tree.nodes[1:]] == people
    assert "pink" not in tree.model_dump_json()


@each_algorithm
def test_names_change_nothing(random_table, algorithm):
    features, label = random_table(5, rows=800)
    columns = dict(zip(["z", "=1+1", "<b>x</b>", "a"], features.values(), strict=True))
    columns["<b>x</b>"] = features["colour"].renamed(["f", "b", "e", "a", "d", "c"])
    renamed = Table(columns)
    expected = grown(algorithm, features, label).probabilities(features)
    assert (grown(algorithm, renamed, label).probabilities(renamed) == expected).all()


@each_algorithm
def test_tables_with_nothing_to_learn(algorithm):
    blank = {"same": Numbers(np.ones(40)), "none": Numbers(np.full(40, np.nan))}
    blank["empty"] = Categories.of([None] * 40)
    varied = Table({"x": Numbers(np.arange(40.0))})
    for features, label in [
        (Table(blank), flags(np.arange(40) % 2)),
        (Table({}, 40), flags(np.arange(40) % 2)),
        (varied, flags(np.zeros(40))),
        (varied.take(slice(1)), flags([1])),
    ]:
        assert [node.people for node in grown(algorithm, features, label).nodes] == [len(label)]


@pytest.mark.parametrize("rows", [400, 12_000])
def test_cart_is_not_taken_in_by_noise(rows):
    rng = np.random.default_rng(0)
    columns = {f"x{index}": Numbers(rng.normal(size=rows)) for index in range(5)}
    columns["postcode"] = categories_from(rng.integers(0, rows // 15, rows))
    label = flags((columns["x0"].values > 0) ^ (rng.random(rows) < 0.25))
    tree = grown("cart", Table(columns), label)
    assert tree.features[tree.nodes[0].split.feature].column == "x0"
    assert len(tree.leaves) <= 6


@pytest.mark.parametrize("algorithm", ["cart", "c45"])
@pytest.mark.parametrize("balanced", [False, True])
def test_a_code_with_many_values_is_not_learned_by_heart(algorithm, balanced):
    for seed, codes in enumerate([15, 30, 60, 100, 400]):
        rng = np.random.default_rng(seed)
        age, postcode = rng.normal(size=1500), categories_from(rng.integers(codes, size=1500))
        label = flags(age + 2 * rng.normal(size=1500) > 1)
        features = Table({"postcode": postcode, "age": Numbers(age)})
        tree = grown(algorithm, features, label, balanced=balanced)
        assert [feature.column for feature in tree.features] == ["age"]


@pytest.mark.parametrize("algorithm", ["cart", "c45"])
def test_a_code_with_many_values_is_used_where_it_tells(algorithm):
    rng = np.random.default_rng(0)
    codes = rng.integers(60, size=1500)
    label = flags(rng.random(1500) < np.where(codes % 2, 0.3, 0.7))
    assert grown(algorithm, Table({"postcode": categories_from(codes)}), label).features


@pytest.mark.parametrize("algorithm", ["cart", "c45"])
@pytest.mark.parametrize(("file", "least"), [("coil2000", 0.66), ("bankruptcy", 0.75)])
def test_a_rare_outcome_is_ranked(shared, algorithm, file, least):
    frame = pd.read_csv(shared / "data" / f"{file}.csv.gz")
    features, label = table_from_frame(frame.iloc[:, :-1]), categories_from(frame.iloc[:, -1])
    test = held_out(label, 0.3)
    tree = grown(algorithm, features.take(~test), label.take(~test))
    assert roc_auc_score(label.codes[test], tree.probabilities(features.take(test))[:, 1]) > least


@pytest.mark.parametrize("algorithm", ["cart", "c45"])
def test_weak_signs_of_a_rare_outcome_are_not_pruned_away(algorithm):
    areas = []
    for seed in range(4):
        rng = np.random.default_rng(seed)
        x = rng.normal(size=(6, 5000))
        label = flags(rng.logistic(size=5000) < 0.6 * x[:3].sum(axis=0) - 3.2)
        features = Table({str(i): Numbers(values) for i, values in enumerate(x)})
        tree = grown(algorithm, features.take(slice(1200)), label.take(slice(1200)))
        areas.append(roc_auc_score(label.codes[1200:], tree.probabilities(features)[1200:, 1]))
    assert min(areas) > 0.55


def test_a_fixed_ccp_alpha_sets_the_size_of_cart(random_table):
    features, label = random_table(1, rows=900)
    sample = TrainingRows(features, label.codes, np.ones(2))
    full = grow(sample, Growth(CART, min_rows=5, allows_for_chance=True))
    trees = (prune(full, ccp_alpha * _chance_gain(full, sample)) for ccp_alpha in (1, 10, 1e4))
    cheap, usual, dear = (tree.is_leaf.sum() for tree in trees)
    assert cheap > usual > dear == 1


def test_boosting_finds_categories_by_name(random_table):
    features, label = random_table(2, rows=500, classes=3)
    model = fit_boosted_id3(features, label, min_leaf=10, class_weights=np.ones(3))
    side = features["side"]
    recoded = features.updated({"side": Categories(2 - side.codes, side.names[::-1])})
    probabilities = model.probabilities(recoded.select(reversed(list(features))))
    assert (probabilities == model.probabilities(features)).all()
    assert (probabilities.argmax(axis=1) == label.codes).mean() > 0.7
    assert min(tree.nodes["rows"].min() for tree in model.committee.trees) >= 10
