"""What a mean hides: a rare class, a minority, and a rare value that nobody marked."""

import numpy as np
import pandas as pd
import pytest

import ppdm
from tests.sanitizers.attacker import linked


def patients(rows=1000, cases=50, minority=0):
    rng = np.random.default_rng(0)
    is_case = np.arange(rows) < cases
    frame = pd.DataFrame(rng.normal(size=(rows, 5)) + is_case[:, None] / 2).add_prefix("x")
    if minority:
        frame["origin"] = np.where(rng.permutation(rows) < minority, "few", "many")
    return frame.assign(y=np.where(is_case, "case", "well"))


def rate(frame, release, among, draws=4):
    """The stronger attack's, over fresh releases with the same settings."""
    tables = [release.table] + [
        ppdm.sanitize(frame, release.method, label="y", seed=seed, **release.settings).table
        for seed in range(1, draws)
    ]
    return (sum(linked(frame, table)[among].mean() for table in tables) / draws).max()


def test_a_rare_class_gets_the_noise_and_the_others_are_spared():
    frame = patients()
    release = ppdm.sanitize(frame, label="y", seed=0)
    assert 0.15 < rate(frame, release, frame.y == "case") <= release.most_exposed_class <= 0.4
    assert list(release.settings["class_strengths"]) == ["case"]
    assert release.settings["strength"] < 0.75 < release.settings["class_strengths"]["case"]


@pytest.mark.parametrize("method", ["additive-noise", "rank-swap", "mondrian"])
def test_other_methods_hide_a_rare_class_by_their_main_setting(method):
    frame = patients(600, 40)
    release = ppdm.sanitize(frame, method, label="y", seed=0)
    assert rate(frame, release, frame.y == "case", draws=1) <= 0.4
    assert release.most_exposed_class <= 0.4


def test_a_rare_class_is_not_refused_for_its_missing_cells():
    frame = patients(600, 30)
    frame.iloc[:, :5] = frame.iloc[:, :5].mask(np.random.default_rng(1).random((600, 5)) < 0.12)
    release = ppdm.sanitize(frame, label="y", max_risk=0.1, seed=0)
    assert rate(frame, release, frame.y == "case") <= 0.2


@pytest.mark.parametrize("given", [{}, {"strength": 0.8}])
def test_a_minority_is_linked_at_no_more_than_twice_the_ceiling(given):
    frame = patients(1200, 600, minority=40)
    release = ppdm.sanitize(frame, label="y", max_risk=0.2, seed=0, **given)
    assert rate(frame, release, frame.origin == "few") <= 0.4
    assert release.most_exposed_category <= 0.4


def test_classes_that_no_noise_can_hide_are_pooled_or_refused_without_their_names():
    frame = patients(200, cases=4)
    with pytest.raises(ppdm.PrivacyRefusal, match="under 5 people") as refusal:
        ppdm.sanitize(frame, label="y")
    assert "case" not in str(refusal.value)
    frame.loc[4, "y"] = "alone"
    shown = ppdm.sanitize(frame, label="y").table.y
    assert shown.value_counts().to_dict() == {"well": 195, "(rare)": 5}


@pytest.mark.parametrize(("usual", "rare"), [("no", "yes"), (0, 1), (0, None), (np.nan, None)])
def test_a_rare_trait_that_nobody_marked_cannot_be_read_off(usual, rare):
    rng = np.random.default_rng(0)
    holds = rng.permutation(3000) < 120
    trait = np.where(holds, rare or rng.lognormal(5, 1, 3000).round(), usual)
    frame = pd.DataFrame({"ward": rng.choice(["a", "b"], 3000), "trait": trait})
    shown = ppdm.sanitize(frame, seed=0).table.trait.astype(str).fillna("")
    assert 0.2 < holds[shown != shown.mode()[0]].mean() <= 0.5


def test_a_lucky_draw_buys_no_weaker_setting():
    """The interval risk of one short column moves with each draw."""
    frame = pd.DataFrame({"x": np.random.default_rng(0).normal(size=80)})
    found = [ppdm.sanitize(frame, "rank-swap", seed=seed).settings for seed in range(8)]
    windows = pd.Series([each["window_percent"] for each in found])
    assert (windows == windows.min()).sum() >= 3
