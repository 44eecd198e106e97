"""Every selector and classifier, through the real client and server."""

from dataclasses import replace

import pandas as pd
import pytest

import ppdm
from ppdm.common.model.study_config import CLASSIFIERS, SELECTIONS
from ppdm.mining import training

TREES = ("cart", "c45", "id3")


@pytest.fixture(scope="module")
def credit(shared):
    frame = pd.read_csv(shared / "data" / "credit.csv").rename_axis("id").reset_index()
    return {"bank": frame.iloc[:, :9], "bureau": frame.drop(columns=frame.columns[1:9])}


def study(parties, **settings):
    options = {"id": "id", "label": "class", "seed": 1, "baseline": False}
    return ppdm.simulate(parties, **options, **settings).to_dict()


@pytest.mark.parametrize("turn", range(len(SELECTIONS)), ids=SELECTIONS)
def test_each_selector_and_classifier_runs_on_credit(credit, turn):
    selection, classifiers = SELECTIONS[turn], CLASSIFIERS[turn :: len(SELECTIONS)]
    report = study(credit, selection=selection, classifiers=classifiers)
    assert report["selection"]["method"] == selection
    assert set(report["models"]) == set(classifiers)
    for name, model in report["models"].items():
        assert model["on_released"]["accuracy"] > model["on_released"]["majority_rate"] + 0.05
        is_audited = name in (*TREES, "logistic")
        assert (model["on_original"] is not None) == is_audited == (model["reason"] is None)


def test_selection_sees_the_training_rows_and_no_others(credit, monkeypatch):
    seen, selector_named = [], training.selector_named

    def watched(name):
        selector = selector_named(name)

        def select(examples, threshold):
            seen.append(examples)
            return selector.select(examples, threshold)

        return replace(selector, select=select)

    monkeypatch.setattr(training, "selector_named", watched)
    rows = study(credit, classifiers=["c45"])["rows"]
    assert [examples.rows for examples in seen] == [rows["train"]]
    assert rows["train"] + rows["test"] == 690 > rows["train"]
