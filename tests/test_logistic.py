"""The logistic model is calibrated and tested on true values, and a file has its coefficients."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import ppdm

TRAINED = 4000


@pytest.mark.parametrize("class_weight", ["none", "balanced"])
def test_noisy_rows_give_calibrated_risks_that_the_report_and_the_file_match(
    tmp_path, class_weight
):
    rng, rows = np.random.default_rng(0), 2 * TRAINED
    frame = pd.DataFrame({"id": np.arange(rows), "age": rng.uniform(20, 80, rows).round()})
    frame["dose"], frame["plan"] = rng.uniform(0, 5, rows), rng.choice(["basic", "gold"], rows)
    log_odds = frame.age / 20 + frame.dose * 0.6 + (frame.plan == "gold") - 6
    truth = rng.random(rows) < expit(log_odds)
    frame["sick"] = np.where(frame.index < TRAINED, np.where(truth, "yes", "no"), None)
    tables = {"a": frame[["id", "age", "sick"]], "b": frame[["id", "dose", "plan"]]}
    terms = {"classifiers": ["logistic"], "class_weight": class_weight, "selection": "none"}
    study = ppdm.simulate(
        tables, id="id", label="sick", seed=1, baseline=False, out=tmp_path, strength=1, **terms
    )
    found = study.predictions.astype({"id": int}).set_index("id")["logistic P(yes)"].sort_index()
    new, truth = frame[TRAINED:], truth[TRAINED:]
    refitted = LogisticRegression(C=1e6).fit(logit(found).to_frame(), truth)
    assert refitted.coef_.item() == pytest.approx(1, abs=0.15)
    assert found.mean() == pytest.approx(truth.mean(), abs=0.025)

    model = study.to_dict()["models"]["logistic"]
    assert model["on_original"]["auc"] == pytest.approx(roc_auc_score(truth, found), abs=0.03)
    assert model["on_original"]["auc"] > model["on_released"]["auc"] + 0.03
    assert model["on_original"]["calibration_slope"] == pytest.approx(1, abs=0.2)

    file = pd.read_csv(tmp_path / "logistic.csv", keep_default_na=False).set_index(
        ["column", "level"]
    )
    by_hand = file.coefficient["(intercept)", ""] + new.plan.map(file.coefficient["plan"])
    for name in ("age", "dose"):
        term = file.loc[name, "per unit"]
        by_hand += term.coefficient * (new[name] - float(term.centre))
    assert np.abs(by_hand - logit(found)).mean() < 0.12
