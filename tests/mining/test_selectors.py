import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

import ppdm
from ppdm.common.data.frames import frame_from_table
from tests.mining.samples import people

SELECTORS = [ppdm.CorrelationSelector(threshold="mean"), ppdm.CFSSelector()]


@pytest.fixture
def sample():
    features, label = people()
    frame = frame_from_table(features).astype({"colour": "str"})
    return frame.set_axis(frame.index + 1000), pd.Series(label.codes).map({0: "no", 1: "yes"})


@pytest.mark.parametrize("kind", [ppdm.CorrelationSelector, ppdm.CFSSelector])
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_estimator_checks(kind):
    results = check_estimator(kind(), on_fail=None)
    assert len(results) > 40
    # That one needs an environment variable, and concerns other array libraries.
    assert {r["check_name"] for r in results if r["status"] != "passed"} <= {
        "check_array_api_input"
    }
    assert all(result["status"] != "failed" for result in results)


@pytest.mark.parametrize("selector", SELECTORS)
def test_a_frame_keeps_its_text_missing_values_and_index(selector, sample):
    frame, y = sample
    pd.testing.assert_frame_equal(selector.fit_transform(frame, y), frame[["size", "colour"]])
    assert selector.get_feature_names_out().tolist() == ["size", "colour"]
    assert selector.transform(frame.iloc[:, ::-1]).columns.tolist() == ["size", "colour"]
    with pytest.raises(ValueError, match="colour"):
        selector.transform(frame.drop(columns="colour"))


@pytest.mark.parametrize("selector", SELECTORS)
def test_arrays_and_lists_of_mixed_cells_score_as_the_frame_does(selector, sample):
    frame, y = sample
    expected = selector.fit(frame, y).scores_
    for cells in frame.to_numpy(), frame.to_numpy().tolist(), frame.convert_dtypes():
        assert selector.fit(cells, y.tolist()).scores_ == pytest.approx(expected)
        assert selector.transform(cells).shape == (300, 2)


@pytest.mark.parametrize("selector", SELECTORS)
def test_rows_without_a_class_are_left_out(selector, sample):
    frame, y = sample
    expected = selector.fit(frame[50:], y[50:]).scores_
    incomplete = y.where(y.index >= 50)
    for labels in incomplete, incomplete.tolist(), incomplete.astype("category"):
        assert selector.fit(frame, labels).scores_ == pytest.approx(expected)


@pytest.mark.parametrize("selector", SELECTORS)
def test_numbered_columns_match_by_name_too(selector, sample):
    frame = sample[0].set_axis(range(sample[0].shape[1]), axis=1)
    expected = selector.fit_transform(frame, sample[1])
    pd.testing.assert_frame_equal(selector.transform(frame.iloc[:, ::-1]), expected)


def test_in_a_grid_search_before_a_tree(sample):
    pipeline = make_pipeline(ppdm.CorrelationSelector(), ppdm.C45Classifier())
    grid = {"correlationselector__threshold": ["auto", "mean", 0.1]}
    assert GridSearchCV(pipeline, grid, cv=2, error_score="raise").fit(*sample).best_score_ > 0.85


@pytest.mark.parametrize("threshold", ["median", -1, None, np.nan, True])
def test_a_wrong_threshold_says_what_is_allowed(threshold, sample):
    with pytest.raises(ppdm.InputError, match='"auto", "mean" or a number'):
        ppdm.CorrelationSelector(threshold=threshold).fit(*sample)


def test_a_continuous_target_is_refused(sample):
    with pytest.raises(ValueError, match="continuous"):
        ppdm.CFSSelector().fit(sample[0], np.linspace(0, 1, 300))
    with pytest.raises(ppdm.InputError, match="300 classes"):
        ppdm.CorrelationSelector().fit(sample[0], np.arange(300))
