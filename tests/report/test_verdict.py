import numpy as np
import pytest

from ppdm.common.model.metrics import AuditMetrics, CombinedScores, ModelMetrics, RiskScores
from ppdm.measures.utility.performance import evaluate
from ppdm.report.judging import judged
from ppdm.report.opening import opening_answers
from ppdm.report.verdict import verdict_of
from ppdm.report.worth import gain_of
from tests.report.samples import model, report, results, scores, words

RARE = ((950, 0), (50, 0))


def ranked(auc, reach=0.03, **more):
    return RiskScores(auc=auc, auc_ci=(auc - reach, min(auc + reach, 1)), **more)


def models(**aucs):
    return {name: ModelMetrics(on_original=ranked(*pair)) for name, pair in aucs.items()}


@pytest.mark.parametrize(
    ("aucs", "tone", "expected"),
    [
        ({"cart": (0.85, 0.03)}, "good", "It predicts readmitted = yes: AUC 0.85."),
        ({"cart": (0.62, 0.03)}, "caution", "but weakly"),
        ({"cart": (0.8, 0.15)}, "caution", "how well is uncertain"),
        ({"cart": (0.51, 0.03)}, "bad", "No model tells much about readmitted = yes"),
        ({"cart": (0.55, 0.2)}, "caution", "too uncertain to tell"),
        ({"cart": (0.5, 0), "scorecard": (0.48, 0.2)}, "caution", "too uncertain to tell"),
        ({"cart": (0.8, 0.03), "scorecard": (0.85, 0.03)}, "good", "best model is scorecard."),
        ({"cart": (0.75, 0.03), "scorecard": (0.8, 0.4)}, "good", "best model is cart."),
    ],
)
def test_the_best_model_is_judged_by_its_auc_and_interval(aucs, tone, expected):
    verdict = verdict_of(results(models=models(**aucs)))
    assert verdict.tone == tone
    assert expected in words(verdict)


def test_a_score_on_noisy_rows_never_outranks_one_on_true_values():
    both = {"logistic": model(on_original=None), **models(cart=(0.7, 0.03))}
    assert "best model is cart" in words(verdict_of(results(models=both)))


def test_without_an_audit_nothing_is_compared_with_the_holders_true_columns():
    found = results(
        models={"cart": model(on_original=None)},
        alone={"boosted": ranked(0.6)},
        audit=AuditMetrics(reason="insurer declined the audit"),
    )
    verdict = verdict_of(found, "hospital")
    assert (verdict.question, verdict.tone) == ("What was learned", "caution")
    assert "sanitized" in verdict.headline and "insurer declined" in words(verdict)


@pytest.mark.parametrize(
    ("cart", "boosted", "gain", "tone", "headline"),
    [
        (0.9, 0.7, None, "good", "Yes: AUC 0.90 together, 0.70 alone."),
        (0.9, 0.88, None, "caution", "Not clearly: AUC 0.90 together, 0.88 alone."),
        (0.8, 0.9, None, "bad", "No: AUC 0.80 together, 0.90 alone."),
        (0.7, 0.8, (0.01, 0.03), "good", "Yes: AUC 0.82 together, 0.80 alone."),
        (0.83, 0.8, (0.01, 0.03), "good", "Yes: AUC 0.82 together, 0.80 alone."),
        (0.7, 0.8, (0, 0), "caution", "Hardly: AUC 0.80 together, 0.80 alone."),
        (0.7, 0.8, (-0.02, 0.06), "caution", "Not clearly: AUC 0.82 together, 0.80 alone."),
    ],
)
def test_a_label_holder_is_told_its_gain_over_boosting(cart, boosted, gain, tone, headline):
    combined = gain and CombinedScores(
        **ranked(boosted + sum(gain) / 2).model_dump(include={"auc", "auc_ci"}), gain_ci=gain
    )
    alone = {"boosted": ranked(boosted), "cart": ranked(0.55)}
    found = results(models=models(cart=(cart,)), alone=alone, combined=combined)
    verdict = verdict_of(found, "hospital")
    assert (verdict.tone, verdict.headline) == (tone, headline)


@pytest.mark.parametrize("key", ["cohort", "sites"])
def test_scores_on_different_people_are_not_compared(key):
    alone, settings = {"boosted": ranked(0.6)}, {key: {"insurer": ["a"]}}
    found = results(models=models(scorecard=(0.9,)), alone=alone, settings=settings)
    assert verdict_of(found, "hospital").question == "What was learned"


def test_a_study_of_one_party_is_not_judged_by_the_holders_private_model():
    found = results(
        models=models(scorecard=(0.8,)),
        combined=CombinedScores(auc=0.9, auc_ci=(0.87, 0.93)),
        settings={"parties": ["hospital"]},
    )
    assert verdict_of(found, "hospital").headline.endswith("AUC 0.80.")


def test_a_rare_outcome_gets_one_verdict_and_no_accuracy():
    idle = scores(RARE).replace(**dict(ranked(0.8)))
    found = results(models={"cart": model(on_original=idle)}, alone={"boosted": ranked(0.6)})
    *on_models, _ = opening_answers(found, "hospital")
    assert [answer.tone for answer in on_models] == ["good", "neutral"]
    assert "accura" not in str(on_models) and "95% of" not in str(on_models)


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"artifactual_patterns": 0.4}, "40% of its rules"),
        ({"on_original": ranked(0.8, calibration_slope_ci=(0.3, 0.6))}, "too extreme"),
        ({"on_original": ranked(0.8, calibration_slope_ci=(1.3, 1.9))}, "close to the average"),
        ({"on_original": None, "on_released": None, "reason": "Too few rows"}, "Too few rows."),
    ],
)
def test_the_verdict_names_a_weak_point(changes, expected):
    assert expected in words(verdict_of(results(models={"cart": model(**changes)})))


def test_a_missed_class_of_many_is_named():
    cart = model(((90, 10, 0), (10, 90, 0), (20, 10, 5)), "abc")
    found = results({}, classes=tuple("abc"), models={"cart": cart})
    assert "misses most people of 'c'" in words(verdict_of(found))


def test_a_stored_study_that_borrowed_models_claims_no_score():
    found = results(settings={"model_from": "last year"}, models={"cart": ModelMetrics(leaves=3)})
    assert "The models of the study 'last year'" in words(verdict_of(found))


@pytest.mark.parametrize("shares", [(0.9, 0.1), (0.5, 0.3, 0.2)])
def test_the_interval_of_a_stored_score_covers_the_truth(shares):
    rng, classes = np.random.default_rng(0), "abc"[: len(shares)]

    def scored(rows):
        truth = rng.choice(len(shares), rows, p=shares).astype(np.int32)
        odds = np.exp(np.eye(len(shares))[truth] + rng.normal(size=(rows, len(shares))))
        return judged("", evaluate(classes, truth, odds / odds.sum(axis=1, keepdims=True)))

    true_auc, intervals = scored(50_000).auc, [scored(300).interval for _ in range(100)]
    assert sum(low <= true_auc <= high for low, high in intervals) >= 90
    assert np.ptp(intervals, axis=1).mean() < 0.22


def test_equally_good_models_seldom_differ_beyond_chance():
    rng, beyond = np.random.default_rng(0), 0
    for _ in range(200):
        hits = rng.binomial([[300, 40]] * 2, 0.75)
        one, other = (((no, 300 - no), (40 - yes, yes)) for no, yes in hits)
        gain = gain_of(report(models={"cart": model(one)}, alone={"cart": scores(other)}))
        beyond += not gain.low <= 0 <= gain.high
    assert beyond <= 14
