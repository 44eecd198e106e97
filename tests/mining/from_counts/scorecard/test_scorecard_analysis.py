import dataclasses
import json
import math

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from ppdm.common.model.asking import Counts
from ppdm.common.model.metrics import ModelMetrics
from ppdm.common.model.queries import Banding, Count
from ppdm.common.model.scorecard import codes_in
from ppdm.measures.utility.risk_scores import exact_table, risk_scores
from ppdm.mining.from_counts.scorecard import analyse
from ppdm.secure.accounting import FURTHER_DELTA, rho_of
from tests.support.scorecards import people, pooled, studied

NEW = people(20_000, seed=1)


def true_auc(model, new=NEW, outcome="yes"):
    risks = model.probabilities(pooled(new))[:, model.classes.index(outcome)]
    return roc_auc_score(new["hospital"]["dead"] == outcome, risks)


def keeps_its_promises(counter, result):
    assert counter.rho <= rho_of(counter.facts.config.epsilon)
    assert counter.delta <= FURTHER_DELTA / 4
    assert sum(any(isinstance(q, Count) for q, _ in pairs) for pairs in counter.rounds) <= 5
    json.dumps(result, allow_nan=False)
    return ModelMetrics.model_validate(result["models"]["scorecard"])


def test_the_reported_scores_hold_on_new_people():
    counter, result, model = studied(people())
    scores = keeps_its_promises(counter, result).on_original
    assert true_auc(model) > 0.8
    assert scores.auc_ci[0] < true_auc(model) < scores.auc_ci[1]
    assert scores.calibration_slope_ci[0] < 1 < scores.calibration_slope_ci[1]
    risks, is_dead = model.probabilities(pooled(NEW))[:, 1], NEW["hospital"]["dead"] == "yes"
    assert scores.brier == pytest.approx(np.mean((risks - is_dead) ** 2), abs=0.03)
    assert scores.accuracy_ci[0] < np.mean((risks > 0.5) == is_dead) < scores.accuracy_ci[1]


def test_a_party_whose_columns_tell_nothing_has_no_part():
    assert set(studied(people(20_000))[2].parties) == {"hospital", "insurer"}


@pytest.mark.parametrize("classes", [None, ["a", "b", "c"]])
def test_nothing_but_the_noisy_answers_depends_on_one_person(classes):
    parties = people(1500, classes=classes)
    counter, *_ = studied(parties, counter={"share_units": False})
    for row in (np.argmax(counter.is_test), np.argmin(counter.is_test)):
        other = {party: frame.copy() for party, frame in parties.items()}
        labels = other["hospital"]["dead"]
        other["hospital"].loc[row] = [1e9, labels[labels != labels[row]].iloc[0]]
        other["insurer"].loc[row] = [np.nan, "only one has this", -1e12]
        assert counter.replay(lambda facts: analyse(facts, rho_of(4)), other)


def test_hidden_units_are_filled_in_by_their_source():
    counter, _, hidden = studied(people(), counter={"share_units": False})
    assert all(bands.is_hidden for bands in hidden.columns.values())
    known = {bands.source: counter.shown(bands) for bands in hidden.columns.values()}
    assert hidden.with_units(known) == studied(people())[2]


def test_predictors_event_and_bands_are_obeyed():
    listed = ["hospital.age", "shop.idle"]
    *_, model = studied(people(), predictors=listed, event="no", bands={"hospital.age": [40, 60]})
    assert sorted(model.columns) == listed
    assert model.columns["hospital.age"].cuts == (40, 60)
    assert model.cards[0].outcome == "no"
    assert true_auc(model) > 0.6


def test_columns_passed_over_by_lot_are_warned_of():
    parties = people(300)
    [warning] = studied(parties, epsilon=1)[1]["warnings"]
    assert "only 3 of the 5 columns" in warning
    assert "`predictors`" in warning
    assert not studied(parties)[1]["warnings"]
    assert not studied(parties, epsilon=1, predictors=list(pooled(parties))[2:])[1]["warnings"]


def test_no_risk_is_surer_than_the_counts_can_show():
    random = np.random.default_rng(0)
    is_dead = random.random(8000) < 0.4
    looks_dead = is_dead ^ (random.random(8000) < 0.005)
    signs = pd.DataFrame(looks_dead[:, None] ^ (random.random((8000, 8)) < 0.02)).add_prefix("s")
    parties = {"hospital": pd.DataFrame({"dead": is_dead}), "insurer": signs}
    risks = studied(parties)[2].probabilities(pooled(parties))[:, 1]
    assert 0.7 < risk_scores(*exact_table(is_dead, risks)).calibration_slope < 1.3


def test_follow_up_time_is_no_predictor():
    parties = people()
    parties["hospital"]["days"] = np.where(parties["hospital"]["dead"] == "yes", 10, 1000)
    *_, model = studied(parties, time="days", survival_curves=["insurer.plan"])
    assert "hospital.days" not in model.columns


def test_each_of_many_classes_has_its_points():
    classes = ["a", "b", "c", "d"]
    counter, result, model = studied(people(classes=classes))
    new = people(5000, seed=1, classes=classes)
    true = np.mean([true_auc(model, new, outcome) for outcome in classes])
    assert [card.outcome for card in model.cards] == classes
    assert true > 0.72
    # The report's AUC is that of each class's own points, before the risks are made to add up.
    points = model.points(codes_in(pooled(new)), 5000).T
    areas = [
        roc_auc_score(new["hospital"]["dead"] == c, p) for c, p in zip(classes, points, strict=True)
    ]
    low, high = keeps_its_promises(counter, result).on_original.auc_ci
    assert low < np.mean(areas) < high


def test_a_rare_outcome_is_calibrated():
    *_, model = studied(people(20_000, shift=-5.5))
    new = people(20_000, seed=1, shift=-5.5)
    observed = np.mean(new["hospital"]["dead"] == "yes")
    assert model.probabilities(pooled(new))[:, 1].mean() == pytest.approx(observed, rel=0.25)
    assert true_auc(model, new) > 0.78


def test_a_cohort_gets_its_own_risks():
    parties = people(8000)
    chosen = {"cohort": parties["insurer"]["plan"] == "basic", "cohort_parties": ["insurer"]}
    *_, model = studied(parties, counter=chosen)
    inside = (NEW["insurer"]["plan"] == "basic").to_numpy()
    observed = np.mean(NEW["hospital"]["dead"][inside] == "yes")
    assert model.probabilities(pooled(NEW))[inside, 1].mean() == pytest.approx(observed, abs=0.04)


@pytest.mark.parametrize(("rows", "epsilon"), [(6, 4), (60, 4), (300, 0.05), (300, 1e6)])
@pytest.mark.parametrize("seed", range(3))
def test_no_study_fails_for_what_its_noise_was(rows, epsilon, seed):
    parties = people(rows)
    parties["hospital"].loc[:1, "dead"] = ["yes", "no"]
    parties["shop"] = pd.DataFrame({"same": [1] * rows, "names": [f"n{n}" for n in range(rows)]})
    counter, result, model = studied(parties, epsilon=epsilon, counter={"seed": seed})
    metrics = keeps_its_promises(counter, result)
    assert metrics.on_original or metrics.reason
    assert np.allclose(model.probabilities(pooled(parties)).sum(axis=1), 1)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("epsilon", [1, 4, 1e4])
@pytest.mark.parametrize("sizes", [(1000, 1000), (1999, 1), (900, 700, 395, 4, 1)])
def test_columns_that_copy_the_label_fail_no_study(sizes, epsilon):
    label = np.repeat(list("abcde")[: len(sizes)], sizes)
    copies = pd.DataFrame({f"copy{n}": label for n in range(6)})
    parties = {"hospital": pd.DataFrame({"dead": label}), "insurer": copies, "shop": copies}
    counter, result, model = studied(parties, epsilon=epsilon)
    keeps_its_promises(counter, result)
    assert np.mean(model.probabilities(pooled(parties))[:, 0][label == "a"] > 0.5) == 1


def uploaded_mb(facts, counts):
    sent = (count for count in counts if len(facts.senders(count)) > 1)
    words = ((c.sample or facts.people) + 8 * math.prod(c.shape) / c.rho**0.5 for c in sent)
    return 4 * sum(words) / 1e6


def test_the_upload_is_bounded_for_millions_of_people():
    counter, *_ = studied(people(), epsilon=16)
    facts, counts = dataclasses.replace(counter.facts, people=40_000_000), []
    asking, answers = analyse(facts, rho_of(4)), None
    with pytest.raises(StopIteration):
        while queries := asking.send(answers):
            counts += [query for query in queries if not isinstance(query, Banding)]
            answers = [
                Counts(a.cells * (q.sample or facts.people) / 4000, a.variance)
                if isinstance(q, Count)
                else a
                for q, a in zip(queries, counter.answer(queries), strict=True)
            ]
    assert 10 < uploaded_mb(facts, counts) < 100


@pytest.mark.soak
def test_the_few_telling_columns_are_found_among_2000():
    parties = people(20_000)
    idle = np.random.default_rng(2).normal(size=(20_000, 2000))
    parties["shop"] = pd.DataFrame(idle).add_prefix("idle")
    counter, result, model = studied(parties)
    keeps_its_promises(counter, result)
    counts = [query for query, _ in counter.asked if isinstance(query, Count)]
    assert uploaded_mb(counter.facts, counts) < 100
    assert {"hospital.age", "insurer.income"} <= set(model.columns)
