import numpy as np
import pytest

from ppdm.common.data.dataset import Dataset
from ppdm.common.data.frames import categories_from, table_from_frame
from ppdm.common.data.table import Categories, Numbers, Table
from ppdm.common.model.study_config import MiningSettings
from ppdm.common.model.tree import Feature, Node, Split, Tree
from ppdm.compare import folds
from ppdm.compare.datasets import PartitionedSample
from ppdm.mining.correction import artifactual_patterns, leaf_counts
from ppdm.sanitizers.registry import sanitizer_for

IS_TEST = np.arange(150) % 3 == 0


def fold_of(frame, method, **settings):
    features = table_from_frame(frame.iloc[:, :-1])
    data = Dataset(features, "outcome", categories_from(frame["outcome"]))
    sample = PartitionedSample(data, {"party1": tuple(features)})
    sanitizers = [sanitizer_for(method, settings)]
    return folds.sanitized_fold(0, sample, IS_TEST, sanitizers, np.random.default_rng(0))


def test_folds_are_even_in_all_and_in_each_class():
    label = Categories.of("a" * 23 + "b" * 11 + "c" * 2)
    numbers = folds.fold_numbers(label, 5, np.random.default_rng(0))
    for rows in (slice(None), *(label.codes == code for code in range(3))):
        assert np.ptp(np.bincount(numbers[rows], minlength=5)) <= 1


def test_test_rows_get_the_disguise_and_no_noise(people):
    frame = people()
    fold = fold_of(frame, "controlled-noise", strength=1)
    ages = frame["age"].to_numpy()
    steps = np.diff(fold.true_test["age"].values[np.argsort(ages[IS_TEST])])
    assert steps.min() == 0 and np.count_nonzero(steps) > 5  # Its true level, and so in order.
    assert not np.allclose(fold.true_test["age"].values, ages[IS_TEST])
    assert np.corrcoef(fold.released["age"].values, ages[~IS_TEST])[0, 1] < 0.85
    assert fold.true_test["region"].names == fold.released["region"].names


def test_test_rows_have_no_say_in_the_release(people):
    frame = people()
    before = fold_of(frame, "controlled-noise", strength=1).released["age"].values
    frame.loc[IS_TEST, "age"] *= 100
    after = fold_of(frame, "controlled-noise", strength=1).released["age"].values
    assert np.array_equal(before, after)


def test_test_rows_turn_with_the_training_rows(people):
    fold = fold_of(people().drop(columns="region"), "rotation")
    for name, column in fold.released.items():
        assert np.allclose(column.values, fold.true_training[name].values)


def test_a_failing_classifier_leaves_the_others_and_quotes_no_cell(people, monkeypatch):
    def train(features, label, settings, **others):
        if "knn" in settings.classifiers:
            raise RuntimeError("Alice is 47")
        return real(features, label, settings, **others)

    real = folds.train
    monkeypatch.setattr(folds, "train", train)
    mining = MiningSettings(selection="none", classifiers=("knn", "naive-bayes"))
    failed, fine = folds.fit_and_evaluate(fold_of(people(), "none"), mining)
    assert fine.metrics.accuracy > 0.75
    assert failed.failure.message.startswith("RuntimeError")
    assert "Alice" not in failed.failure.message


@pytest.mark.parametrize(
    ("values", "classes", "weights", "share"),
    [
        ([0, 0, 1, 1], "aabb", (1, 1), 0),
        ([0, 0, 1, 1], "abab", (1, 1), 0),  # A tie is a most common class.
        ([0, 0, 1, 1], "aaaa", (1, 1), 0.5),
        ([0, 0, 0, 0], "aaab", (1, 1), 0.5),  # The second rule covers nobody.
        ([0, 0, 0, 1], "aabb", (1, 3), 0.5),
    ],
)
def test_a_trees_artifactual_rules(values, classes, weights, share):
    root = Node(people=2, weights=(1, 1), split=Split(feature=0, children=(1, 2), threshold=0.5))
    tree = Tree(
        algorithm="cart",
        classes=("a", "b"),
        features=(Feature(column="x", kind="number"),),
        nodes=(root, Node(people=1, weights=(1, 0)), Node(people=1, weights=(0, 1))),
    )
    table = Table({"x": Numbers(np.array(values, float))})
    counts = leaf_counts(tree, table, Categories.of(classes))
    assert artifactual_patterns(tree, counts, np.array(weights)) == share
