import numpy as np
import pandas as pd
import pytest

from ppdm.mining.from_counts.tabulation.margins import whole_cells
from tests.support.cohorts import BANDS, EXACT, counted, simulated

TABLES = [["a.age", "b.plan"], ["b.plan", "a.smoker"], ["a.dead", "b.plan"]]


def test_without_noise_a_table_is_the_pooled_one():
    frame = simulated(800)
    frame.loc[:11, "plan"], frame.loc[12:14, "plan"] = None, "rare"
    (table,) = counted(frame, epsilon=EXACT, tables=TABLES[:1], bands=BANDS).result["tables"]
    assert table.levels == (
        ("< 50", "50 to < 60", "60 to < 70", ">= 70"),
        ("basic", "plus", "full", "(missing)"),
    )
    pooled = pd.crosstab(np.digitize(frame["age"], BANDS["a.age"]), frame["plan"].fillna("none"))
    pooled = pooled[[*BANDS["b.plan"], "none"]].to_numpy().tolist()
    assert table.counts == tuple(tuple(n if n >= 10 else None for n in row) for row in pooled)


def test_a_columns_total_is_the_same_everywhere():
    keys = {"describe": ["b.plan"], "survival_curves": ["b.plan"], "time": "days"}
    result = counted(simulated(4_000), tables=TABLES, **keys).result
    first, second, third = (np.array(table.counts) for table in result["tables"])
    totals = first.sum(axis=0).tolist()
    assert sum(totals) == 4_000 and len(totals) == 3
    assert second.sum(axis=1).tolist() == third.sum(axis=0).tolist() == totals
    assert np.sum(result["description"][0].counts, axis=1).tolist() == totals
    assert [curve.people for curve in result["survival_curves"]] == totals


def test_printing_does_not_inflate_a_sparse_table():
    true = np.diag([400, 300, 200, 100, 50, 0])
    noisy = true + np.random.default_rng(0).normal(0, 8, true.shape)
    whole = whole_cells(noisy, true.sum(axis=1), true.sum(axis=0))
    assert (whole >= 0).all() and np.abs(whole - true).max() < 25
    assert (whole.sum(axis=0) == true.sum(axis=0)).all()
    assert (whole.sum(axis=1) == true.sum(axis=1)).all()


def test_table_one_is_the_pooled_one():
    frame = simulated(2_000)
    frame["bmi"] = np.random.default_rng(1).lognormal(3.2, 0.2, 2_000).round(1) + frame["dead"]
    frame["seen"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(frame["age"] * 3, "D")
    names = ["a.age", "b.doses", "b.bmi", "a.smoker", "b.seen"]
    *numbers, smoker, seen = counted(frame, epsilon=EXACT, describe=names).result["description"]
    groups = [frame[frame["dead"] == 0], frame[frame["dead"] == 1], frame]

    def difference(first, second):
        return abs(first.mean() - second.mean()) / np.sqrt((first.var() + second.var()) / 2)

    for each in numbers:
        columns = [group[each.column] for group in groups]
        expected = [own.quantile([0.25, 0.5, 0.75], interpolation="lower") for own in columns]
        assert np.array(each.quartiles) == pytest.approx(np.array(expected), abs=0.11)
        assert each.standardised_difference == pytest.approx(difference(*columns[:2]), abs=0.01)
    smokes = [group["smoker"] == "yes" for group in groups]
    assert smoker.counts[1] == (smokes[0].sum(), smokes[1].sum())
    assert smoker.standardised_difference == pytest.approx(difference(*smokes[:2]), abs=0.002)
    assert seen.quartiles[2][1] == str(frame["seen"].median().date())


def test_a_median_does_not_contradict_the_bands_below_it():
    frame, misses = simulated(1_000), []
    median = frame.loc[frame["dead"] == 1, "age"].median()
    for seed in range(20):
        study = counted(frame, seed=seed, describe=["b.age"], bands={"b.age": [median]})
        (age,) = study.result["description"]
        below, above = (row[1] for row in age.counts[:2])
        misses.append((age.quartiles[1][1] - median) * np.sign(below - above))
    assert max(misses) <= 0


def test_a_column_of_0_and_1_has_counts_and_no_median():
    frame = simulated(1_000)
    frame["smoker"] = (frame["smoker"] == "yes").astype(int)
    [smoker] = counted(frame, epsilon=50, describe=["a.smoker"]).result["description"]
    assert len(smoker.counts) == 2 and not smoker.quartiles and smoker.standardised_difference
