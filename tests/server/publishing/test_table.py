import json
import os
import re

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

from ppdm.common.basics.errors import InputError, PrivacyRefusal
from ppdm.common.model.options import Protection
from ppdm.sanitizers.protection import protect
from ppdm.server.publishing.table import publish, sheet_path
from tests.sanitizers.frames import (
    classes_of,
    counted_k,
    counted_l,
    counted_t,
    dataset_of,
    people,
    plain,
)
from tests.support.commands import run

COLUMNS = ["a.age", "a.town", "a.pay", "b.weight", "b.job", "b.visits"]


@pytest.fixture
def merged():
    return people(missing=0.05).set_axis([*COLUMNS, "y"], axis=1)


def published(frame, out, method="mondrian", *, ranges=False, label="y", sensitive=(), **settings):
    dataset = dataset_of(frame, label, sensitive)
    protection = Protection(method=method, settings=settings)
    rng = np.random.default_rng(1)
    sheet = publish(dataset, protection, out, ranges=ranges, rng=rng, admit=lambda digest: None)
    return (pd.read_csv if out.suffix == ".csv" else pd.read_parquet)(out), sheet


def test_each_partys_k_collapses_in_the_merge_and_the_published_table_holds_it(shared, tmp_path):
    adult = pd.read_csv(shared / "data/adult.csv.gz")
    protection, parts = Protection(method="mondrian", settings={"k": 5}, max_risk=None), []
    for party, names in enumerate(np.array_split(adult.columns[:-1], 3)):
        dataset = dataset_of(adult[[*names, "income"]], "income")
        part = plain(protect(dataset, protection, np.random.default_rng(0)).table)
        assert counted_k(part, names) >= 5
        parts.append(part.add_prefix(f"party{party}."))
    merged = pd.concat(parts, axis=1)
    assert (~merged.duplicated(keep=False)).mean() > 0.3

    out = tmp_path / "adult.parquet"
    table, sheet = published(merged.assign(income=adult["income"]), out, label="income")
    assert counted_k(table, merged) == sheet.k == 5
    assert max(sheet.linkage.values()) <= 0.2


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
@pytest.mark.parametrize("ranges", [False, True])
@pytest.mark.parametrize("method", ["mondrian", "microaggregation"])
def test_the_sheet_says_what_a_reader_would_count(merged, tmp_path, suffix, ranges, method):
    out = tmp_path / f"table{suffix}"
    table, _ = published(merged, out, method, ranges=ranges, l="2")
    sheet = json.loads(sheet_path(out).read_text())
    sizes = classes_of(table, COLUMNS).value_counts()
    assert list(table) == [*COLUMNS, "y"]
    assert (sheet["method"], sheet["settings"]["k"], sheet["rows"]) == (method, 5, 400)
    assert sheet["k"] == sizes.min() >= 5
    assert sheet["l"] == counted_l(table, COLUMNS, "y") >= 2
    assert sheet["t"] == pytest.approx(counted_t(table, COLUMNS, "y"))
    assert sheet["average_group_size"] == pytest.approx(sizes.mean())
    assert sheet["discernibility"] == (sizes**2).sum()
    assert 0 < sheet["information_loss"] < 1
    assert sorted(tmp_path.iterdir()) == [out, sheet_path(out)]


@pytest.mark.parametrize("method", ["mondrian", "microaggregation"])
def test_by_default_no_group_gives_its_class_away(merged, tmp_path, method):
    table, _ = published(merged, tmp_path / "t.csv", method)
    assert counted_l(table, COLUMNS, "y") >= 2


def test_rows_are_shuffled_and_keep_their_labels(merged, tmp_path):
    merged = merged.sort_values("a.age").dropna()
    table, _ = published(merged, tmp_path / "t.csv")
    assert abs(table["a.age"].corr(pd.Series(range(len(table))))) < 0.15
    assert table["y"].value_counts().equals(merged["y"].value_counts())
    assert table.groupby("y")["a.age"].mean().diff().dropna().gt(3).all()


def test_a_sensitive_column_is_generalized_too(merged, tmp_path):
    table, _ = published(merged, tmp_path / "t.csv", sensitive=["a.pay"], l=2)
    assert counted_k(table, COLUMNS) >= 5


def test_a_table_that_is_already_anonymous_is_published(merged, tmp_path):
    assert published(merged[["b.job", "y"]], tmp_path / "t.csv")[1].k >= 5


def test_noise_is_tuned_and_published_in_the_merged_tables_units(merged, tmp_path):
    table, sheet = published(merged, tmp_path / "t.csv", "controlled-noise")
    assert sheet.k == 1
    assert list(sheet.linkage) == ["a", "b"]
    assert max(sheet.linkage.values()) <= 0.2
    assert table["a.age"].mean() == pytest.approx(merged["a.age"].mean(), rel=0.1)
    assert set(table["b.job"].dropna()) == {"crew", "lead"}


@pytest.mark.parametrize(
    ("method", "settings"),
    [
        ("none", {}),
        ("rotation", {}),
        ("slicing", {}),
        ("overlapped-slicing", {}),
        ("mondrian", {"k": 1}),
        ("mondrian", {"k": 2}),
        ("mondrian", {"quasi_identifiers": "a.age"}),
        ("microaggregation", {"k": 4}),
        ("additive-noise", {"strength": 0.05}),
        ("rank-swap", {"window_percent": 1}),
    ],
)
def test_a_table_in_which_a_party_could_find_people_is_refused(merged, tmp_path, method, settings):
    with pytest.raises(PrivacyRefusal):
        published(merged, tmp_path / "t.csv", method, **settings)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("t.xlsx", {}, "ends in .csv or .parquet"),
        ("absent/t.csv", {}, "does not exist"),
        ("t.csv", {"k": 401}, "only 400 rows"),
        ("t.csv", {"spread": True}, "Use --ranges"),
        ("t.csv", {"method": "ipso", "ranges": True}, "forms none"),
    ],
)
def test_bad_requests(merged, tmp_path, name, options, message):
    with pytest.raises(InputError, match=message):
        published(merged, tmp_path / name, **options)


def test_a_failed_write_leaves_the_earlier_file(merged, tmp_path):
    out = tmp_path / "t.csv"
    out.write_text("earlier")
    sheet_path(out).mkdir()
    with pytest.raises(InputError, match="Cannot write"):
        published(merged, out)
    assert out.read_text() == "earlier"
    assert len(list(tmp_path.iterdir())) == 2


@pytest.mark.parametrize("scale", [1, 1e-9, 1e12])
def test_ranges_cover_their_people_and_end_on_nobodys_value(tmp_path, scale):
    rng = np.random.default_rng(0)
    values = scale * np.append(rng.permutation(90) - 20.0, [7.0] * 10)
    # A label of its own for each person lets the test find the rows again.
    frame = pd.DataFrame({"a.x": values, "b.z": rng.normal(size=100), "y": range(100)})
    table = published(frame, tmp_path / "t.csv", ranges=True)[0].sort_values("y")
    ends = np.array([re.findall(r"[^][, ]+", cell) * 2 for cell in table["a.x"]], object)
    low, high = (np.array([float(found[i]) for found in ends]) for i in (0, 1))
    assert ((low <= values) & (values <= high)).all()
    assert set(values) & {*low, *high} <= {7.0 * scale}
    assert np.median(high - low) < 45 * scale


def test_dates_and_sets_are_written_as_text(merged, tmp_path):
    merged["b.seen"] = pd.date_range("2020-01-01", periods=400)
    table, _ = published(merged, tmp_path / "t.csv", ranges=True)
    assert table["b.seen"].str.fullmatch(r"\[20\d\d-\d\d-\d\d, 20\d\d-\d\d-\d\d\]").all()
    assert set(table["b.job"].dropna()) == {"crew", "lead", "{crew | lead}"}


@pytest.mark.parametrize("ranges", [False, True])
def test_a_rare_category_appears_nowhere(merged, tmp_path, ranges):
    merged.loc[0, "a.town"] = "Planted"
    out = tmp_path / "t.parquet"
    table, _ = published(merged, out, ranges=ranges)
    assert not table["a.town"].astype(str).str.contains("Planted|rare").any()
    assert b"Planted" not in out.read_bytes()
    assert pq.read_schema(out).names == [*COLUMNS, "y"]


def test_text_cannot_run_as_a_formula(merged, tmp_path):
    merged["b.job"] = merged["b.job"].replace("lead", "=1+1")
    table, _ = published(merged, tmp_path / "t.csv")
    assert set(table["b.job"].dropna()) == {"crew", "'=1+1"}


@pytest.mark.parametrize("method", ["mondrian", "controlled-noise"])
def test_a_study_is_published_as_one_table_only(federation, tmp_path, method):
    federation.open()
    federation.run(allow_publish=True)
    first, again, other = (tmp_path / f"{name}.csv" for name in ("first", "again", "other"))
    command = ("ppdm-server", "publish", "study", "--home", federation.home.path, "--method")
    for out in (first, again):
        run(*command, method, "--out", out)
    assert first.read_bytes() == again.read_bytes()
    refused = run(*command, "microaggregation", "--out", other, status=3)
    assert "already published" in refused.stderr and not list(tmp_path.glob("*other*"))
    assert os.name != "posix" or not first.stat().st_mode & 0o077
