import numpy as np
import pandas as pd
import pyreadstat
import pytest

import ppdm
from ppdm.readers.formats.stored_times import as_time


@pytest.mark.parametrize(("name", "rows"), [("deleted-rows", 32), ("deleted-rows-compressed", 3)])
def test_people_who_were_deleted_in_sas_stay_deleted(shared, name, rows):
    assert len(ppdm.read_table(shared / "cases" / f"{name}.sas7bdat")) == rows


def transport(path, frame, name="DATA", version=5, **how):
    pyreadstat.write_xport(frame, str(path), table_name=name, file_format_version=version, **how)
    return path


PATIENTS = pd.DataFrame(
    {"ID": np.arange(100.0), "AGE": 30.0, "DIAG": ["chronic kidney disease", *["flu"] * 99]}
)


def test_a_transport_file_keeps_its_last_row(tmp_path, read):
    assert read(transport(tmp_path / "a.xpt", PATIENTS))["ID"] == list(range(100))


def test_a_file_that_is_cut_short_loses_no_rows_silently(tmp_path, refusal):
    PATIENTS.to_stata(stata := tmp_path / "a.dta", version=118)
    for path in (transport(tmp_path / "a.xpt", PATIENTS), stata):
        assert "cut short" in refusal(path.read_bytes()[:-1001])


def test_one_member_of_a_transport_file_is_read(tmp_path, read, refusal, caplog):
    first = transport(tmp_path / "a.xpt", PATIENTS, "PATIENTS").read_bytes()
    second = transport(tmp_path / "b.xpt", pd.DataFrame({"N": [1.0, 2.0]}), "VISITS").read_bytes()
    both = first + second[240:]
    assert read(both)["ID"] == list(range(100)) and "--table" in caplog.text
    assert read(both, table="visits") == read(both, table=2) == {"N": [1, 2]}
    assert "'VISITS'" in refusal(both, table="visit")


@pytest.mark.parametrize("version", [5, 8])
def test_sas_formats_give_dates_and_durations(tmp_path, read, version):
    frame = pd.DataFrame({"D": [21915.0, None], "M": 21915.0, "S": 21915.5 * 86400, "T": 90_000.0})
    frame["U"] = frame["S"]
    forms = {"D": "DATE9.", "M": "MONYY7.", "S": "E8601DT19.", "T": "TIME8.", "U": "DTDATE9."}
    table = read(transport(tmp_path / "a.xpt", frame, version=version, variable_format=forms))
    assert table["D"] == ["2020-01-01", None] and table["M"][0] == "2020-01-01"
    assert table["S"][0] == table["U"][0] == "2020-01-01 12:00:00" and table["T"][
        0
    ] == pytest.approx(25 / 24)


def test_spss_formats_give_dates_and_durations(tmp_path, read):
    hours, day = (
        np.array([1, 25, 50, 1.5]),
        (pd.Timestamp("2020") - pd.Timestamp("1582-10-14")).days,
    )
    frame = pd.DataFrame({"stay": hours * 3600} | dict.fromkeys("bcw", day * 86400.0))
    forms = {"stay": "TIME8", "b": "MOYR8", "c": "QYR8", "w": "WKYR10"}
    pyreadstat.write_sav(frame, str(path := tmp_path / "a.sav"), variable_format=forms)
    table = read(path)
    assert table["stay"] == pytest.approx(hours / 24)
    assert table["b"] == table["c"] == table["w"] == ["2020-01-01"] * 4


@pytest.mark.parametrize("period", ["td", "tc", "tw", "tm", "tq", "th", "ty"])
def test_stata_dates_agree_with_pandas(tmp_path, period):
    frame = pd.DataFrame({"when": pd.to_datetime(["1951-08-20", None, "2020-12-25"])})
    frame.to_stata(path := tmp_path / "a.dta", write_index=False, convert_dates={"when": period})
    assert ppdm.read_table(path)["when"].equals(pd.read_stata(path)["when"].astype("M8[us]"))


@pytest.mark.parametrize(
    ("package", "form"),
    [
        ("sas", "DOLLAR8.2"),
        ("sas", "DTHCAUS."),
        ("sas", "DTYPE8."),
        ("spss", "DOT8"),
        ("stata", "%9.0g"),
    ],
)
def test_other_formats_are_no_time(package, form):
    assert as_time(np.ones(1), package, form) is None


def test_an_old_stata_file_takes_an_encoding(tmp_path, read, refusal, caplog):
    frame = pd.DataFrame({"city": ["Москва".encode("cp1251").decode("latin-1")]})
    frame.to_stata(path := tmp_path / "a.dta", write_index=False, version=117)
    assert read(path, encoding="cp1251") == {"city": ["Москва"]} and not caplog.text
    assert read(path) and "--encoding" in caplog.text
    assert "--encoding" in (message := refusal(path, encoding="utf-8")) and "damaged" not in message


def test_a_transport_file_that_is_not_utf8(tmp_path, read, caplog):
    content = transport(tmp_path / "a.xpt", pd.DataFrame({"T": ["K#ln"]})).read_bytes()
    assert read(content.replace(b"K#ln", b"K\xf6ln")) == {"T": ["Köln"]}
    assert "--encoding" in caplog.text
