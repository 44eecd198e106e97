"""One contract for every classifier that a study can name."""

import numpy as np
import pytest

from ppdm.common.data.group_statistics import GroupStatistics
from ppdm.common.data.table import Categories, Numbers, Table
from ppdm.common.model.study_config import CLASSIFIERS, MiningSettings
from ppdm.mining.classifiers.base import Classifier
from ppdm.mining.classifiers.fitting import fit_safely
from ppdm.mining.examples import Examples
from ppdm.mining.training import train
from tests.mining.samples import ODD_TABLES, accuracy, coded, people

every_classifier = pytest.mark.parametrize("name", CLASSIFIERS)
pytestmark = pytest.mark.filterwarnings("error")


def fit(name, features, label, *, group_statistics=None, **settings):
    settings = MiningSettings(selection="none", classifiers=[name], **settings)
    return train(
        features, label, settings, group_statistics=group_statistics or GroupStatistics()
    ).models[name]


@every_classifier
def test_learns_and_does_not_depend_on_names(name):
    features, label = people(classes=3)
    model = fit(name, features, label)
    new_features, new_label = people(classes=3, seed=1)
    assert accuracy(model, new_features, new_label) > 0.75
    assert model.cost.seconds > 0 < model.cost.peak_memory_mb
    assert (model.tree is not None) == (model.reason is None) == (name in ("cart", "c45", "id3"))

    def renamed(table):
        table = table.updated({"colour": table["colour"].renamed(["z", "y", "x", "w"])})
        return Table(dict(zip(["=1+1", "<b>x</b>", "class", "a (b)"], table.values(), strict=True)))

    again = fit(name, renamed(features), label).probabilities(renamed(new_features))
    assert np.allclose(again, model.probabilities(new_features))


@every_classifier
def test_new_categories_missing_values_and_reordered_columns_get_probabilities(name):
    model = fit(name, *people(100, junk=0))
    colour = Categories.of(["green", None, "c00001"])
    later = Table({"colour": colour, "size": Numbers(np.array([np.nan, -1e300, 3]))})
    probabilities = model.probabilities(later)
    assert np.allclose(probabilities.sum(axis=1), 1)
    assert probabilities[2, 1] > 0.5
    assert model.probabilities(later.take(slice(0))).shape == (0, 2)


@every_classifier
@pytest.mark.parametrize("case", ODD_TABLES)
def test_odd_tables_get_sound_probabilities(name, case):
    features, label = ODD_TABLES[case]()
    model = fit(name, features, label, class_weight="balanced" if len(case) % 2 else "none")
    probabilities = model.probabilities(features)
    assert probabilities.shape == (features.rows, len(label.names))
    assert np.allclose(probabilities.sum(axis=1), 1)
    assert not probabilities[:, label.counts() == 0].any()
    # AdaBoost is undefined when its first tree is no better than chance.
    assert ("failed" in (model.variant or "")) == ((name, case) == ("adaboost", "no signal at all"))


@every_classifier
def test_balanced_weights_find_more_of_a_rare_class(name):
    rng = np.random.default_rng(0)
    codes = np.arange(1_000) % 16 == 0
    features = Table({"x": Numbers(rng.normal(1.2 * codes).round(1))})
    rare = Table({"x": Numbers(rng.normal(1.2, size=300).round(1))})
    plain, balanced = (
        fit(name, features, coded(codes), class_weight=weight).probabilities(rare).argmax(1).mean()
        for weight in ("none", "balanced")
    )
    assert balanced > plain + 0.2


def test_a_classifier_that_fails_is_replaced_openly_and_quotes_no_cell():
    def fail(examples):
        raise ValueError("could not use 12345.678")

    features, label = people()
    fitted, warning = fit_safely("svm", Classifier(fail), Examples(features, label))
    assert np.all(fitted.probabilities(features, GroupStatistics()) == 0.5)
    assert "class shares only" in fitted.variant
    assert "svm" in warning and "12345" not in warning


@pytest.mark.parametrize("name", ["knn", "svm", "boosted-id3"])
def test_shares_tell_apart_groups_with_one_most_common_category(name):
    codes = np.arange(200) % 2
    features = Table({"job": Categories.of(["clerk"] * 200)})
    shares = {"clerk": np.full(200, 0.6), "nurse": 0.4 * codes, "miner": 0.4 * (1 - codes)}
    group_statistics = GroupStatistics(shares={"job": shares})
    model = fit(name, features, coded(codes), group_statistics=group_statistics)
    assert "expected" in model.variant
    assert np.array_equal(model.probabilities(features, group_statistics).argmax(axis=1), codes)
    exact = Table({"job": Categories.of(["miner", "nurse"])})
    assert model.probabilities(exact).argmax(axis=1).tolist() == [0, 1]


def test_knn_finds_a_tight_group_nearer_than_a_loose_one_with_a_closer_mean():
    codes = np.arange(40) % 2
    features, query = Table({"x": Numbers(3.0 * codes)}), Table({"x": Numbers(np.array([1.0]))})
    assert fit("knn", features, coded(codes)).probabilities(query).tolist() == [[1, 0]]
    group_statistics = GroupStatistics({"x": 9.0 * (1 - codes)})
    assert fit("knn", features, coded(codes), group_statistics=group_statistics).probabilities(
        query
    ).tolist() == [[0, 1]]


def test_knn_counts_all_of_a_group():
    features = Table({"x": Numbers(np.repeat([0.0, 1], 20))})
    label = coded([1] * 5 + [0] * 15 + [1] * 20)
    assert fit("knn", features, label).probabilities(features)[0].tolist() == [0.75, 0.25]


@pytest.mark.parametrize("name", ["knn", "svm", "naive-bayes"])
def test_on_plain_numbers_it_predicts_as_scikit_learn_does(name):
    from sklearn import datasets, naive_bayes, neighbors, preprocessing, svm

    peer = {
        "knn": neighbors.KNeighborsClassifier(),
        "svm": svm.SVC(),
        "naive-bayes": naive_bayes.GaussianNB(),
    }[name]
    values, classes = datasets.make_classification(400, 6, flip_y=0.2, random_state=0)
    features = Table({str(i): Numbers(column) for i, column in enumerate(values.T)})
    ours = fit(name, features, coded(classes)).probabilities(features).argmax(axis=1)
    values = preprocessing.scale(values)
    assert np.mean(ours == peer.fit(values, classes).predict(values)) >= 0.99
