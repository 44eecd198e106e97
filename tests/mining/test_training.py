import re
import subprocess
import sys

import numpy as np
import pytest

from ppdm.common.basics.errors import InputError
from ppdm.common.data.table import Numbers
from ppdm.common.model.study_config import CLASSIFIERS, SELECTIONS, MiningSettings
from ppdm.measures.utility.performance import evaluate
from ppdm.mining import examples
from ppdm.mining.classifiers.registry import classifier_named
from ppdm.mining.selection.registry import selector_named
from ppdm.mining.training import preflight, score_warnings, train
from tests.mining.samples import ODD_TABLES, accuracy, coded, held_out_accuracies, people

every_selection = pytest.mark.parametrize("selection", SELECTIONS)
pytestmark = pytest.mark.filterwarnings("error")


def test_every_name_in_a_study_file_has_a_module():
    assert len({classifier_named(name).fit for name in CLASSIFIERS}) == len(CLASSIFIERS)
    assert len({selector_named(name).select for name in SELECTIONS}) == len(SELECTIONS)


@every_selection
def test_each_selection_ranks_and_serves_the_trees(selection):
    trained = train(*people(), MiningSettings(selection=selection))
    assert list(trained.scores.values()) == sorted(trained.scores.values(), reverse=True)
    assert set(list(trained.scores)[:2]) == {"size", "colour"} <= set(trained.selected)
    for model in trained.models.values():
        assert accuracy(model, *people(seed=1)) > 0.8
        mixes_columns = selection in ("pca", "kpca", "lda")
        assert (model.tree is None) == (model.reason is not None) == mixes_columns


@every_selection
@pytest.mark.parametrize("case", ODD_TABLES)
def test_each_selection_copes_with_odd_tables(selection, case):
    features, label = ODD_TABLES[case]()
    trained = train(
        features, label, MiningSettings(selection=selection, classifiers=["c45", "knn"])
    )
    assert set(trained.scores) == set(features)
    assert bool(trained.selected) == bool(features)
    for model in trained.models.values():
        assert np.allclose(model.probabilities(features).sum(axis=1), 1)
        assert "failed" not in (model.variant or "")


@every_selection
def test_nothing_is_learned_from_the_rows_that_are_predicted(selection):
    features, label = people()
    settings = MiningSettings(selection=selection, classifiers=["logistic"])
    unlabelled = np.arange(300) >= 200
    model = train(features.take(~unlabelled), label.take(~unlabelled), settings).models["logistic"]
    wild = features.updated({"size": Numbers(np.where(unlabelled, 1e6, features["size"].values))})
    beside = train(wild, label.with_codes(np.where(unlabelled, -1, label.codes)), settings)
    alone = model.probabilities(features.take(slice(5)))
    assert np.allclose(beside.models["logistic"].probabilities(wild)[:5], alone, atol=1e-6)


@pytest.mark.parametrize("selection", ["correlation", "cfs", "lda"])
def test_two_thousand_columns_of_noise_predict_no_better_than_chance(selection):
    # Selection that had seen the test rows would find columns that fit them by luck.
    features, label = people(120, junk=2_000)
    noise = features.select(list(features)[2:])
    scores = held_out_accuracies(noise, label, selection=selection, classifiers=["logistic"])
    assert scores["logistic"] < 0.72


@pytest.mark.parametrize("selection", ["correlation", "cfs", "pca"])
def test_a_category_of_ten_thousand_values(selection):
    features, label = people(20_000, junk=0)
    features = features.updated({"postcode": coded(np.arange(20_000) // 2)})
    scores = held_out_accuracies(
        features, label, selection=selection, classifiers=["logistic", "naive-bayes"]
    )
    assert min(scores.values()) > 0.85


def test_rows_without_any_label_are_an_error():
    features, label = people()
    with pytest.raises(InputError, match="No training row has a label"):
        train(features, label.with_codes(np.full(300, -1)), MiningSettings())


def test_a_default_study_loads_no_heavy_library():
    program = """
import sys
import numpy as np
from ppdm.common.data.table import Categories, Numbers, Table
from ppdm.common.model.study_config import MiningSettings
from ppdm.measures.utility.performance import evaluate
from ppdm.mining.training import preflight, train
table = Table({"x": Numbers(np.arange(90.0) % 4), "c": Categories.of("abc" * 30)})
label = Categories.of("yn" * 45)
preflight(MiningSettings(), 90, 2)
for model in train(table, label, MiningSettings()).models.values():
    evaluate(label.names, label.codes, model.probabilities(table))
print(sorted({"sklearn", "scipy.stats", "pandas"} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "[]"


def test_small_and_default_studies_get_no_forewarning():
    assert preflight(MiningSettings(), 10_000_000, 2_000) == []
    assert preflight(MiningSettings(selection="kpca", classifiers=CLASSIFIERS), 1_000, 30) == []


def test_a_threshold_that_will_be_ignored_is_pointed_out():
    (warning,) = preflight(MiningSettings(selection="cfs", selection_threshold=0.1), 100, 5)
    assert "no effect" in warning


def sample_size(text):
    found = re.search(r"sample of ([\d,]+)", text or "")
    return found and found[1]


@pytest.mark.parametrize(
    ("selection", "name"),
    [("none", name) for name in CLASSIFIERS] + [(selection, "c45") for selection in SELECTIONS],
)
def test_a_sample_is_foretold_exactly_when_one_is_taken(monkeypatch, selection, name):
    monkeypatch.setattr(examples, "_MAX_CELLS", 400)
    settings = MiningSettings(selection=selection, classifiers=[name])
    for rows in 100, 101:
        trained = train(*people(rows), settings)
        ran = f"{trained.selection.note} {trained.models[name].variant}"
        assert sample_size(" ".join(preflight(settings, rows, 4))) == sample_size(ran)


def test_approximations_are_foretold_named_and_accurate():
    features, label = people(4_001, classes=3)
    for settings in {"selection": "none", "classifiers": ["svm"]}, {"selection": "kpca"}:
        settings = MiningSettings(**settings)
        trained = train(features, label, settings)
        model = trained.models[settings.classifiers[0]]
        assert "Nyström" in preflight(settings, 4_001, 4)[0]
        assert "Nyström" in (model.variant or trained.selection.note)
        assert accuracy(model, *people(classes=3, seed=1)) > 0.85


def test_a_class_that_is_never_predicted_suggests_balanced_weights():
    scores = evaluate(["well", "ill", "absent"], np.array([0, 0, 1]), np.tile([1.0, 0, 0], (3, 1)))
    (warning,) = score_warnings("cart", scores, MiningSettings())
    assert "'ill'" in warning and 'class_weight = "balanced"' in warning and "absent" not in warning
    assert (
        "balanced" not in score_warnings("cart", scores, MiningSettings(class_weight="balanced"))[0]
    )
    assert (
        score_warnings("cart", evaluate("ab", np.array([0, 1]), np.eye(2)), MiningSettings()) == []
    )


def test_a_rare_outcome_that_is_ranked_needs_no_flag():
    ranked = evaluate("ab", np.array([0, 1]), np.array([[0.9, 0.1], [0.7, 0.3]]))
    assert score_warnings("cart", ranked, MiningSettings()) == []
    flat = evaluate("ab", np.array([0, 1]), np.tile([0.9, 0.1], (2, 1)))
    assert "no column that sets them apart" in score_warnings("cart", flat, MiningSettings())[0]
