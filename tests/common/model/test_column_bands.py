from datetime import date

import numpy as np
import pytest

from ppdm.common.basics.errors import InputError
from ppdm.common.data.table import Numbers
from ppdm.common.model.bands import Bands, just_above


@pytest.mark.parametrize(
    ("kind", "entry", "names"),
    [
        ("number", [50, 65.5, 80], ["< 50", "50 to < 65.5", "65.5 to < 80", ">= 80"]),
        ("number", [], ["any value"]),
        ("number", ["2", "0.5"], ["0.5", "2"]),
        ("number", [just_above(0), 5], ["<= 0", "> 0 to < 5", ">= 5"]),
        ("number", [-3, just_above(-3), just_above(4)], ["< -3", "-3", "> -3 to 4", "> 4"]),
        ("date", [date(2020, 1, 1)], ["< 2020-01-01", ">= 2020-01-01"]),
        ("date", ["1969-07-20 20:17"], ["< 1969-07-20 20:17:00", ">= 1969-07-20 20:17:00"]),
        ("category", ["plus", "basic", 1.0, True], ["plus", "basic", "1", "true"]),
    ],
)
def test_names_of_the_study_files_bands(kind, entry, names):
    bands = Bands.listed("a", "x", kind, entry)
    assert bands.names == (*names, "(other)", "(missing)")
    assert bands.is_ordered == (kind != "category")
    assert bands.hidden().names[:-2] == tuple(f"band {n + 1}" for n in range(len(names)))


def test_a_cut_starts_a_band():
    column = Numbers(np.array([-1, 0, 1e-200, 49.9, 50, np.nan]))
    bands = Bands.listed("a", "x", "number", [just_above(0), 50])
    assert list(bands.codes(column)) == [0, 0, 1, 1, 2, bands.missing]


@pytest.mark.parametrize(
    ("kind", "entry", "cause"),
    [
        ("number", [65, 50], "low to high"),
        ("number", [50, 50], "low to high"),
        ("number", [float("inf")], "finite"),
        ("number", ["basic"], "holds numbers"),
        ("number", [date(2020, 1, 1)], "holds numbers"),
        ("number", list(range(2000)), "1000"),
        ("date", [2020], "2020-01-01"),
        ("category", ["a", "a"], "each category once"),
        ("category", ["(other)"], "leave out"),
    ],
)
def test_an_entry_that_does_not_fit_is_explained(kind, entry, cause):
    with pytest.raises(InputError, match=f"bands of 'a.x'.*{cause}"):
        Bands.listed("a", "x", kind, entry)


@pytest.mark.parametrize(
    "fault",
    [
        {"named": 3},
        {"values": [1, 2]},
        {"kind": "category"},
        {"cuts": None, "categories": ["a", "b"]},
        {"cuts": None, "named": 10**9},
        {"sizes": [1, 2]},
        {"sizes": [1, 2, 3, float("nan")]},
        {"source": "x" * 5000},
    ],
)
def test_a_peers_bands_are_checked(fault):
    with pytest.raises(InputError):
        Bands.listed("a", "x", "number", [5]).replace(**fault)
