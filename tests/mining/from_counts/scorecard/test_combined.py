import numpy as np
import pytest
from scipy.special import expit
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import roc_auc_score

from ppdm.common.data.table import Categories, Numbers, Table
from ppdm.common.model.scorecard import OthersPoints, codes_in
from ppdm.mining.from_counts.scorecard.boosted import Boosted
from ppdm.mining.from_counts.scorecard.combined import Combined, combine
from tests.support.scorecards import people, pooled, studied


def combined_and_alone(parties, new, **settings):
    """For each: what the holder's report says, and the AUC on new people."""
    counter, result, card = studied(parties, **settings)
    own = pooled({"hospital": parties["hospital"].drop(columns="dead")})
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
    assert said["gain_ci"][0] < both - alone < said["gain_ci"][1]
    assert said["brier"] < said_alone["brier"] - 0.02
    assert said["calibration_slope_ci"][0] < 1 < said["calibration_slope_ci"][1]
    assert len(said["calibration"]) > 3
    assert said_alone["auc_ci"][0] < alone < said_alone["auc_ci"][1]


@pytest.mark.soak
@pytest.mark.parametrize("epsilon", [4, 1])
def test_the_intervals_cover_the_scores_of_a_large_fresh_sample(epsilon):
    def drawn(rows, seed, overlap):
        parties = people(rows, seed)
        age = parties["hospital"]["age"]
        parties["shop"]["idle"] += overlap * (age - 50) / 10
        parties["hospital"]["income"] = np.log(
            parties["insurer"]["income"]
        ) * overlap + np.random.default_rng(seed + 1000).normal(size=rows)
        return parties

    found = []
    for overlap in (0, 3):
        new = drawn(20_000, 999, overlap)
        for seed, rows in enumerate([400, 1500, 6000] * 10):
            old, keyed = drawn(rows, seed, overlap), {"seed": seed}
            (said, both), (_, alone) = combined_and_alone(old, new, epsilon=epsilon, counter=keyed)
            (low, high), (least, most) = said["auc_ci"], said["gain_ci"]
            found.append((low <= both <= high, least <= both - alone <= most, said["auc"] - both))
    of_auc, of_gain, error = np.mean(found, axis=0)
    print(f"Covered: AUC {of_auc:.2f}, gain {of_gain:.2f}. Mean error {error:+.3f}")
    assert min(of_auc, of_gain) >= 0.9
    assert abs(error) < 0.015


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
    found = Boosted.fit(own, truth, [1], trees_only=True).log_odds(own)[:, 0]
    assert found == pytest.approx(np.mean([m.decision_function(cells) for m in fitted], axis=0))


def test_a_small_tables_own_model_beats_trees_alone():
    random = np.random.default_rng(0)
    cells, kinds = random.normal(size=(4, 5200)), random.choice(list("abc"), 5200)
    truth = (cells[0] - cells[1] + cells[2] + (kinds == "b") > random.logistic(size=5200)) * 1
    cells[2, ::10], cells[3, 0] = np.nan, 1e300
    own = Table(
        {"kind": Categories.of(kinds), **dict(zip("abcd", map(Numbers, cells), strict=True))}
    )
    blended, trees = (
        Boosted.fit(own.take(slice(200)), truth[:200], [1], trees_only=only).log_odds(own)[200:, 0]
        for only in (False, True)
    )
    assert roc_auc_score(truth[200:], blended) > roc_auc_score(truth[200:], trees) + 0.01
    assert expit(blended).mean() == pytest.approx(truth.mean(), abs=0.05)


@pytest.mark.parametrize(
    "columns",
    [{}, {"gaps": Numbers(np.full(100, np.nan))}, {"id": Categories.of(map(str, range(100)))}],
)
def test_a_holder_with_nothing_to_learn_from_predicts_the_rate(columns):
    own, truth = Table(columns, 100), (np.arange(100) % 4 == 0).astype(np.int32)
    assert Boosted.fit(own, truth, [1]).log_odds(own) == pytest.approx(np.log(1 / 3), abs=0.03)
