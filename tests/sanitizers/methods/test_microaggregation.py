import json

import numpy as np
import pandas as pd
import pytest

from ppdm.common.basics.errors import InputError
from ppdm.sanitizers.methods import microaggregation
from tests.sanitizers.frames import counted_entropy_l, counted_k, counted_l, people, perturbed

FEATURES = list(people().columns[:-1])


def loss_percent(frame, table):
    numbers = frame.select_dtypes("number")
    return 100 * (((numbers - table[numbers.columns]) ** 2).mean() / numbers.var(ddof=0)).mean()


@pytest.mark.parametrize("name", ["tarragona", "census", "eia", "eia_10_columns"])
def test_mdav_loses_what_sdcmicro_loses(shared, name):
    reference = json.loads((shared / "reference/mdav.json").read_text())["datasets"][name]
    frame = pd.read_csv(shared / "data" / reference["file"])[reference["columns"]]
    for k, expected in reference["k"].items():
        table, _ = perturbed(frame, "microaggregation", k=k, algorithm="mdav")
        assert loss_percent(frame, table) == pytest.approx(expected["il_percent"], rel=0.01)
        assert counted_k(table, frame) >= int(k)


@pytest.mark.parametrize("seed", range(6))
def test_p_sensitivity_and_l_diversity_hold(seed):
    frame, k = people(300, seed, missing=seed / 20), 2 + seed
    table, groups = perturbed(frame, "microaggregation", k=k, p=3)
    assert counted_k(table, FEATURES) >= k
    assert counted_l(table, FEATURES, "y") == 3
    assert groups.max() > 10
    table, groups = perturbed(frame, "microaggregation", k=k, l=2.5)
    assert counted_k(table, FEATURES) >= k
    assert counted_entropy_l(table, FEATURES, "y") >= 2.5
    assert groups.max() > 10


def test_a_sensitive_column_is_protected_in_place_of_the_label():
    frame = people()
    table, _ = perturbed(frame, "microaggregation", sensitive=["town"], k=3, p=3)
    assert counted_l(table, set(FEATURES) - {"town"}, "town") >= 3
    assert table["town"].value_counts().equals(frame["town"].value_counts())


@pytest.mark.parametrize("settings", [{}, {"p": 3}])
def test_blocks_keep_the_guarantee_and_cost_little(monkeypatch, settings):
    frame = people(3000)
    whole, _ = perturbed(frame, "microaggregation", k=5, **settings)
    monkeypatch.setattr(microaggregation, "_MAX_WORK", 0)
    monkeypatch.setattr(microaggregation, "_MIN_BLOCK", 500)
    table, _ = perturbed(frame, "microaggregation", k=5, **settings)
    assert counted_k(table, FEATURES) >= 5
    assert counted_l(table, FEATURES, "y") >= settings.get("p", 1)
    assert not table.equals(whole)
    assert loss_percent(frame, table) < 1.3 * loss_percent(frame, whole)


def test_rows_with_a_gap_are_grouped_with_each_other():
    frame = pd.DataFrame({"age": [30, None, 32, None, 50, 52]})
    table, _ = perturbed(frame, "microaggregation", k=2)
    assert np.array_equal(table["age"], [31, np.nan, 31, np.nan, 51, 51], equal_nan=True)


@pytest.mark.parametrize("settings", [{"k": 401}, {"k": 5, "p": 4}, {"k": 5, "l": 3}])
def test_what_cannot_be_met_is_an_error(settings):
    with pytest.raises(InputError, match="cannot be"):
        perturbed(people(), "microaggregation", **settings)
