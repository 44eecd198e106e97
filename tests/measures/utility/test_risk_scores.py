import numpy as np
import pytest
import statsmodels.api as sm
from scipy.special import expit
from sklearn.metrics import brier_score_loss, roc_auc_score

from ppdm.measures.utility.risk_scores import exact_table, risk_scores


def test_an_exact_table_gives_the_usual_scores():
    random = np.random.default_rng(0)
    log_odds = random.normal(-1, 1.5, 2000).round(1)
    truth, risks = random.random(2000) < expit(0.7 * log_odds), expit(log_odds)
    scores = risk_scores(*exact_table(truth, risks))
    fit = sm.Logit(truth, sm.add_constant(log_odds)).fit(disp=0)
    assert scores.auc == pytest.approx(roc_auc_score(truth, risks))
    assert scores.brier == pytest.approx(brier_score_loss(truth, risks))
    assert scores.calibration_slope == pytest.approx(fit.params[1], abs=1e-4)
    assert scores.calibration_slope_ci == pytest.approx(fit.conf_int()[1], abs=1e-3)
    assert sum(point.people for point in scores.calibration) == 2000


@pytest.mark.parametrize("variance", [0, 100])
def test_intervals_cover_the_truth_through_noise(variance):
    random, log_odds = np.random.default_rng(0), np.linspace(-4, 2, 12)
    sizes, risks = np.exp(-((log_odds + 1) ** 2) / 3), expit(log_odds)
    expected = 1000 * (sizes / sizes.sum())[:, None] * np.column_stack([1 - risks, risks])
    true, found = risk_scores(expected, risks).auc, []
    for _ in range(200):
        cells = random.poisson(expected).astype(float)
        noisy = cells + random.normal(0, variance**0.5, cells.shape)
        found.append(risk_scores(noisy, risks, variance, cells.sum(axis=0)))
    assert np.mean([s.auc for s in found]) == pytest.approx(true, abs=0.01)
    assert 0.9 <= np.mean([s.auc_ci[0] < true < s.auc_ci[1] for s in found]) <= 0.99
    assert (
        np.mean([s.calibration_slope_ci[0] < 1 < s.calibration_slope_ci[1] for s in found]) >= 0.9
    )


def test_one_class_or_one_risk_has_nothing_to_measure():
    assert risk_scores(*exact_table(np.zeros(5, bool), np.linspace(0, 1, 5))).auc is None
    flat = risk_scores(*exact_table(np.arange(6) < 2, np.full(6, 0.3)))
    assert (flat.auc, flat.calibration_slope) == (0.5, None)
