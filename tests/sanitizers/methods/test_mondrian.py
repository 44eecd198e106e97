import numpy as np
import pandas as pd
import pytest
from scipy.stats import wasserstein_distance

from ppdm.common.basics.errors import InputError, PrivacyRefusal
from ppdm.common.model.options import Protection
from ppdm.sanitizers.methods.groups.guarantee import Guarantee
from ppdm.sanitizers.protection import protect
from ppdm.sanitizers.registry import sanitizer_for
from tests.sanitizers.frames import (
    classes_of,
    counted_entropy_l,
    counted_k,
    counted_l,
    counted_t,
    dataset_of,
    people,
    perturbed,
    plain,
)

FEATURES = list(people().columns[:-1])


@pytest.mark.parametrize("hierarchies", [False, True])
def test_adult_meets_k_l_and_t_when_counted_from_the_output(shared, hierarchies):
    dataset = dataset_of(pd.read_csv(shared / "data/adult.csv.gz"), "income")
    settings = {"k": "5", "l": "2", "t": "0.2"}
    if hierarchies:
        settings["hierarchies"] = str(shared / "data/hierarchies/adult")
    protection = Protection(method="mondrian", settings=settings, max_risk=None)
    release = protect(dataset, protection, np.random.default_rng(0))
    table, columns = plain(dataset.labelled(release.table)), list(release.table)
    assert counted_k(table, columns) >= 5
    assert counted_l(table, columns, "income") >= 2
    assert counted_t(table, columns, "income") <= 0.2
    assert classes_of(table, columns).nunique() > 1000
    assert "hierarchies" not in release.metrics.settings


@pytest.mark.parametrize("seed", range(8))
def test_guarantees_hold_on_random_tables(seed):
    frame, k = people(300, seed, missing=seed / 20), 2 + seed
    table, _ = perturbed(frame, "mondrian", k=k, l=2, diversity="entropy", t=0.3)
    assert counted_k(table, FEATURES) >= k
    assert counted_entropy_l(table, FEATURES, "y") >= 2 - 1e-9
    assert counted_t(table, FEATURES, "y") <= 0.3


def test_groups_hold_their_mean_and_most_common_category():
    frame = people()
    table, groups = perturbed(frame, "mondrian", k=7)
    assert 7 <= np.bincount(groups).min() <= np.bincount(groups).max() < 14
    assert table["pay"].to_numpy() == pytest.approx(frame["pay"].groupby(groups).transform("mean"))
    counts = pd.crosstab(groups, frame["town"])
    chosen = counts.to_numpy()[groups, counts.columns.get_indexer(table["town"])]
    assert (chosen == counts.max(axis=1).to_numpy()[groups]).all()


def test_a_gap_is_a_value_of_its_own():
    table, _ = perturbed(pd.DataFrame({"age": [30, 30, 30, None]}), "mondrian", k=2)
    assert table["age"].tolist() == [30] * 4
    table, _ = perturbed(pd.DataFrame({"age": [30, 32, None, None]}), "mondrian", k=2)
    assert table["age"].fillna(0).tolist() == [31, 31, 0, 0]


def test_a_mean_is_never_the_only_known_value_of_its_group():
    table, _ = perturbed(pd.DataFrame({"age": [37.5, None, None]}), "mondrian", k=3)
    assert table["age"].isna().all()


def test_the_order_of_rows_does_not_matter():
    frame = people(missing=0.1).round()
    table, _ = perturbed(frame, "mondrian", k=5, l=2)
    backwards, _ = perturbed(frame[::-1], "mondrian", k=5, l=2)
    pd.testing.assert_frame_equal(backwards[::-1].reset_index(drop=True), table)


def test_a_wild_outlier_does_not_blur_the_other_rows():
    frame = pd.DataFrame({"x": [*range(100), -1e15]})
    assert np.bincount(perturbed(frame, "mondrian", k=5)[1]).max() < 10


def test_a_sensitive_number_is_close_by_the_ordered_distance():
    frame = people(500)
    table, _ = perturbed(frame, "mondrian", sensitive=["pay"], k=4, t=0.15)
    ranks = (table["pay"].rank(method="dense") - 1) / (len(table) - 1)
    classes = ranks.groupby(classes_of(table, set(FEATURES) - {"pay"}))
    assert classes.ngroups > 5
    assert max(wasserstein_distance(part, ranks) for _, part in classes) <= 0.15


def test_every_sensitive_column_is_diverse_and_missing_do_not_count():
    table, _ = perturbed(people(missing=0.3), "mondrian", sensitive=["town", "job"], k=2, l=2)
    for name in ("town", "job"):
        assert counted_l(table, ["age", "pay", "weight", "visits"], name) >= 2


def test_other_columns_keep_their_values_but_not_their_rows():
    frame = people()
    table, groups = perturbed(frame, "mondrian", k=20, quasi_identifiers="AGE, town")
    assert counted_k(table, ["age", "town"]) >= 20
    assert (table["pay"] == frame["pay"]).mean() < 0.25
    others = ["group", "y", "pay", "weight", "job", "visits"]
    before, after = (f.assign(group=groups)[others].sort_values(others) for f in (frame, table))
    assert (before.to_numpy() == after.to_numpy()).all()


def test_a_name_with_a_comma_can_be_quoted():
    method = sanitizer_for("mondrian", {"quasi_identifiers": 'a, "b, c"'})
    assert method.quasi_identifiers == ("a", "b, c")


def test_spread_holds_each_groups_variance_and_shares():
    frame = people(missing=0.1)
    method = sanitizer_for("mondrian", {"k": 6, "spread": "true"})
    result = method.perturb(dataset_of(frame), np.random.default_rng(0))
    table, groups = plain(result.table), result.groups
    variance = frame["age"].groupby(groups).transform("var", ddof=0)
    assert result.spread.variances["age"] == pytest.approx(variance.mask(table["age"].isna(), 0))
    share = (frame["town"] == "Elm").where(frame["town"].notna()).groupby(groups).transform("mean")
    expected = share.mask(table["town"].isna(), 0).astype(float)
    assert result.spread.shares["town"]["Elm"] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"k": 401}, "only 400 rows"),
        ({"k": 0}, "greater than or equal to 1"),
        ({"k": 5, "l": 4}, "has only 3"),
        ({"k": 5, "l": 3, "diversity": "entropy"}, "reaches only l=2.9"),
        ({"k": 5, "diversity": "entropy"}, "without l"),
        ({"k": 5, "t": 0.2, "label": None}, "has neither"),
        ({"k": 5, "quasi_identifiers": "agee"}, "Did you mean 'age'"),
        ({"k": 5, "quasi_identifiers": ""}, "at least 1"),
        ({"k": 5, "quasi_identifiers": "age,y"}, "is the label"),
        ({"k": 5, "l": 2, "sensitive": ["job"], "quasi_identifiers": "job"}, "is protected"),
    ],
)
def test_what_cannot_be_met_is_an_error(settings, message):
    with pytest.raises(InputError, match=message):
        perturbed(people(), "mondrian", **settings)


def test_an_output_that_falls_short_is_refused():
    dataset = dataset_of(people(20))
    by_label = dataset.label.codes.astype(np.intp)
    with pytest.raises(PrivacyRefusal, match="3 groups fall short"):
        Guarantee(dataset, 1, distinct=2).verify(dataset.features, by_label)


@pytest.mark.parametrize("method", ["mondrian", "microaggregation"])
def test_a_name_that_few_hold_is_in_no_centre_and_no_share(method):
    frame = pd.DataFrame({"x": range(13), "c": list("aaaaabbbbbpqr")})
    protection = Protection(method=method, settings={"k": 3, "spread": True}, max_risk=None)
    release = protect(dataset_of(frame), protection, np.random.default_rng(0))
    assert set(release.table["c"].names) <= {"a", "b", "(rare)"}
    assert {"a", "b"} <= set(release.table["c"].names)
    assert set(release.spread.shares["c"]) == {"a", "b", "(rare)"}


def test_rare_sensitive_values_count_as_one_towards_l():
    frame = pd.DataFrame({"age": range(15), "illness": list("abpabqabrabsabt")})
    protection = Protection(method="mondrian", settings={"k": 3, "l": 3}, max_risk=None)
    release = protect(
        dataset_of(frame, sensitive=["illness"]), protection, np.random.default_rng(0)
    )
    assert counted_l(plain(release.table), ["age"], "illness") >= 3
    assert set(release.table["illness"].names) == {"a", "b", "(rare)"}
