import numpy as np
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import roc_auc_score

from ppdm.common.data.table import Categories, Numbers, Table
from ppdm.common.model.scorecard import OthersPoints, codes_in
from ppdm.mining.from_counts.scorecard.boosted import Boosted
from ppdm.mining.from_counts.scorecard.combined import Combined, combine
from tests.support.scorecards import people, pooled, studied


def combined_and_alone(parties, new):
    """For each: what the holder's report says, and the AUC on new people."""
    counter, result, card = studied(parties)
    own = pooled(parties).select(["hospital.age"])
    truth = counter.tables["hospital"]["dead"].codes_in(card.classes)
    tables = [OthersPoints.model_validate(each) for each in result["others_points"]]
    boosted = Boosted.fit(own.take(~counter.is_test), truth[~counter.is_test], card.outcomes)
    own, truth = own.take(counter.is_test), truth[counter.is_test]
    model = combine(boosted, card.outcomes, tables, own, truth, codes_in(own))
    model, table = Combined.model_validate_json(model.model_dump_json()), pooled(new)
    codes, is_dead = codes_in(table), new["hospital"]["dead"] == "yes"
    others = card.points(codes, table.rows) - card.points(codes, table.rows, "hospital")
    both = roc_auc_score(is_dead, model.probabilities(table, others)[:, 1])
    alone = roc_auc_score(is_dead, model.probabilities_alone(table)[:, 1])
    return (dict(model.scores), both), (dict(model.alone), alone)


def test_what_the_report_says_holds_on_new_people():
    (said, both), (said_alone, alone) = combined_and_alone(people(), people(10_000, seed=1))
    assert both > alone + 0.08
    assert said["auc_ci"][0] < both < said["auc_ci"][1]
    assert said_alone["auc_ci"][0] < alone < said_alone["auc_ci"][1]


def test_a_copy_of_the_holders_column_is_not_taken_for_a_gain():
    old, new = people(), people(10_000, seed=1)
    for parties in (old, new):
        parties["insurer"] = parties["hospital"][["age"]]
    (said, both), (said_alone, alone) = combined_and_alone(old, new)
    assert both > alone - 0.005
    assert said["auc"] < said_alone["auc"] + 0.01


def test_stored_trees_predict_as_scikit_learn_did(monkeypatch):
    fitted, fit = [], HistGradientBoostingClassifier.fit
    monkeypatch.setattr(
        HistGradientBoostingClassifier, "fit", lambda *a, **k: fitted.append(fit(*a, **k)) or a[0]
    )
    random = np.random.default_rng(0)
    cells = random.normal(size=(600, 2))
    cells[random.random(cells.shape) < 0.2] = np.nan
    truth = (np.isnan(cells[:, 0]) | (cells[:, 1] > random.normal(size=600))).astype(np.int32)
    own = Table({"a": Numbers(cells[:, 0]), "b": Numbers(cells[:, 1])})
    found = Boosted.fit(own, truth, [1]).log_odds(own)[:, 0]
    staged = (
        list(model.staged_decision_function(cells))[np.argmax(model.validation_score_) - 1]
        for model in fitted
    )
    assert found == pytest.approx(np.mean(list(staged), axis=0))


@pytest.mark.parametrize(
    "columns",
    [{}, {"gaps": Numbers(np.full(100, np.nan))}, {"id": Categories.of(map(str, range(100)))}],
)
def test_a_holder_with_nothing_to_learn_from_predicts_the_rate(columns):
    own, truth = Table(columns, 100), (np.arange(100) % 4 == 0).astype(np.int32)
    assert Boosted.fit(own, truth, [1]).log_odds(own) == pytest.approx(np.log(1 / 3), abs=0.03)
