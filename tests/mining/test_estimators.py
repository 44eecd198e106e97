import json
import pickle
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_classification
from sklearn.ensemble import AdaBoostClassifier
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import check_estimator

from ppdm.common.basics.errors import InputError
from ppdm.mining.estimators import (
    BoostedID3Classifier,
    C45Classifier,
    CARTClassifier,
)

TREES = [C45Classifier, CARTClassifier]
each_estimator = pytest.mark.parametrize("kind", [*TREES, BoostedID3Classifier])
each_reference = pytest.mark.parametrize(
    "name", ["weather", "iris", "diabetes", "vehicle", "heart", "credit", "dermatology", "adult"]
)


def people(rows=300, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "age": rng.integers(18, 90, rows).astype(float),
            "colour": rng.choice(["red", "blue"], rows),
            "region": pd.Categorical(rng.integers(1, 4, rows)),
        }
    )
    y = np.where((X["age"] > 70) | (X["colour"] == "red") & (X["region"] != 2), "yes", "no")
    X.loc[rng.random(rows) < 0.05, "age"] = np.nan
    return X, y


def j48(shared, name):
    reference = json.loads((shared / "reference" / "j48.json").read_text())["datasets"][name]
    frame = pd.read_csv(shared / "data" / reference["file"])
    return frame.iloc[:, :-1], frame.iloc[:, -1], reference


@each_estimator
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_scikit_learn_checks(kind):
    results = check_estimator(kind(), on_fail=None)
    assert len(results) > 50
    assert [result["check_name"] for result in results if result["status"] == "failed"] == []


@each_reference
def test_c45_grows_the_tree_of_j48(shared, name):
    X, y, reference = j48(shared, name)
    model = C45Classifier().fit(X, y)
    assert model.rules()[0].startswith(f"IF {reference['root_attribute']} ")
    assert model.get_n_leaves() == len(model.rules()) == reference["leaves"]
    assert (model.predict(X) == y).sum() == reference["training_correct"]
    assert C45Classifier(prune=False).fit(X, y).get_n_leaves() == reference["unpruned"]["leaves"]


@each_reference
@pytest.mark.filterwarnings("ignore:The least populated class")
def test_c45_cross_validates_like_j48(shared, name):
    X, y, reference = j48(shared, name)
    # Weather's smaller class has five rows, which scikit-learn will not deal into ten folds.
    order = np.random.default_rng(1).permutation(len(y))
    folds = np.empty(len(y), int)
    folds[order[np.argsort(y.to_numpy()[order], kind="stable")]] = np.arange(len(y)) % 10
    splits = [(np.flatnonzero(folds != k), np.flatnonzero(folds == k)) for k in range(10)]
    accuracy = (cross_val_predict(C45Classifier(), X, y, cv=splits) == y).mean()
    recorded = reference["cv10_accuracy_by_seed"]
    assert min(recorded) - 0.01 <= accuracy <= max(recorded) + 0.01


@pytest.mark.parametrize(
    "settings",
    [
        {"max_depth": 4},
        {"max_depth": 7, "min_samples_leaf": 25},
        {"ccp_alpha": 0.004},
        {"max_depth": 4, "class_weight": {0: 3.1, 1: 1, 2: 0.7}},
        {"min_weight_fraction_leaf": 0.03},
    ],
)
@pytest.mark.parametrize("weighted", [False, True])
def test_cart_predicts_as_scikit_learn_does(settings, weighted):
    X, y = make_classification(4000, 8, n_informative=5, n_classes=3, flip_y=0.2, random_state=0)
    X = X.astype(np.float32)
    weights = np.random.default_rng(0).uniform(0.5, 2, 3000) if weighted else None
    ours = CARTClassifier(**settings).fit(X[:3000], y[:3000], weights)
    theirs = DecisionTreeClassifier(**settings, random_state=0).fit(X[:3000], y[:3000], weights)
    assert ours.predict_proba(X) == pytest.approx(theirs.predict_proba(X))
    assert ours.feature_importances_ == pytest.approx(theirs.feature_importances_)


def test_boosting_is_scikit_learns_adaboost_on_numbers():
    X, y = make_classification(600, 6, n_informative=4, n_classes=3, flip_y=0.2, random_state=1)
    X = X.astype(np.float32)
    ours = BoostedID3Classifier(n_estimators=8, max_depth=2).fit(X, y)
    theirs = AdaBoostClassifier(DecisionTreeClassifier(max_depth=2), n_estimators=8).fit(X, y)
    assert ours.estimator_weights_ == pytest.approx(theirs.estimator_weights_)
    assert (ours.predict(X) == theirs.predict(X)).all()


def test_improved_id3_resists_a_column_of_many_values():
    X, y = people()
    X["ward"] = (np.arange(300) % 140).astype(str)
    first = {
        improved: BoostedID3Classifier(n_estimators=1, improved=improved).fit(X, y).rules()[0]
        for improved in (True, False)
    }
    assert "IF ward" in first[False]
    assert "IF ward" not in first[True]


@each_estimator
def test_new_colours_missing_values_and_reordered_columns(kind):
    X, y = people()
    model = pickle.loads(pickle.dumps(kind().fit(X, y)))
    assert model.score(X, y) > 0.93
    shuffled = X[["region", "age", "colour"]].assign(extra=1, region=X["region"].astype(float))
    assert (model.predict_proba(shuffled) == model.predict_proba(X)).all()
    odd = pd.DataFrame(
        {"age": [None] * 3, "colour": ["green", None, "red"], "region": [9, 1, None]}
    )
    assert model.predict_proba(odd).sum(axis=1) == pytest.approx(1)
    with pytest.raises(InputError, match="lacks 'colour'"):
        model.predict(X.drop(columns="colour"))
    with pytest.raises(InputError, match="'age' held numbers"):
        model.predict(X.assign(age="old"))


@pytest.mark.parametrize("kind", TREES)
def test_rules_name_the_regions_and_classes_keep_their_type(kind):
    X, _ = people()
    model = kind().fit(X, (X["region"] == 2).astype(int))
    assert any(rule.startswith("IF region = 2 THEN 1 (") for rule in model.rules())
    assert model.predict(X).dtype.kind == "i"


@each_estimator
def test_ties_go_to_the_first_column_in_any_order_of_rows(kind):
    X, y = people()
    X["twin"] = X["age"]
    order = np.random.default_rng(1).permutation(len(X))
    rules = kind().fit(X, y).rules()
    assert rules == kind().fit(X.iloc[order], y[order]).rules()
    assert not any("twin" in rule for rule in rules[:5])


@pytest.mark.parametrize("kind", TREES)
def test_a_weight_counts_as_repeats_with_missing_values_and_categories(kind):
    X, y = people()
    y[::7] = "maybe"
    repeats = np.random.default_rng(2).integers(0, 4, len(X))
    rows = np.repeat(np.arange(len(X)), repeats)
    weighted, repeated = kind().fit(X, y, repeats), kind().fit(X.iloc[rows], y[rows])
    seen = X[repeats > 0]
    assert weighted.predict_proba(seen) == pytest.approx(repeated.predict_proba(seen))


def test_a_column_that_was_blank_in_training_may_hold_text():
    X, y = people()
    model = CARTClassifier().fit(X.assign(note=None), y)
    assert model.score(X.assign(note="new"), y) > 0.93


def test_c45_takes_weights_that_add_up_to_one():
    X, y = people()
    assert C45Classifier().fit(X, y, np.full(300, 1 / 300)).score(X, y) > 0.93


def test_a_tree_deeper_than_the_recursion_limit():
    rows = sys.getrecursionlimit() + 200
    X, y = np.arange(rows)[:, None], np.arange(rows) % 2
    model = pickle.loads(pickle.dumps(CARTClassifier().fit(X, y)))
    assert model.get_depth() == rows - 1
    assert len(model.rules()) == rows
    assert model.score(X, y) == 1


@pytest.mark.parametrize("kind", TREES)
def test_ten_thousand_categories(kind):
    codes = np.arange(40_000) % 10_000
    X = pd.DataFrame({"postcode": pd.Categorical(codes)})
    assert kind().fit(X, codes % 3 == 0).score(X, codes % 3 == 0) == 1


def test_in_a_pipeline_under_grid_search():
    X, y = people()
    grid = {"c45classifier__max_depth": [1, None]}
    search = GridSearchCV(make_pipeline(C45Classifier()), grid, cv=StratifiedKFold(3)).fit(X, y)
    assert search.best_params_ == {"c45classifier__max_depth": None}


@pytest.mark.parametrize(
    ("model", "setting"),
    [
        (C45Classifier(confidence=0.9), "confidence"),
        (C45Classifier(prune="no"), "prune"),
        (CARTClassifier(max_depth=0), "max_depth"),
        (CARTClassifier(ccp_alpha=-1), "ccp_alpha"),
        (CARTClassifier(min_samples_leaf=2.5), "min_samples_leaf"),
        (CARTClassifier(class_weight={"yes": -1}), "class_weight"),
        (BoostedID3Classifier(n_estimators="9"), "n_estimators"),
    ],
)
def test_a_bad_setting_is_named(model, setting):
    with pytest.raises(InputError, match=setting):
        model.fit(*people())


def test_bad_rows_are_explained():
    X, y = people()
    with pytest.raises(InputError, match="y is missing in 1 "):
        C45Classifier().fit(X, pd.Series([None, *y[1:]]))
    with pytest.raises(InputError, match="sample_weight"):
        C45Classifier().fit(X, y, -np.ones(300))
    with pytest.raises(InputError, match="infinite"):
        C45Classifier().fit(X.assign(age=np.inf), y)
