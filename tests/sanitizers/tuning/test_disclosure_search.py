"""Marked columns are judged here by classifiers that share no code with the measure."""

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import StratifiedKFold, cross_val_predict

import ppdm
from ppdm.common.basics.errors import InputError, PrivacyRefusal

SEEDS = [0, *(pytest.param(seed, marks=pytest.mark.soak) for seed in range(1, 20))]


def disclosed(released, holds):
    """The best of boosted trees, and of each column's values and missing cells as they stand."""
    cells = pd.get_dummies(released, dummy_na=True).astype(float)
    cells = pd.concat([cells, cells.isna().astype(float)], axis=1).fillna(-1).to_numpy()
    boosted = HistGradientBoostingClassifier(max_iter=30, max_depth=3, min_samples_leaf=5)
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    learned = cross_val_predict(boosted, cells, holds, cv=folds, method="predict_proba")[:, 1]
    holds, found = np.asarray(holds), []
    for scores in (learned, *cells.T, *-cells.T):
        last = np.sort(scores)[-holds.sum()]
        above, tied = scores > last, scores == last
        right = holds[above].sum() + (holds.sum() - above.sum()) * holds[tied].mean()
        found.append((right / holds.sum() - holds.mean()) / (1 - holds.mean()))
    return max(found)


def patients(rows, holders, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "age": rng.integers(18, 90, rows),
            "bmi": rng.normal(26, 4, rows).round(1),
            "y": rng.choice(["a", "b"], rows),
        }
    )
    return frame, rng.permutation(rows) < holders, rng


def with_telling_missing(seed=0):
    frame, ill, rng = patients(1500, 61, seed)
    count = np.where(ill, rng.normal(500, 130, len(ill)).round(), np.nan)
    return frame.assign(hiv=np.where(ill, "yes", "no"), cd4=count), ill


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(
    ("rows", "holders", "options"), [(300, 52, {}), (5000, 130, {"max_hiding_failure": 0})]
)
def test_a_flag_is_no_longer_read_off_the_release(rows, holders, options, seed):
    frame, died, _ = patients(rows, holders, seed)
    frame["died"] = died * 1
    release = ppdm.sanitize(frame, label="y", sensitive="died", seed=seed, **options)
    assert release.disclosure <= 0.5 and disclosed(release.table, died) <= 0.5
    assert release.linkage <= 0.2


@pytest.mark.parametrize("seed", SEEDS)
def test_missing_cells_that_tell_are_redrawn_and_other_columns_are_spared(seed):
    frame, ill = with_telling_missing(seed)
    assert disclosed(ppdm.sanitize(frame, label="y", strength=1, seed=seed).table, ill) == 1
    release = ppdm.sanitize(frame, label="y", sensitive="hiv", seed=seed)
    assert release.disclosure <= 0.5 and disclosed(release.table, ill) <= 0.5
    assert release.settings["redraw_missing"] == ["cd4"]
    assert set(release.settings["column_strengths"]) == {"hiv", "cd4"}
    assert 30 < release.table.cd4.notna().sum() < 100


@pytest.mark.parametrize("seed", SEEDS)
def test_columns_that_tell_only_together_get_the_noise(seed):
    frame, _, rng = patients(1500, 0, seed)
    left, right = rng.random((2, 1500)) < 0.5
    frame = frame.assign(left=left, right=right, secret=left ^ right)
    release = ppdm.sanitize(frame, label="y", sensitive="secret", max_disclosure=0.3, seed=seed)
    assert disclosed(release.table, frame.secret) <= 0.3
    assert set(release.settings["column_strengths"]) == {"left", "right", "secret"}


def test_a_given_strength_is_a_floor_except_in_an_experiment_and_the_printed_algorithm(caplog):
    frame, ill = with_telling_missing()
    how = {"label": "y", "sensitive": "hiv", "seed": 0}
    release = ppdm.sanitize(frame, strength=0.2, max_risk=1, **how)
    assert release.settings["strength"] == 0.2 and release.disclosure <= 0.5
    assert not caplog.messages
    release = ppdm.sanitize(frame, strength=0.2, **how)
    assert release.table.cd4.notna().equals(pd.Series(ill)) and release.disclosure == 1
    assert "over the limit of 0.5" in caplog.text
    with pytest.raises(PrivacyRefusal, match=r"over the limit of 0\.5"):
        ppdm.sanitize(frame, strength=0, max_risk=1, **how)


@pytest.mark.soak
def test_another_method_raises_its_main_setting_where_that_helps():
    frame, _, rng = patients(1000, 0)
    frame["pay"] = rng.lognormal(10, 1, 1000)
    plain = ppdm.sanitize(frame, "rank-swap", label="y", max_risk=0.9, seed=0)
    held = ppdm.sanitize(frame, "rank-swap", label="y", max_risk=0.9, sensitive="pay", seed=0)
    richest = frame.pay > frame.pay.quantile(0.9)
    assert disclosed(held.table, richest) <= 0.5 < disclosed(plain.table, richest)


@pytest.mark.parametrize(
    ("method", "settings", "words"),
    [("additive-noise", {}, "missing cells of 'cd4'"), ("mondrian", {"k": 2}, "leave k out")],
)
def test_where_a_method_cannot_meet_the_default_limit_it_is_refused(method, settings, words):
    frame, _ = with_telling_missing()
    how = {"label": "y", "sensitive": "hiv", "max_risk": 0.9, "seed": 0, **settings}
    with pytest.raises(PrivacyRefusal, match=words):
        ppdm.sanitize(frame, method, **how)
    assert ppdm.sanitize(frame, method, max_disclosure=1, **how).disclosure > 0.9


@pytest.mark.parametrize(("sensitive", "words"), [("hiv", "'y' alone"), ("y", "'y' is marked")])
def test_what_the_label_gives_away_is_refused_and_pointed_to_a_private_study(sensitive, words):
    frame, ill, rng = patients(1000, 200)
    frame = frame.assign(hiv=ill, y=ill ^ (rng.random(1000) < 0.05))
    with pytest.raises(PrivacyRefusal, match=rf'{words}.*classifiers = \["scorecard"\]'):
        ppdm.sanitize(frame, label="y", sensitive=sensitive, seed=0)


def test_a_limit_with_nothing_to_act_on_says_so(caplog):
    frame, _, _ = patients(400, 0)
    with pytest.raises(InputError, match="max_disclosure needs columns"):
        ppdm.sanitize(frame, max_disclosure=0.3)
    ward = pd.DataFrame({"age": frame.age, "ward": "general"})
    ppdm.sanitize(ward, sensitive="ward", max_hiding_failure=0, max_disclosure=0.3)
    assert caplog.text.count("has nothing to act on") == 2


def test_assess_measures_a_sensitive_column_that_the_release_leaves_out():
    frame, _ = with_telling_missing()
    assert ppdm.assess(frame, frame.drop(columns="hiv"), sensitive="hiv").disclosure == 1
    assert ppdm.assess(frame, frame[["age", "bmi"]], sensitive="hiv").disclosure < 0.2


def test_a_joint_study_protects_a_sensitive_column_that_it_does_not_choose(tmp_path):
    frame, ill = with_telling_missing()
    rng = np.random.default_rng(1)
    # The test's result predicts the label, and who has had it is all that "hiv" adds.
    ill = ill | (rng.random(len(ill)) < 0.2)
    frame["cd4"] = np.where(ill, rng.normal(500, 130, len(ill)).round(), np.nan)
    sick = (frame.cd4 < 500) | (rng.random(len(ill)) < 0.12)
    frame = frame.assign(id=range(len(ill)), hiv=ill, y=sick & ~(frame.cd4 >= 500))
    how = {"id": "id", "label": "y", "classifiers": "cart", "baseline": False, "seed": 0}
    study = ppdm.simulate(
        {"clinic": frame}, sensitive="hiv", predictors=["clinic.cd4"], out=tmp_path, **how
    )
    released = pd.read_parquet(tmp_path / "parties" / "clinic" / "released.parquet")
    assert "cd4" in released and "hiv" not in released
    assert study.to_dict()["parties"]["clinic"]["risk"]["disclosure"] <= 0.5
    assert disclosed(released.drop(columns="id"), ill[released.id.astype(int)]) <= 0.5


def test_a_simulation_shows_what_another_partys_column_gives_away(tmp_path):
    frame, ill, _ = patients(1500, 500)
    frame = frame.assign(id=range(1500), hiv=ill, cd4=frame.bmi.where(ill))
    parties = {"clinic": frame[["id", "hiv", "y"]], "lab": frame[["id", "cd4"]]}
    how = {"id": "id", "label": "y", "classifiers": "cart", "baseline": False, "seed": 0}
    report = ppdm.simulate(
        parties, sensitive="hiv", max_joint_risk=1, out=tmp_path, **how
    ).to_dict()
    assert report["parties"]["clinic"]["risk"]["disclosure"] <= 0.5
    assert report["joint_risk"]["disclosure"] == 1
    page = (tmp_path / "report.html").read_text()
    assert "The merged table discloses a sensitive column beyond its limit" in page
