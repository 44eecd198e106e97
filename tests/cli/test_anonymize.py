import hashlib
import os
import stat
from functools import partial

import numpy as np
import openpyxl
import pandas as pd
import pytest

import ppdm
from ppdm.cli.anonymize import anonymize_file, page_path
from ppdm.client.governance.log import Ledger
from ppdm.common.basics.errors import InputError, PrivacyRefusal
from ppdm.common.model.options import PartyOptions
from ppdm.sanitizers.registry import METHODS
from tests.support.commands import run

ROWS = 600
READERS = {
    ".csv": pd.read_csv,
    ".parquet": pd.read_parquet,
    ".xlsx": partial(pd.read_excel, engine="openpyxl"),
}


@pytest.fixture(scope="module")
def people():
    rng = np.random.default_rng(0)
    town = rng.choice(["Ayr", "Ely", "Rye"], ROWS).astype(object)
    town[:2] = "Sark"
    return pd.DataFrame(
        {
            "id": [f"P{row:05}" for row in range(ROWS)],
            "age": rng.integers(18, 90, ROWS),
            "outcome": np.repeat(["home", "ward"], ROWS // 2),
            "cost": np.where(rng.random(ROWS) < 0.05, np.nan, rng.lognormal(5, 1, ROWS).round(2)),
            "admitted": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.permutation(ROWS), "D"),
            "smoker": rng.integers(2, size=ROWS),
            "town": town,
        }
    )


@pytest.fixture
def source(people, tmp_path, monkeypatch):
    monkeypatch.setenv("PPDM_CLIENT_HOME", str(tmp_path / "home"))
    people.to_csv(tmp_path / "people.csv", index=False)
    return tmp_path / "people.csv"


def anonymized(source, name="safe.csv", label=None, seed=1, **options):
    out = source.with_name(name)
    anonymize_file(source, PartyOptions(**options), label, out, seed, source.with_name("home"))
    return READERS[out.suffix](out)


@pytest.mark.parametrize("suffix", READERS)
def test_by_default_every_value_is_one_that_its_column_could_hold(people, source, suffix):
    safe = anonymized(source, f"safe{suffix}")
    assert list(safe) == list(people)[1:] and len(safe) == ROWS
    assert suffix == ".csv" or safe.admitted.dtype.kind == "M"
    safe["admitted"] = pd.to_datetime(safe.admitted)
    for name in ("age", "cost", "admitted", "smoker"):
        assert safe[name].dropna().between(people[name].min(), people[name].max()).all()
    assert safe.age.dtype.kind == safe.smoker.dtype.kind == "i"
    assert (
        safe.cost.equals(safe.cost.round(2)) and safe.cost.isna().sum() == people.cost.isna().sum()
    )
    assert safe.admitted.equals(safe.admitted.dt.normalize())
    assert set(safe.town) == {"Ayr", "Ely", "Rye"}
    assert len(safe.merge(people, on=["age", "cost", "admitted"])) < 3


def test_the_command_gives_a_k_anonymous_file_and_a_page_without_real_rows(people, source):
    out = source.with_name("safe.csv")
    said = run("ppdm", "anonymize", source, "--method", "mondrian", "--set", "k=30", "--out", out)
    assert pd.read_csv(out, dtype=str).value_counts(dropna=False).min() >= 30
    page = page_path(out).read_text()
    assert "safe.csv" in page and "merge" not in page + said.stdout
    assert not any(f">{cost}<" in page for cost in people.cost[:3].dropna())
    assert "anonymize/safe.csv" in run("ppdm-client", "log").stdout
    if os.name == "posix":
        assert {stat.S_IMODE(path.stat().st_mode) for path in (out, page_path(out))} == {0o600}


def test_a_k_that_leaves_numbers_too_close_is_raised(people, source, caplog):
    people[["age"]].to_csv(source, index=False)
    safe = anonymized(source, method="mondrian", settings={"k": "5"})
    assert "k=5 gave away more than the limits allow" in caplog.text
    assert safe.value_counts().min() > 5


@pytest.mark.soak
def test_the_public_census_table_comes_out_11_anonymous(shared, source):
    out, options = source.with_name("safe.csv"), PartyOptions(method="mondrian", settings={"k": 11})
    preview = anonymize_file(shared / "data" / "adult.csv.gz", options, None, out, None, out.parent)
    assert pd.read_csv(out, dtype=str).value_counts(dropna=False).min() >= 11
    assert preview.metrics.risk.highest <= 0.2


def test_the_label_stays_true_in_its_place_and_the_rows_are_shuffled(people, source):
    safe = anonymized(source, label="outcome")
    assert list(safe) == list(people)[1:]
    assert (safe.outcome == "home").sum() == ROWS // 2
    assert 0.4 < (safe.outcome == people.outcome).mean() < 0.6
    assert safe.equals(anonymized(source, label="outcome"))
    assert not safe.equals(anonymized(source, label="outcome", seed=None))


@pytest.mark.soak
@pytest.mark.parametrize("method", METHODS)
def test_any_method_writes_real_units_and_names(people, source, method):
    safe = anonymized(source, "safe.parquet", label="outcome", method=method, max_risk=1)
    assert abs(safe.age.mean() - people.age.mean()) < 5
    assert set(safe.town) <= {*people.town, "(rare)"}
    assert safe.admitted.equals(safe.admitted.dt.normalize())


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"method": "none"}, "over the ceiling"),
        ({"settings": {"strength": 0}}, "over the ceiling"),
        ({"method": "mondrian", "settings": {"k": 2}}, "over the ceiling"),
        ({"id": "admitted"}, "direct identifier"),
        (
            {"method": "none", "max_risk": 1, "sensitive": ["age"], "max_disclosure": 0.5},
            "disclosure",
        ),
    ],
)
def test_a_refusal_writes_nothing(source, options, words):
    with pytest.raises(PrivacyRefusal, match=words):
        anonymized(source, **options)
    assert {path.name for path in source.parent.iterdir()} <= {"people.csv", "home"}
    assert not Ledger(source.with_name("home")).entries()


def test_the_site_policy_holds(source):
    (home := source.with_name("home")).mkdir()
    (home / "policy.toml").write_text('never_release = ["town"]\nmax_risk = 0.2\n')
    assert "town" not in anonymized(source)
    with pytest.raises(PrivacyRefusal, match="site policy"):
        anonymized(source, method="none", max_risk=1)


def test_sanitize_obeys_the_same_policy_and_keeps_no_log(people, source):
    (home := source.with_name("home")).mkdir()
    (home / "out.txt").write_text("P00003\n")
    rules = 'never_release = ["town"]\nmax_risk = 0.1\nexclude_ids = "out.txt"\n'
    (home / "policy.toml").write_text(rules)
    release = ppdm.sanitize(people, id="id", label="outcome")
    assert "town" not in release.table and release.linkage <= 0.1
    assert release.table.id.equals(people.id.drop(3))
    with pytest.raises(PrivacyRefusal, match=r"ceiling of 0\.1"):
        ppdm.sanitize(people, "none", id="id")
    assert not Ledger(home).entries()


@pytest.mark.parametrize("suffix", READERS)
def test_a_table_keeps_its_noise_and_another_copy_names_the_first(source, suffix, caplog):
    first, again = (source.with_name(name + suffix) for name in ("first", "again"))
    for out in (first, again):
        anonymized(source, out.name, seed=None)
    assert first.read_bytes() == again.read_bytes() and "written before" not in caplog.text
    anonymized(source, "other.csv", seed=None, max_risk=0.15, drop=["town"])
    assert f"written before, with other noise: {first}" in caplog.text
    logged = Ledger(source.with_name("home")).entries()
    assert logged[0].digest == hashlib.sha256(first.read_bytes()).hexdigest()
    assert (logged[-1].rows, logged[-1].max_risk) == (ROWS, 0.15) and "town" in logged[0].columns


def test_an_event_tables_ids_are_not_written(people, source):
    events = people.head(40).rename(columns={"id": "PATIENT"})
    events.loc[events.index.repeat(15), ["PATIENT", "age"]].to_csv(source, index=False)
    with pytest.raises(PrivacyRefusal, match=r"'PATIENT' holds personal IDs.*--per-person"):
        anonymized(source)


def test_the_input_is_never_replaced_under_any_name(source):
    before = source.read_bytes()
    os.link(source, source.with_name("linked.csv"))
    for name in ("people.csv", "linked.csv"):
        with pytest.raises(InputError, match="would replace the input"):
            anonymized(source, name)
    with pytest.raises(InputError, match=r"\.csv, \.parquet or \.xlsx"):
        anonymized(source, "safe.sav")
    assert source.read_bytes() == before


def test_a_workbook_holds_no_formula_and_keeps_old_dates(source):
    texts = ["=1+1", "{=2+2}", "http://example.org"]
    born = ["1850-05-01", "1990-05-01", None]
    pd.DataFrame({"=note": texts * 20, "born": born * 20}).to_csv(source, index=False)
    safe = anonymized(source, "safe.xlsx", method="none", max_risk=1)
    assert set(safe["=note"]) == set(texts)
    assert set(safe.born.dropna().astype(str).str[:10]) == set(born[:2])
    sheet = openpyxl.load_workbook(source.with_name("safe.xlsx")).active
    assert not any(cell.data_type == "f" or cell.hyperlink for row in sheet for cell in row)


def test_a_setting_may_name_a_dropped_column_but_not_an_unknown_one(source):
    with pytest.raises(InputError, match="no column 'costs'"):
        anonymized(source, settings={"column_strengths": {"costs": 3}})
    anonymized(source, keep=("smoker",), settings={"strength": 2, "redraw_missing": ["cost"]})
    assert list(pd.read_csv(source.with_name("safe.csv"))) == ["smoker"]
