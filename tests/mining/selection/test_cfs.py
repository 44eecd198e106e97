import json

import numpy as np
import pytest

from ppdm.common.data.table import Numbers
from ppdm.mining.examples import Examples
from ppdm.mining.selection import cfs, information_gain
from ppdm.mining.selection.discretization import mdl_cuts
from tests.mining.samples import dataset, people


@pytest.mark.parametrize(
    "name", ["weather", "iris", "diabetes", "vehicle", "heart", "credit", "dermatology", "adult"]
)
def test_agrees_with_weka(shared, name):
    weka = json.loads((shared / "reference" / "cfs.json").read_text())["datasets"][name]
    examples = Examples(*dataset(shared, name))
    assert list(cfs.choose(examples).selected) == weka["selected"]
    searched = cfs.choose(examples, locally_predictive=False)
    assert list(searched.selected) == weka["without_locally_predictive"]["selected"]
    gains = {entry["attribute"]: entry["gain"] for entry in weka["infogain"]}
    assert information_gain.select(examples, "mean").scores == pytest.approx(gains, abs=1e-5)


def test_a_copy_and_noise_are_dropped():
    features, label = people()
    features = features.select(["size", "junk 0"]).updated(
        {"copy": Numbers(features["size"].values * 2)}
    )
    assert cfs.choose(Examples(features, label)).selected == ("size",)


def test_with_nothing_useful_every_column_is_kept_with_a_warning():
    features, label = people()
    selection = cfs.choose(Examples(features.select(["junk 0", "junk 1"]), label))
    assert selection.selected == ("junk 0", "junk 1")
    assert "no column" in selection.warning


def test_cuts_fall_where_the_class_changes_and_nowhere_in_noise():
    values = np.arange(90.0)
    assert mdl_cuts(values, np.repeat(np.int32([0, 1, 2]), 30)).tolist() == [29, 59]
    assert mdl_cuts(values, np.tile(np.int32([0, 1, 2]), 30)).size == 0
