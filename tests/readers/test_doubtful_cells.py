"""Cells that could mean something else are read in one way, with a warning."""

import numpy as np
import pandas as pd
import pytest

import ppdm
from ppdm.api.vertical_split import read_each
from ppdm.common.model.options import ColumnRoles, PartyOptions
from ppdm.measures.disclosure.identifiers import find_identifiers
from ppdm.readers import load_dataset
from tests.support.people import population, split


def column(cells, name="x"):
    return pd.DataFrame({"n": range(len(cells)), name: cells}).to_csv(index=False)


@pytest.mark.parametrize(
    ("cells", "expected", "warning"),
    [
        (["2.4", "<0.5", "11", "> 90", "≤3", "7", "8"], [2.4, 0.5, 11, 90, 3, 7, 8], "limit"),
        (["41", "90+", "67"], [41, 90, 67], "limit (line 3)"),
        ([*range(12), *["<1"] * 30], [*range(12), *[1] * 30], "limit"),
        (["1975", "1939-", "2001"], [1975, 1939, 2001], "limit (line 3)"),
        (["75", "12-", "20"], [75, -12, 20], "negative"),
        (["1,2", "3", "2,4"], [1.2, 3, 2.4], "--categorical"),
        (["345.1", "345.10"], [345.1, 345.1], "--categorical"),
        (["Null", "Ayr", "Ely"], [None, "Ayr", "Ely"], "--missing ''"),
        (["good", "Good", "good.", "bad", "bad", "bad"], None, "'good', 'Good', 'good.'"),
    ],
)
def test_they_warn(read, caplog, cells, expected, warning):
    assert read(column(cells))["x"] == (expected or cells)
    assert warning in caplog.text and "'x'" in caplog.text


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["0", "１２", "３．５", "٤"], [0, 12, 3.5, 4]),
        (["06:00", "18:00:00", "12:00 am", "6:00 PM", "36:00"], [0.25, 0.75, 0, 0.75, 1.5]),
        (["0", "1", "2", "3+"] * 5, None),
        (["1:20", "1:40", "1:40", "1:160"], None),
        (["<18", "18-64", "65+"], None),
        (["A+", "A-", "a", "A", "10²"], None),
    ],
)
def test_these_leave_no_doubt(read, caplog, cells, expected):
    assert read(column(cells))["x"] == (expected or cells) and not caplog.text


def test_rare_near_twins_are_not_spelled_out(read, caplog):
    read(column(["Smith", "smith", "Jones", "Khan"]))
    assert "lines 2 and 3" in caplog.text and "mith" not in caplog.text


def test_spellings_of_a_code_stay_distinct(read):
    codes = ["250.0", "250.00", "345.1", "345.10", "250"]
    assert read(column(codes, "icd9_code"))["icd9_code"] == codes
    assert read(column(codes), categorical="x")["x"] == codes
    assert read(column([*codes, "V45"]), categorical="x")["x"] == [*codes, "V45"]
    assert read(column(["1", "1.0", "0"]), categorical="x")["x"] == ["1", "1", "0"]


def test_a_guessed_encoding_warns(read, caplog):
    content = "id,town\n1,Łódź\n".encode("cp1250")
    assert read(content, encoding="cp1250")["town"] == ["Łódź"] and not caplog.text
    assert read(content) and "--encoding" in caplog.text


def test_pressures_and_clock_times_name_nobody(saved):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "bp": [f"{a}/{b}" for a, b in rng.integers((95, 55), (180, 110), (200, 2))],
            "t": [f"{a:02}:{b:02}" for a, b in rng.integers(0, (24, 60), (200, 2))],
            "file": [f"{a}/{b}" for a, b in rng.integers(1000, 9999, (200, 2))],
        }
    )
    for source in (frame, saved(frame.to_csv(index=False))):
        assert list(find_identifiers(load_dataset(source, ColumnRoles()))) == ["file"]


RNG = np.random.default_rng(1)
INCOMES = RNG.lognormal(10, 1, 9000).round().tolist()
DAYS = [str(day) for day in np.datetime64("1950-01-01") + RNG.integers(0, 20_000, 300)]


@pytest.mark.parametrize(
    ("usual", "codes"),
    [
        (INCOMES, [-123456789] * 2),
        (list(range(18, 90)), [997, 998, 999] * 2),
        (list(range(18, 90)), [54321] * 200),
        ([1, 2, 3, 4, 5] * 9, [99] * 2),
        (DAYS, ["1900-01-01"]),
        (DAYS, ["1970-01-01"] * 20),
        (DAYS, ["9999-12-31"]),
    ],
)
def test_a_code_for_not_known_warns_until_it_is_named(read, caplog, usual, codes):
    content = column([*usual, *codes])
    assert read(content, missing=set(codes))["x"][-1] is None and not caplog.text
    assert read(content)["x"][-1] == codes[-1]
    assert "'x'" in caplog.text and "--missing" in caplog.text and str(codes[0]) not in caplog.text


@pytest.mark.parametrize(
    "cells",
    [
        INCOMES,
        [0] * 50 + INCOMES[:50],
        [0, 1] * 20,
        [0, 0, 1, 1, 100, 100],
        [*range(18, 100), 99, 99],
        [*range(-1200, 50), -999],
        [*DAYS, "1970-01-01"],
        [f"{year}-01-01" for year in range(1970, 1990)] * 9,
    ],
)
def test_ordinary_values_do_not(read, caplog, cells):
    assert read(column(cells)) and not caplog.text


def test_a_far_out_code_is_shown_by_a_study(federation, caplog):
    tables = split(population())
    tables["insurer"].iloc[:3, 1] = -666666666
    federation.open(tables=tables)
    federation.step("insurer")
    assert "'claims'" in caplog.text and "--missing" in caplog.text
    caplog.clear()
    read_each(tables, "outcome", PartyOptions(id="id"))
    assert "'claims'" in caplog.text and "--missing" in caplog.text


@pytest.mark.parametrize("fake", ["9999999999", "000 000 0000", "unknown", "1234567890"])
def test_a_placeholder_id_warns(saved, caplog, fake):
    ppdm.read_table(saved(column(["4142587166", fake])), id="x")
    assert "placeholder (line 3)" in caplog.text and fake not in caplog.text


def test_an_id_within_a_series_does_not(saved, caplog):
    ppdm.read_table(saved(column(range(99_990, 100_010))), id="x")
    assert not caplog.text
