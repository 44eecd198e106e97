import re

import numpy as np
import pandas as pd
import pytest

import ppdm
from tests.measures.made import mixed, numbers


def test_strength_0_is_the_printed_algorithm_value_for_value():
    frame = pd.DataFrame(
        {
            "id": [900, 100, 500, 700],
            "age": [20, 30, 40, 50],  # Variance 125.
            "dose": [1, 1, 3, 7],  # Variance 6.
            "town": ["Ayr", "Ely", "Swindon", "Bristol"],  # Lengths 3, 3, 7, 7: variance 4.
            "ward": [5, 5, 5, 5],  # Variance 0.
            "ill": ["yes", "no", "no", "yes"],
        }
    )
    # ξ = 135 / 4 = 33.75, and character 33 of a–z, 0–9 is "7".
    expected = frame.assign(
        age=[0, 11.25, 22.5, 33.75],
        dose=[0, 0, 11.25, 33.75],
        town=["789", "789", "789abcd", "789abcd"],
        ward=0.0,
    )
    release = ppdm.sanitize(frame, id="id", label="ill", strength=0)
    pd.testing.assert_frame_equal(release.table, expected, rtol=1e-15)
    assert release.unchanged_columns == 1 / 5


def test_unchanged_columns_of_vehicle_are_the_papers(shared):
    frame = pd.read_csv(shared / "data" / "vehicle.csv")
    for columns in np.array_split(frame.columns[:-1], 3):
        release = ppdm.sanitize(frame[[*columns, "Class"]], label="Class", strength=0)
        assert round(release.unchanged_columns, 3) == 0.143
        assert release.linkage > 0.95 and release.interval == 1


def test_a_noise_factor_of_0_is_refused_at_strength_0_only():
    frame = pd.DataFrame({"month": ["jan", "feb"] * 20, "n": 3})
    with pytest.raises(ppdm.PrivacyRefusal, match="ξ is 0"):
        ppdm.sanitize(frame, strength=0)
    released = ppdm.sanitize(frame, strength=0.1, seed=0).table
    assert released["month"].nunique() == 2 and (released["n"] == 0).all()


def test_on_the_raw_scale_the_disguise_comes_from_the_noisy_table():
    frame = numbers().drop(columns="y")
    noisy = ppdm.sanitize(frame, "additive-noise", strength=0.5, seed=3).table
    expected = (noisy - noisy.min()) / (noisy.max() - noisy.min()) * noisy.var(ddof=0).mean()
    released = ppdm.sanitize(frame, strength=0.5, scale="raw", seed=3).table
    pd.testing.assert_frame_equal(released, expected)


def test_categories_get_distinct_codes_of_one_width_that_differ_between_releases():
    frame = pd.DataFrame({"c": np.repeat(np.arange(2000), 5).astype(str)})
    first, second = (set(ppdm.sanitize(frame, strength=0.01).table["c"]) for _ in range(2))
    assert len(first) == 2000 and len(first & second) < 3
    assert all(re.fullmatch("[a-z][a-z0-9]{5}", code) for code in first)


@pytest.mark.parametrize("distribution", ["normal", "uniform"])
def test_noise_has_the_strength_asked_for_and_missing_stay(distribution):
    frame = mixed(4000)
    released = ppdm.sanitize(
        frame, "additive-noise", label="y", strength=0.5, distribution=distribution, seed=0
    ).table
    noise = (released.x2 - frame.x2) / frame.x2.std(ddof=0)
    assert noise.std() == pytest.approx(0.5, rel=0.04)
    assert (noise.abs().max() <= 0.5 * np.sqrt(3)) == (distribution == "uniform")
    # A third of the cells are redrawn, and half of those draw the other size.
    assert (released["size"] != frame["size"]).mean() == pytest.approx(1 / 6, abs=0.02)
    assert released.isna().equals(frame.isna()) and released.constant.equals(frame.constant)


def test_categories_of_fewer_than_five_people_are_pooled_except_at_strength_0_and_by_none():
    frame = pd.DataFrame({"c": ["many"] * 50 + ["five."] * 5 + ["the four"] * 4 + ["one"]})
    pooled = ppdm.sanitize(frame, "additive-noise", strength=0.01, seed=0).table
    assert set(pooled["c"]) == {"many", "five.", "(rare)"}
    assert ppdm.sanitize(frame, strength=0.01, seed=0).table["c"].nunique() == 3
    assert ppdm.sanitize(frame, strength=0).table["c"].nunique() == 4
    assert ppdm.sanitize(frame, "none").table.equals(frame)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("unit", [1e-90, 1e80])
def test_numbers_near_the_ends_of_the_range_do_not_overflow(unit):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 2)), columns=["a", "b"])
    plain, scaled = (ppdm.sanitize(frame * u, strength=1, seed=0).table for u in (1, unit))
    assert np.corrcoef(plain["a"], scaled["a"])[0, 1] > 0.99
    with pytest.raises(ppdm.InputError, match="Rescale"):
        ppdm.sanitize(frame * unit, strength=0)
