import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import ppdm
from tests.measures.made import mixed, numbers, shuffled


def awkward():
    frame = mixed(300).assign(
        id=np.arange(300) + 1000,
        region=np.arange(300) % 3,
        flag=np.arange(300) % 2 == 0,
        seen=pd.date_range("2020-01-01", periods=300, tz="Europe/Paris"),
        count=pd.array([None, *range(299)], "Int64"),
        empty=np.nan,
        y=lambda frame: (frame.y == "yes").astype(int),
    )
    return frame.rename(columns={"x0": 7, "x1": "<b>=1+1</b>"}).set_axis(np.arange(300)[::-1] // 2)


@pytest.mark.parametrize("method", ["controlled-noise", "additive-noise", "mondrian", "none"])
def test_the_table_keeps_the_frames_shape_label_and_id(method):
    frame, roles = awkward(), {"label": "y", "id": "id", "categorical": ["region"]}
    release = ppdm.sanitize(frame, method, seed=1, **roles)
    table = release.table
    assert frame.equals(awkward())
    assert table.index.equals(frame.index) and table.columns.equals(frame.columns)
    assert table[["y", "id"]].equals(frame[["y", "id"]])
    assert table.equals(frame) == (method == "none")
    if method != "controlled-noise":
        kept = ["region", "flag", "colour"]
        assert table.dtypes[kept].equals(frame.dtypes[kept])
        assert table.seen.dt.tz == frame.seen.dt.tz
    attacked = ppdm.assess(frame, table, **roles)
    assert attacked.interval == pytest.approx(release.interval, abs=0.01)
    assert release.linkage / 2 < attacked.linkage and attacked.linkage_ci[0] <= release.linkage


def test_a_seed_repeats_and_no_seed_does_not():
    a, b, c, d = (ppdm.sanitize(numbers(), label="y", seed=s).table for s in (1, 1, None, None))
    assert a.equals(b) and not c.equals(d)


def test_figures_do_not_depend_on_column_names_or_their_order_in_the_release():
    frame = mixed()
    release = ppdm.sanitize(frame, label="y", seed=0)
    odd = {"x0": "weight (kg)", "x1": "class", "colour": "owner's age", "size": "=1+1"}
    assert ppdm.sanitize(frame.rename(columns=odd), label="y", seed=0).linkage == release.linkage
    attacked = ppdm.assess(frame, release.table, label="y")
    assert ppdm.assess(frame, release.table.iloc[:, ::-1], label="y").linkage == attacked.linkage


def test_assess_matches_rows_by_id_and_takes_part_of_a_table():
    frame = numbers().assign(id=range(400))
    found = ppdm.assess(frame, shuffled(frame)[["id", "x1", "x2"]].head(150), label="y", id="id")
    assert found.linkage == 1 and list(found.columns.index) == ["x1", "x2"]


def test_assess_reads_ranges_numbered_categories_and_numbers_as_text():
    frame = pd.DataFrame({"age": np.arange(100.0), "sex": ["f", "m"] * 50})
    ranges = pd.cut(frame.age, 10).astype(str)
    coarse = pd.DataFrame({"age": ranges, "sex": (frame.sex == "m").astype(int)})
    assert ppdm.assess(frame, coarse).linkage == pytest.approx(1 / 5)
    assert ppdm.assess(frame, frame.astype(str)).interval == 1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda f: ppdm.sanitize(f, label="Why"), "no column 'Why'"),
        (lambda f: ppdm.sanitize(f, "noise"), "no method 'noise'"),
        (lambda f: ppdm.sanitize(f, strenght=1), "Did you mean 'strength'"),
        (lambda f: ppdm.sanitize(f, strength=-1), "strength"),
        (lambda f: ppdm.sanitize(f, max_risk=20), "max_risk"),
        (lambda f: ppdm.sanitize(f, seed=-1), "seed"),
        (lambda f: ppdm.sanitize(f, sensitive="x9"), "no column 'x9'"),
        (lambda f: ppdm.sanitize(f, max_hiding_failure=0.1), "needs columns to hide"),
        (lambda f: ppdm.sanitize(f.head(0)), "no rows"),
        (lambda f: ppdm.sanitize(f[["y"]], label="y"), "no column"),
        (lambda f: ppdm.sanitize(f.to_numpy()), "pandas DataFrame"),
        (lambda f: ppdm.sanitize(f.assign(x0=1e200)), "too large"),
        (lambda f: ppdm.sanitize(f.assign(x0=f.x0 * 1e-200)), "too little"),
        (lambda f: ppdm.assess(f, f.head(5)), "Rows match by position"),
        (lambda f: ppdm.assess(f, f.assign(z=1)), "original lacks: 'z'"),
        (lambda f: ppdm.assess(f.assign(i=1), f.assign(i=1), id="i"), "ID"),
    ],
)
def test_bad_input_is_explained(call, message):
    with pytest.raises(ppdm.InputError, match=message):
        call(numbers(50))


@pytest.mark.parametrize("rows", [1, 2, 3])
@pytest.mark.filterwarnings("error")
def test_tiny_tables_and_empty_columns_are_measured(rows):
    frame = awkward().head(rows).assign(nothing=pd.Series([None] * rows, dtype="str").array)
    release = ppdm.sanitize(frame, label="y", id="id", sensitive="size", strength=1, seed=0)
    assert release.linkage >= 1 / rows
    assert ppdm.assess(frame, release.table, label="y", id="id", sensitive="size").linkage > 0


def test_the_default_path_needs_neither_scikit_learn_nor_scipy_stats():
    script = (
        "import sys, pandas, ppdm\n"
        "ppdm.sanitize(pandas.DataFrame({'x': range(99), 'c': ['u', 'v', 'w'] * 33}))\n"
        "assert not {'sklearn', 'scipy.stats'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("indexed", [(True, True), (True, False), (False, True)])
def test_an_id_in_the_index_matches_rows(indexed):
    frame = pd.DataFrame({"id": range(200), "x": np.random.default_rng(0).normal(size=200)})
    pair = (frame, frame.sample(frac=1, random_state=0))
    original, copy = (f.set_index("id") if i else f for f, i in zip(pair, indexed, strict=True))
    assert ppdm.assess(original, copy, id="ID").linkage == 1
    assert ppdm.sanitize(original, "none", id="ID").table.equals(original)


@pytest.mark.parametrize("form", ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y"])
def test_a_release_that_spells_its_values_measures_the_same(form):
    days, noise = np.random.default_rng(0).integers(0, 9000, (2, 200))
    original, released = (
        pd.DataFrame({"seen": pd.to_datetime(values, unit="D"), "pay": values[::-1] / 4})
        for values in (days, days + noise)
    )
    spelled = released.assign(
        seen=released.seen.dt.strftime(form), pay=released.pay.astype(str).str.replace(".", ",")
    )
    typed, found = ppdm.assess(original, released), ppdm.assess(original, spelled)
    assert found.linkage == typed.linkage < 0.2
    assert found.information_loss == pytest.approx(typed.information_loss)


def test_integers_that_count_as_categories_warn(caplog):
    frame = pd.DataFrame({"ns": np.arange(50) + 10**18, "x": np.arange(50.0)})
    ppdm.sanitize(frame, "additive-noise", strength=1)
    assert "'ns' has too many digits" in caplog.text


@pytest.mark.parametrize(
    ("settings", "error"),
    [
        ({"column_strengths": {"X0": 3}}, "no column 'X0'. Did you mean 'x0'"),
        ({"redraw_missing": ["x0", "weight"]}, "no column 'weight'"),
        ({"column_strengths": {"y": 3}}, "'y' is the label"),
    ],
)
def test_a_setting_for_a_column_that_gets_no_noise_is_an_error(settings, error):
    with pytest.raises(ppdm.InputError, match=error):
        ppdm.sanitize(mixed(50), label="y", strength=1, **settings)
