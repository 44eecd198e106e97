import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest

import ppdm
from ppdm.measures.linkage.attack import with_matching_gain
from tests.measures.made import mixed, numbers, shuffled
from tests.measures.plain_attack import attack
from tests.support.attacks import bayes, log_likelihoods, sinkhorn


def sampling_error(rows):
    return 2.5 * np.sqrt(0.2 * 0.8 / min(rows, 1000))


def test_a_plain_attack_finds_no_default_release_over_the_ceiling(shared):
    """Each file's columns are dealt to three parties. A long file is cut to a sample of rows."""
    released = 0
    for path in sorted((shared / "data").glob("*.csv*")):
        frame = pd.read_csv(path, keep_default_na=False, na_values=[""], nrows=4000)
        frame = frame.sample(min(len(frame), 1000), random_state=0)
        label = frame.columns[-1] if frame.iloc[:, -1].nunique() < 30 else None
        for columns in np.array_split(frame.columns.drop([label] if label else []), 3):
            own = frame[[*columns, label] if label else columns]
            try:
                release = ppdm.sanitize(own, label=label, seed=released)
            except ppdm.PrivacyRefusal as refusal:
                assert path.name == "weather.csv" or "under 5 people" in str(refusal)
                continue
            own = own.assign(**{label: release.table[label]} if label else {})
            found = attack(own, release.table, label)
            assert max(x or 0 for x in found) <= 0.2 + sampling_error(len(own)), path.name
            released += 1
    assert released > 70


@pytest.mark.parametrize(
    ("method", "settings"),
    [
        ("controlled-noise", {"strength": 0.4}),
        ("additive-noise", {"strength": 0.4, "distribution": "uniform"}),
        ("correlated-noise", {"strength": 0.4}),
        ("multiplicative-noise", {"strength": 0.4}),
        ("rank-swap", {"window_percent": 10}),
        ("microaggregation", {"k": 3}),
        ("mondrian", {"k": 3}),
        ("slicing", {"k": 5}),
        ("ipso", {}),
    ],
)
def test_the_attack_is_as_strong_as_the_plain_one_for_every_method(method, settings):
    frame = mixed()
    release = ppdm.sanitize(frame, method, label="y", seed=1, **settings)
    linkage, interval = attack(frame, release.table, "y")
    assert release.linkage >= linkage - 0.03
    assert release.interval >= interval - 0.01
    again = ppdm.assess(frame, release.table, label="y")
    assert linkage - 0.03 <= again.linkage <= release.linkage + 0.03
    assert again.interval == pytest.approx(release.interval)


def test_on_normal_data_the_figures_are_those_of_the_exact_likelihood():
    frame = numbers(1000)
    table = ppdm.sanitize(frame, "additive-noise", label="y", strength=0.3, seed=1).table
    scores = log_likelihoods(frame, table, "additive-noise", {"strength": 0.3}, "y")
    found = ppdm.assess(frame, table, label="y")
    assert found.linkage == pytest.approx(sinkhorn(scores).mean(), abs=0.015)
    assert found.linkage > bayes(scores).mean()
    assert found.interval == pytest.approx(attack(frame, table, "y")[1], abs=0.01)


@pytest.mark.parametrize("rows", [12, 400])
@pytest.mark.parametrize(
    ("method", "settings"), [("controlled-noise", {"strength": 0}), ("rotation", {})]
)
def test_a_disguise_alone_has_full_risk_and_loses_nothing(method, settings, rows):
    frame = numbers(rows, 6)
    release = ppdm.sanitize(frame, method, label="y", seed=0, **settings)
    for found in (release, ppdm.assess(frame, release.table, label="y")):
        assert (found.linkage, found.interval, found.information_loss) == (1, 1, 0)
        assert (found.columns["guessed_exactly"] == 1).all()


def many_categories():
    rng = np.random.default_rng(0)
    columns = {name: rng.integers(500, size=3000).astype(str) for name in "abc"}
    return pd.DataFrame({**columns, "unique": np.arange(3000).astype(str), "y": "one"})


@pytest.mark.parametrize(
    "frame",
    [mixed(), numbers(100, 300), numbers(1200, 100), many_categories()],
    ids=["mixed", "300 columns", "100 columns", "many categories"],
)
def test_shuffled_rows_have_almost_no_risk_however_much_there_is_to_fit(frame):
    assert ppdm.assess(frame, frame, label="y").linkage == 1
    found = ppdm.assess(frame, shuffled(frame), label="y")
    assert found.linkage < 0.05
    assert (found.interval or 0) < 0.08


def test_hundreds_of_categorical_columns_do_not_memorise_a_few_rows():
    frame = (numbers(60, 400).drop(columns="y") > 50).astype(str)
    assert ppdm.sanitize(frame, strength=100, seed=0).linkage < 0.15
    assert ppdm.sanitize(frame, strength=1, seed=0).linkage > 0.9


def test_a_tie_among_m_rows_counts_one_mth_despite_rounding():
    distinct = numbers(60, 5)
    frame = shuffled(distinct.loc[distinct.index.repeat(np.arange(60) % 7 + 1)])
    for method in ("rotation", "none"):
        release = ppdm.sanitize(frame, method, label="y", seed=0)
        found = ppdm.assess(frame, release.table, label="y")
        assert found.linkage == pytest.approx(60 / len(frame), abs=1e-12)


def test_the_label_and_missing_values_are_blocking_keys():
    frame = pd.DataFrame({"x": [1.0] * 8 + [np.nan] * 2, "y": list("aaaabbbbaa")})
    assert ppdm.assess(frame, frame, label="y").linkage == pytest.approx(3 / 10)
    assert ppdm.assess(frame, frame[["x"]], label="y").linkage == pytest.approx(2 / 10)


def test_one_unchanged_column_links_everyone_whatever_the_noise_on_the_rest():
    frame = numbers().assign(total=lambda f: f.x1 + f.x2)
    released = ppdm.sanitize(frame, "additive-noise", label="y", strength=20, seed=0).table
    found = ppdm.assess(frame, released.assign(x0=frame.x0), label="y")
    assert found.linkage == 1
    assert found.columns.loc["x0", "interval"] == 1
    assert found.columns.loc["x1", "interval"] < 0.15


def test_renaming_many_categories_does_not_lower_the_risk():
    frame = many_categories().drop(columns="unique")
    named, renamed = (
        ppdm.sanitize(frame, method, label="y", strength=0.5, seed=0)
        for method in ("additive-noise", "controlled-noise")
    )
    assert named.linkage > 0.3
    assert renamed.linkage == pytest.approx(named.linkage, abs=0.05)


def test_a_long_table_is_attacked_on_a_sample_of_targets_against_every_row():
    frame = numbers(30_000, 6)
    noise = np.random.default_rng(1).normal(0, 0.25, (30_000, 6))
    table = frame.assign(**(frame.iloc[:, :6] + noise * frame.iloc[:, :6].std().to_numpy()))
    found = ppdm.assess(frame, table, label="y")
    low, high = found.linkage_ci
    assert 0.01 < high - low < 0.05
    alone = attack(frame, table, "y", 500)[0]
    assert found.linkage == pytest.approx(with_matching_gain(alone), abs=0.06)


@pytest.mark.parametrize("strength", [0.2, 0.3, 0.45])
def test_a_sample_of_targets_gives_no_less_than_matching_everyone(strength, monkeypatch):
    frame = numbers(1500)
    table = ppdm.sanitize(frame, "additive-noise", label="y", strength=strength, seed=1).table
    whole = ppdm.assess(frame, table, label="y").linkage
    monkeypatch.setattr("ppdm.measures.linkage.attack.MAX_MATCHED_ROWS", 0)
    assert whole - 0.03 <= ppdm.assess(frame, table, label="y").linkage <= whole + 0.07


def test_the_confidence_interval_is_wilsons():
    frame = pd.DataFrame({"x": np.arange(263.0) % 81})
    peer = binomtest(81, 263).proportion_ci(method="wilson")
    assert ppdm.assess(frame, frame).linkage_ci == pytest.approx(tuple(peer))


def test_inference_tells_a_predictable_column_from_an_independent_one():
    frame = mixed()
    release = ppdm.sanitize(
        frame, label="y", sensitive=["size", "colour", "y"], strength=0.2, seed=0
    )
    gains = release.columns["inference"]
    assert gains["size"] > 0.35 and gains["y"] > 0.1 and gains["colour"] < 0.03
    assert np.isnan(gains["x0"])
    blind = ppdm.assess(frame, release.table, label="y", sensitive="size").columns
    assert blind.loc["size", "inference"] == pytest.approx(gains["size"], abs=0.05)
    # A cell is redrawn one time in six, and then half the time stays what it was.
    assert blind.loc["size", "guessed_exactly"] == pytest.approx(11 / 12, abs=0.03)
