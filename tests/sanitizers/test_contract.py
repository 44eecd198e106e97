"""What every method in the registry promises, whatever it does."""

import json

import numpy as np
import pandas as pd
import pytest

from ppdm.common.basics.errors import InputError, PpdmError, PrivacyRefusal
from ppdm.common.model.options import Protection
from ppdm.measures.linkage.risk import Attack
from ppdm.sanitizers.protection import protect
from ppdm.sanitizers.registry import METHODS, sanitizer_for
from tests.sanitizers.frames import counted_k, dataset_of, people, plain

GIVEN = {"strength": "0.5", "window_percent": "20", "k": "5"}
TUNABLE = [method for method in METHODS if sanitizer_for(method, {}).main_setting]
GENERALIZING = ("mondrian", "microaggregation")
CUTTING = ("mondrian", "slicing", "overlapped-slicing")

every_method = pytest.mark.parametrize("method", METHODS)


def released(frame, method, seed=1, **roles):
    """Run with an explicit main setting, as text, and check what holds for every table."""
    main = sanitizer_for(method, {}).main_setting
    protection = Protection(
        method=method, settings={main: GIVEN[main]} if main else {}, max_risk=None
    )
    dataset = dataset_of(frame, **roles)
    release = protect(dataset, protection, np.random.default_rng(seed))
    assert list(release.table) == list(dataset.features)
    assert release.table.rows == len(frame)
    assert list(release.table.numbers) == list(dataset.features.numbers)
    assert not any(np.isinf(column.values).any() for column in release.table.numbers.values())
    if method in GENERALIZING:
        assert counted_k(plain(release.table), release.table) >= 5
    return release


@every_method
def test_the_input_is_untouched(method):
    dataset = dataset_of(people(missing=0.1))
    before = plain(dataset.labelled()).copy(deep=True)
    main = sanitizer_for(method, {}).main_setting
    sanitizer = sanitizer_for(method, {main: GIVEN[main]} if main else {})
    sanitizer.disguise_for(
        sanitizer.perturb(dataset, np.random.default_rng(0)).table, np.random.default_rng(0)
    )
    pd.testing.assert_frame_equal(plain(dataset.labelled()), before)


@every_method
def test_a_seed_repeats_and_another_differs(method):
    first, again, other = (plain(released(people(), method, seed).table) for seed in (1, 1, 2))
    assert first.equals(again)
    assert first.equals(other) == (method in (*GENERALIZING, "none"))


@pytest.mark.parametrize("method", [method for method in METHODS if method != "none"])
@pytest.mark.parametrize("sensitive", [(), ("pay", "job"), ("y",)])
def test_no_column_passes_through(method, sensitive):
    frame = people()
    table = plain(released(frame, method, sensitive=sensitive).table)
    unchanged = {name for name in table if (table[name] == frame[name]).all()}
    # A cut between the two jobs leaves each group with one, which k people then share.
    assert unchanged <= ({"job"} - set(sensitive) if method in CUTTING else set())


@pytest.mark.parametrize("method", [method for method in METHODS if method != "none"])
def test_a_name_that_few_hold_never_leaves(method):
    frame = people().astype({"town": "str"})
    frame.loc[:3, "town"] = "Planted"
    release = released(frame, method)
    assert "Planted" not in release.table["town"].names
    assert "Planted" not in release.disguise.model_dump_json()


@every_method
def test_missing(method):
    frame = people(missing=0.15).assign(empty=np.nan)
    frame.loc[::7, "y"] = None
    missing, before = plain(released(frame, method).table).isna(), frame.drop(columns="y").isna()
    assert missing["empty"].all()
    if method in GENERALIZING:
        assert 0 < missing["age"].sum() < 2 * before["age"].sum()
    elif "slicing" in method:
        assert missing.sum().equals(before.sum())
    else:
        assert missing.equals(before)


@every_method
def test_a_constant_column_stays_constant(method):
    release = released(people().assign(same=0.1, word="x"), method)
    table = plain(release.disguise.invert(release.table))
    assert table["same"].to_numpy() == pytest.approx(0.1)
    assert set(table["word"]) == {"x"}


@every_method
@pytest.mark.parametrize("column", ["age", "town"])
@pytest.mark.parametrize("label", [["y"], []])
def test_one_column(method, column, label):
    frame = people()[[column, *label]]
    if column == "town" and method in CUTTING:
        # Every town has five people already.
        with pytest.raises(PrivacyRefusal, match="change nothing"):
            released(frame, method)
    else:
        assert released(frame, method).metrics.risk.linkage > 0


@every_method
@pytest.mark.parametrize("rows", [0, 1, 2, 3])
def test_too_few_rows_never_pass_as_safe(method, rows):
    with pytest.raises(PpdmError):
        protection = Protection(method=method, max_risk=0.2)
        protect(dataset_of(people().head(rows)), protection, np.random.default_rng(0))


@every_method
def test_odd_names_change_nothing(method):
    frame = people(missing=0.05)
    odd = ["weight (kg)", "class", "owner's age", "<b>x</b>", "=1+1", "a,b", "y"]
    usual, renamed = released(frame, method), released(frame.set_axis(odd, axis=1), method)
    assert renamed.metrics == usual.metrics
    assert plain(renamed.table).set_axis(list(usual.table), axis=1).equals(plain(usual.table))


@every_method
def test_dates_come_back_as_dates(method):
    frame = people().assign(seen=pd.date_range("2020-01-01", periods=400))
    release = released(frame, method)
    assert release.disguise.invert(release.table)["seen"].kind == "date"


@every_method
def test_more_columns_than_rows(method):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(12, 30))).assign(y=["a", "b"] * 6)
    assert not plain(released(frame, method).table).isna().any(axis=None)


@every_method
def test_public_settings_are_json_and_make_the_same_method(method):
    settings = released(people(), method).metrics.settings
    assert sanitizer_for(method, json.loads(json.dumps(settings))).public_settings() == settings


@every_method
def test_an_unknown_setting_is_an_error(method):
    with pytest.raises(InputError, match="no setting 'kk'"):
        sanitizer_for(method, {"kk": 1})


@pytest.mark.parametrize("method", TUNABLE)
def test_tuning_meets_the_ceiling_on_the_table_that_leaves(method):
    dataset = dataset_of(people(600, missing=0.02))
    release = protect(dataset, Protection(method=method), np.random.default_rng(1))
    assert release.metrics.settings[sanitizer_for(method, {}).main_setting] > 0
    assert Attack(dataset.features, release.table, dataset.label).risk.highest <= 0.2


@pytest.mark.parametrize("method", ["rotation", "none"])
def test_methods_for_comparison_pass_no_useful_ceiling(method):
    assert released(people(), method).metrics.risk.linkage > 0.95
    with pytest.raises(PrivacyRefusal, match="ceiling"):
        protection = Protection(method=method, max_risk=0.9)
        protect(dataset_of(people()), protection, np.random.default_rng(0))
