import numpy as np
import pytest

from ppdm.common.data.table import Numbers, Table
from ppdm.mining.examples import Examples
from ppdm.mining.selection import correlation
from ppdm.mining.selection.cutoff import cut
from tests.mining.samples import coded, dataset, held_out_accuracies, people

SCORES = {"a": 0.1, "b": 0.5, "c": 0.3, "d": 0.3}


@pytest.mark.parametrize(("threshold", "kept"), [("mean", "bcd"), (0.5, "b"), (0.0, "abcd")])
def test_a_score_at_the_cutoff_is_kept(threshold, kept):
    selection = cut(SCORES, threshold, Examples(*people()))
    assert (selection.selected, selection.warning) == (tuple(kept), None)


def test_too_high_a_threshold_keeps_the_best_column_and_warns():
    selection = cut(SCORES, 0.9, Examples(*people()))
    assert (selection.selected, selection.cutoff) == (("b",), 0.5)
    assert "selection_threshold" in selection.warning


def test_auto_drops_noise():
    selection = correlation.select(Examples(*people(2_000, junk=20)), "auto")
    assert {"size", "colour"} <= set(selection.selected)
    assert len(selection.selected) <= 6


def test_auto_keeps_columns_that_matter_without_correlating():
    rng = np.random.default_rng(0)
    a, b, noise = rng.normal(size=(3, 600))
    label = a * b > 0
    features = Table({"a": Numbers(a), "b": Numbers(b), "hint": Numbers(label + 2 * noise)})
    assert correlation.select(Examples(features, coded(label)), "mean").selected == ("hint",)
    assert correlation.select(Examples(features, coded(label)), "auto").selected == tuple(features)


@pytest.mark.parametrize("seed", range(3, 6))
@pytest.mark.parametrize("pair_matters", [False, True])
def test_auto_keeps_a_pair_that_only_many_rows_show_to_matter(seed, pair_matters):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(8, 50_000))
    is_flipped = (x[0] > 1.6) & (x[1] * x[2] > 0) & pair_matters
    label = (x[0] > 0) ^ is_flipped ^ (rng.random(50_000) < 0.1)
    features = Table({f"x{place}": Numbers(values) for place, values in enumerate(x)})
    scores = dict(zip(features, [1, 0.01, 0.02, 0.5, 0.4, 0.3, 0.2, 0.1], strict=True))
    selected = cut(scores, "auto", Examples(features, coded(label))).selected
    assert ({"x1", "x2"} <= set(selected)) == pair_matters


def test_auto_is_not_fooled_by_a_category_that_differs_for_everyone():
    features, label = people()
    features = features.updated({"serial": coded(np.arange(300))})
    assert "size" in correlation.select(Examples(features, label), "auto").selected


def test_auto_keeps_everything_when_it_cannot_validate():
    selection = correlation.select(Examples(*people(20)), "auto")
    assert len(selection.selected) == 4
    assert "too few rows" in selection.note


@pytest.mark.parametrize("name", ["dermatology", "vehicle", "obs-network", "bankruptcy"])
def test_auto_costs_little_accuracy_where_low_scores_mislead(shared, name):
    auto, none = (
        held_out_accuracies(*dataset(shared, name), selection=selection, classifiers=["c45"])["c45"]
        for selection in ("correlation", "none")
    )
    assert auto >= none - 0.01
