import re

import numpy as np
import pandas as pd
import pytest

import ppdm
from ppdm.common.model.options import ColumnRoles, Protection
from ppdm.readers import load_dataset
from ppdm.sanitizers.base import SearchRange
from ppdm.sanitizers.protection import protect
from ppdm.sanitizers.tuning import calibrator
from ppdm.sanitizers.tuning.search import lowest_passing
from tests.measures.made import mixed, numbers


def highest(release):
    return max(release.linkage, release.interval or 0)


@pytest.mark.parametrize("ceiling", [None, 0.1])
def test_tuning_finds_about_the_least_strength_within_the_ceiling(ceiling):
    frame, limit = mixed(), ceiling or 0.2
    release = ppdm.sanitize(frame, label="y", max_risk=ceiling, seed=0)
    settings, strength = release.settings, release.settings["strength"]
    weaker = settings | {"strength": 0.85 * strength}
    assert 0.85 * limit < highest(release) <= limit
    assert highest(ppdm.sanitize(frame, label="y", seed=0, **weaker)) > limit
    # No draw is picked from several: the seed and the settings alone give the table.
    assert ppdm.sanitize(frame, label="y", seed=0, **settings).table.equals(release.table)


def test_the_tuned_strength_is_at_least_a_tenth():
    frame = pd.DataFrame({"c": ["u", "v"] * 200})
    assert ppdm.sanitize(frame, seed=0).settings["strength"] == 0.1


def test_a_large_table_is_tuned_from_samples_and_its_whole_interval_must_pass(monkeypatch):
    monkeypatch.setattr(calibrator, "LARGE_TABLE", 25_000)
    release = ppdm.sanitize(numbers(25_000, 7), "rank-swap", label="y", seed=0)
    assert 0.1 < release.linkage < release.linkage_ci[1] <= 0.2


@pytest.mark.parametrize("start", [None, 1, 40, 5000])
@pytest.mark.parametrize("least", [2, 3, 17, 900])
def test_the_search_finds_the_least_whole_setting(least, start):
    tried = []

    def value_at(k):
        tried.append(k)
        return 0.1 if k >= least else 0.5

    found = lowest_passing(value_at, SearchRange(2, 1000, whole=True), 0.2, start=start)
    assert least <= found.setting <= least * 1.03
    assert len(tried) == len(set(tried)) < 25


def test_a_search_that_cannot_pass_gives_its_closest_trial():
    found = lowest_passing(lambda s: 0.3 + abs(np.log(s)) / 10, SearchRange(0.1, 100), 0.2)
    assert 0.3 <= found.value < 0.36


@pytest.mark.parametrize("strength", [0, 0.05])
def test_a_refusal_names_a_setting_that_passes_with_other_noise(strength):
    frame = mixed()
    assert ppdm.sanitize(frame, label="y", strength=strength).linkage > 0.5
    with pytest.raises(ppdm.PrivacyRefusal, match=r"over the ceiling of 0\.2") as refusal:
        ppdm.sanitize(frame, label="y", strength=strength, max_risk=0.2, seed=0)
    advised = float(re.search(r"strength=([\d.]+) would pass", str(refusal.value))[1])
    for seed in range(1, 6):
        assert highest(ppdm.sanitize(frame, label="y", strength=advised, seed=seed)) <= 0.2


def test_where_nothing_passes_the_refusal_names_the_lowest_risk():
    with pytest.raises(ppdm.PrivacyRefusal, match=r"lowest risk reached was 0\.[2-9]"):
        ppdm.sanitize(numbers(4).drop(columns="y"), seed=0)


@pytest.mark.parametrize("method", ["none", "rotation"])
def test_a_method_with_nothing_to_tune_runs_unless_there_is_a_ceiling(method):
    assert ppdm.sanitize(numbers(), method, label="y").linkage == 1
    with pytest.raises(ppdm.PrivacyRefusal, match="no setting to tune"):
        ppdm.sanitize(numbers(), method, label="y", max_risk=0.2)


def test_a_run_that_would_change_nothing_is_refused():
    with pytest.raises(ppdm.PrivacyRefusal, match="change nothing"):
        ppdm.sanitize(mixed(), "additive-noise", label="y", strength=0)
    with pytest.raises(ppdm.PrivacyRefusal, match="change nothing"):
        ppdm.sanitize(pd.DataFrame({"x": [1.0] * 50}), "additive-noise")


def test_only_the_sensitive_columns_get_more_noise_to_hide_their_patterns():
    frame, given = mixed(), {"label": "y", "sensitive": "x1", "max_disclosure": 1, "seed": 0}
    measured = ppdm.sanitize(frame, "additive-noise", **given)
    hidden = ppdm.sanitize(frame, "additive-noise", max_hiding_failure=0.1, **given)
    assert hidden.hiding_failure <= 0.1 < measured.hiding_failure
    assert hidden.settings["sensitive_strength"] > hidden.settings["strength"]
    assert hidden.table.drop(columns="x1").equals(measured.table.drop(columns="x1"))
    assert highest(hidden) <= 0.2


@pytest.mark.parametrize(
    ("method", "sensitive"),
    [
        ("controlled-noise", "y"),
        ("correlated-noise", "size"),
        ("rank-swap", "x1"),
        ("mondrian", "x0"),
    ],
)
def test_other_methods_and_the_label_can_be_hidden_too(method, sensitive):
    limits = {"max_hiding_failure": 0.3, "max_disclosure": 1 if sensitive == "y" else None}
    release = ppdm.sanitize(mixed(), method, label="y", sensitive=sensitive, seed=0, **limits)
    assert release.hiding_failure <= 0.3 and highest(release) <= 0.2


@pytest.mark.parametrize(
    ("method", "settings", "remedy"),
    [("none", {}, "no setting that protects more"), ("mondrian", {"k": 2}, "Leave k out")],
)
def test_a_hiding_limit_that_these_settings_cannot_meet_is_refused(method, settings, remedy):
    with pytest.raises(ppdm.PrivacyRefusal, match=remedy):
        ppdm.sanitize(
            mixed(), method, label="y", sensitive="x0", max_hiding_failure=0.3, **settings
        )


def test_a_disguise_and_a_release_hold_no_rare_name():
    frame = mixed()
    frame.loc[:1, "colour"] = "octarine"
    dataset = load_dataset(frame, ColumnRoles(label="y"))
    for method in ("controlled-noise", "additive-noise", "mondrian"):
        release = protect(dataset, Protection(method=method), np.random.default_rng(0))
        assert "octarine" not in (
            release.disguise.model_dump_json() + str(release.table["colour"].names)
        )
        disguised = release.disguise.apply(dataset.features)["colour"]
        assert disguised.names[disguised.codes[0]] == release.disguise.categories["colour"].pooled
