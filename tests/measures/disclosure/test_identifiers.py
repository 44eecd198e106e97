import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_breast_cancer

from ppdm.common.basics.errors import PrivacyRefusal
from ppdm.common.model.options import ColumnRoles
from ppdm.measures.disclosure.identifiers import find_identifiers, refuse_identifiers
from ppdm.readers import load_dataset

ROWS = 200
rng = np.random.default_rng(0)
KEYS = rng.choice(np.arange(1000, 9000), ROWS, replace=False)
PHONES = rng.integers(2_010_000_000, 9_899_999_999, ROWS)
FIRST = rng.choice(
    ["Ada", "Alan", "Zoë", "Grace", "Omar", "Mei", "Ivan", "Ana", "Tom", "Eve"], ROWS
)
LAST = rng.choice([a + b for a in ("Ash", "Wood", "Hol", "Bar", "Kings") for b in "aeiouy"], ROWS)


def holding_with(name, values):
    frame = pd.DataFrame({"key": [f"P-{key:06d}" for key in KEYS], name: values})
    return load_dataset(frame, ColumnRoles(id="key"))


@pytest.mark.parametrize(
    ("name", "values", "reason"),
    [
        ("x", [f"{a} {b}" for a, b in zip(FIRST, LAST, strict=True)], "names"),
        ("firstName", FIRST, "names"),
        *((name, FIRST, "names") for name in ("NAME_FIRST", "PATFIRSTNAME", "first_nm", "Фамилия")),
        *((name, LAST, "names") for name in ("Name", "last", "Familienname")),
        ("next of kin", ["Ada Ash", "Tom Wood"] + [None] * (ROWS - 2), "names"),
        ("x", ["none"] * (ROWS - 1) + ["call Ada on +44 7700 900123"], "phone"),
        *((name, KEYS[::-1], "personal") for name in ("MRN", "patient_id", "Kundennummer")),
        ("x", ["none"] * (ROWS - 1) + ["write to ada@example.org"], "e-mail"),
        ("x", [f"+44 20 {n % 10**8:08d}" for n in PHONES], "phone"),
        ("x", [f"(212) 555-01{n % 20:02d}" for n in PHONES], "phone"),
        ("x", PHONES, "phone"),
        ("x", np.where(KEYS % 2, PHONES, np.nan), "phone"),
        ("x", PHONES + 44 * 10**10, "phone"),
        ("Mobile", PHONES % 10**7 + 10**7, "phone"),
        ("x", [f"{n:x}" for n in PHONES], "nearly unique"),
        ("x", [f"note {n}" if n % 2 else "none" for n in PHONES], "nearly unique"),
        *((name, KEYS % 40 + 1, "IDs that repeat") for name in ("PATIENT", "subject_id", "MRN")),
        ("member no", [f"{n}/{n % 3}" for n in KEYS % 15], "IDs that repeat"),
        ("x", [f"{n:09x}-7a2c" for n in PHONES[KEYS % 40]], "IDs that repeat"),
        ("x", [f"H-{n:05}" for n in KEYS % 40], "IDs that repeat"),
        ("x", PHONES[KEYS % 40], "personal numbers"),
        ("x", KEYS, "copy of the ID"),
        ("x", np.where(KEYS % 4, np.nan, KEYS), "copy of the ID"),
        ("x", [f"p{key:06d}" for key in KEYS], "copy of the ID"),
        ("x", [f"MRN/{key}" for key in KEYS], "copy of the ID"),
    ],
)
def test_identifiers_are_found(name, values, reason):
    assert reason in find_identifiers(holding_with(name, values))[name]


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("income", rng.lognormal(11, 1, ROWS).round()),
        ("turnover", rng.lognormal(21, 1.5, ROWS).round()),
        ("seen", rng.integers(1_500_000_000, 1_700_000_000, ROWS)),
        ("born", rng.integers(1940, 2000, ROWS) * 10_000 + 101 + KEYS % 28),
        ("phone_calls", rng.integers(0, 500, ROWS)),
        ("red cell count", rng.integers(4_000_000, 6_000_000, ROWS)),
        ("zip", rng.choice(["02134-1234", "01234-5555"], ROWS)),
        ("store_id", KEYS % 50),
        ("diagnosis", [f"{'EIJK'[n % 4]}{100 + n}" for n in KEYS % 40]),
        ("patient", rng.choice(["inpatient", "outpatient"], ROWS)),
        ("spouse", rng.choice(["Not Present", "Lives Abroad"], ROWS)),
        ("has_phone", rng.choice(["yes", "no"], ROWS)),
        ("drug name", rng.choice(["Aspirin", "Beta Blocker", "Statin"], ROWS)),
        ("state", rng.choice(["New York", "New Mexico", "North Dakota"], ROWS)),
        ("band", rng.choice(["10000-19999", "0-9999", "100000-200000"], ROWS)),
        ("empty", [None] * ROWS),
    ],
)
def test_ordinary_columns_pass(name, values):
    assert find_identifiers(holding_with(name, values)) == {}


def test_phone_numbers_in_a_file_are_found_however_they_parse(tmp_path):
    rows = "".join(f"{n},+1{n},0{n},{n:_}\n".replace("_", " ") for n in PHONES)
    (path := tmp_path / "a.csv").write_text("a,b,c,d\n" + rows)
    assert list(find_identifiers(load_dataset(path, ColumnRoles()))) == list("abcd")


def test_the_refusal_names_the_remedy_and_keep_lifts_it():
    dataset = holding_with("E Mail", [f"p{key}@example.org" for key in PHONES])
    with pytest.raises(PrivacyRefusal, match=r"--drop 'E Mail'.*--keep") as caught:
        refuse_identifiers(dataset, ["other"])
    assert "example.org" not in str(caught.value)
    refuse_identifiers(dataset, ["email"])


def test_no_false_alarm_on_breast_cancer():
    frame = load_breast_cancer(as_frame=True).frame.reset_index()
    assert find_identifiers(load_dataset(frame, ColumnRoles(id="index"))) == {}


def test_no_false_alarm_on_the_public_datasets(shared):
    paths = [*shared.glob("data/*.csv*"), *shared.glob("data/as-published/*")]
    for path in (path for path in paths if path.suffix not in (".json", ".sav")):
        assert find_identifiers(load_dataset(path, ColumnRoles())) == {}, path.name
