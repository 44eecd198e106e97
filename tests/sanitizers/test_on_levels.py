"""What the default release promises for real columns: skewed, rare, dated and miscoded ones."""

import re

import numpy as np
import pandas as pd
import pytest

import ppdm
from ppdm.common.data.disguise import Disguise
from ppdm.common.data.packing import packed
from ppdm.common.model.options import Protection
from ppdm.common.protocol.release_file import ReleaseFile, write_release
from ppdm.measures.levels import levelled, transition_matrix
from ppdm.sanitizers.protection import protect, sanitize_once
from ppdm.sanitizers.registry import sanitizer_for
from tests.sanitizers.frames import dataset_of, people, plain


def released(frame, at_least=None, max_risk=0.2, method="controlled-noise", **settings):
    protection = Protection(method=method, settings=settings, max_risk=max_risk)
    return protect(dataset_of(frame), protection, np.random.default_rng(99), at_least=at_least)


def simulated(frame, column, **options):
    """The report of a study in which one party holds this column, and another the rest."""
    frame = frame.assign(id=range(len(frame)))
    parties = {"a": frame.drop(columns=column), "b": frame[["id", column, "y"]]}
    options |= {"id": "id", "label": "y", "seed": 0, "classifiers": ["cart"]}
    return ppdm.simulate(parties, **options).to_dict()


def costs(rows=1500):
    rng = np.random.default_rng(3)
    cost = np.where(rng.random(rows) < 0.5, 0, rng.lognormal(6, 1.6, rows).round(2))
    return pd.DataFrame(
        {
            "age": rng.integers(18, 90, rows),
            "bmi": rng.normal(27, 4, rows).round(1),
            "cost": cost,
            "y": np.where((cost > 300) ^ (rng.random(rows) < 0.03), "yes", "no"),
        }
    )


def test_the_undisguised_release_holds_only_possible_values_and_keeps_the_distribution():
    frame = costs().assign(seen=pd.date_range("2020-01-01", periods=1500))
    release = released(frame)
    table = plain(release.disguise.invert(release.table))
    assert table.age.isin(frame.age).all() and table.seen.isin(frame.seen).all()
    assert table.cost.min() == 0 and table.cost.max() < frame.cost.nlargest(5).min()
    assert table.cost.equals(table.cost.round(2))
    assert (table.cost == 0).mean() == pytest.approx((frame.cost == 0).mean(), abs=0.04)


@pytest.mark.parametrize("code", [None, -666_666_666, -3.4e38])
def test_a_threshold_in_real_units_sorts_true_values_as_the_disguised_one_does(code):
    frame = costs()
    if code:
        frame.loc[:99, "cost"] = code
    disguise = released(frame, strength=1).disguise
    units = Disguise.model_validate_json(disguise.model_dump_json()).numbers["cost"]
    true = frame.cost.to_numpy()
    disguised = units.apply(true)
    steps = np.unique(disguised)
    assert len(steps) == len(units.levels.values) > 10
    for threshold in (*steps[:-1], *(steps[:-1] + np.diff(steps) / 2)):
        cut = units.real_threshold(threshold)
        assert ((true <= cut) == (disguised <= threshold)).all() and cut == round(cut, 2)


def test_a_study_of_skewed_costs_cuts_near_the_truth_and_at_possible_values(tmp_path):
    report = simulated(costs(), "cost", share_units=True, out=tmp_path)
    rules = (tmp_path / "rules.txt").read_text()
    cuts = [float(cut) for cut in re.findall(r"cost (?:<=|>) (-?[\d.]+)", rules)]
    assert min(cuts) >= 0 and any(240 < cut < 360 for cut in cuts)
    assert report["models"]["cart"]["on_original"]["accuracy"] > 0.93


@pytest.mark.filterwarnings("ignore:.*far from all others")
@pytest.mark.parametrize("coded", [3, 40])
def test_a_code_for_not_known_does_not_drown_its_column(coded):
    rng = np.random.default_rng(4)
    income = rng.normal(52_000, 15_000, 600).round()
    frame = pd.DataFrame({"age": rng.integers(18, 90, 600), "income": income})
    frame["y"] = np.where(income > 55_000, "hi", "lo")
    frame.loc[: coded - 1, "income"] = -666_666_666
    report = simulated(frame, "income")
    accuracy = report["models"]["cart"]["on_original"]["accuracy"]
    assert accuracy > report["baseline"]["cart"]["accuracy"] - 0.05


def test_bayes_rule_links_at_most_half_of_a_skewed_columns_top_hundredth():
    frame = costs().assign(visits=lambda f: np.ceil(f.cost / 500), weight=lambda f: f.age**2 % 83)
    dataset, release = dataset_of(frame), released(frame)
    assert "cost" in release.metrics.settings["column_strengths"]
    sanitizer = sanitizer_for("controlled-noise", release.metrics.settings)
    top, linked = frame.cost.nlargest(15).index, []
    for seed in range(20):
        table = sanitize_once(dataset, sanitizer, np.random.default_rng(seed))[0].table
        chances = (frame.y.to_numpy()[:, None] == frame.y[top].to_numpy()).astype(float)
        for name, column in dataset.features.numbers.items():
            cut = levelled(column)
            matrix = transition_matrix(cut.counts, release.level_noise[name])
            chances *= matrix[cut.codes][:, cut.levels.holding(table[name].values[top])]
        linked.append(chances.argmax(axis=0) == top)
    assert 0.1 < np.mean(linked) <= 0.5


def test_a_joint_studys_floor_leaves_a_skewed_column_its_further_noise():
    frame = costs().assign(visits=lambda f: np.ceil(f.cost / 500), weight=lambda f: f.age**2 % 83)
    assert "cost" in released(frame, {"strength": 0.1}).metrics.settings["column_strengths"]


def test_the_release_file_is_enough_to_rebuild_each_transition_matrix(tmp_path):
    frame = people(5000, missing=0.05)
    release = released(frame, max_risk=None, strength=0.5, column_strengths={"pay": 2, "age": 0.1})
    dataset = dataset_of(frame)
    with (tmp_path / "release").open("wb") as file:
        items = dict.fromkeys(dataset.labelled(), 4)
        write_release(file, dataset, release, share_units=False, item_widths=items, items=items)
    arrived = ReleaseFile(tmp_path / "release", trusted=False)
    noise = arrived.manifest.level_noise
    assert [noise[name].strength for name in ("age", "pay", "town")] == [0.5, 2, 0.5]
    assert noise["town"].kind == "category" and not arrived.manifest.noise
    pay = arrived.features()["pay"]
    rebuilt = transition_matrix(np.append(packed(pay).counts, pay.missing.sum()), noise["pay"])
    true = transition_matrix(levelled(dataset.features["pay"]).counts, noise["pay"])
    assert rebuilt == pytest.approx(true, abs=0.02)


def test_more_noise_on_one_column_leaves_the_others_as_they_were():
    first, second = (
        released(people(), max_risk=None, strength=0.5, column_strengths=own)
        for own in (None, {"age": 30})
    )
    before, after = (plain(each.disguise.invert(each.table)) for each in (first, second))
    assert before.drop(columns="age").equals(after.drop(columns="age"))
    assert abs(after.age.corr(people().age)) < 0.15 < 0.8 < before.age.corr(people().age)


def test_a_planned_strength_is_kept_unless_the_partys_own_limits_need_more():
    needed = released(people()).metrics.settings["strength"]
    kept = released(people(), {"strength": 2.345}, strength=0.2, sensitive_strength=7).metrics
    assert (kept.settings["strength"], kept.settings["sensitive_strength"]) == (2.345, 7)
    assert released(people(), {"strength": 2}, strength=3).metrics.settings["strength"] == 3
    raised = released(people(), {"strength": 0.2}).metrics
    assert raised.settings["strength"] == pytest.approx(needed, rel=0.05)
    assert released(people()[["y"]], {"strength": 2}).metrics.risk.linkage is None


def test_a_wide_table_is_not_refused():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(50, 120))).add_prefix("x")
    risk = released(frame.assign(y=["a", "b"] * 25)).metrics.risk
    assert risk.linkage_basis == "bound" and 0.15 < risk.highest <= 0.2


@pytest.mark.parametrize(
    ("method", "settings"),
    [("mondrian", {"k": 7}), ("microaggregation", {"k": 7}), ("controlled-noise", {"strength": 0})],
)
def test_a_method_that_draws_nothing_counts_its_distinct_rows(method, settings):
    frame = people(missing=0.05)[["visits", "town", "y"]]
    release = released(frame, max_risk=None, method=method, **settings)
    distinct = plain(release.table).assign(y=frame.y).drop_duplicates()
    assert release.metrics.risk.linkage_basis == "exact"
    assert release.metrics.risk.linkage == len(distinct) / len(frame)


def test_uniform_noise_is_on_the_raw_scale():
    assert sanitizer_for("controlled-noise", {"distribution": "uniform"}).scale == "raw"
    with pytest.raises(ppdm.InputError, match="scale=raw"):
        sanitizer_for("controlled-noise", {"distribution": "uniform", "scale": "levels"})
