import pandas as pd
import pyarrow as pa
import pytest

from ppdm.common.basics.errors import InputError
from ppdm.common.data.cells import Texts
from ppdm.common.model.options import PartyOptions
from ppdm.readers.matchable import load_matchable
from ppdm.readers.people.match_fields import normalised

MATCH_ON = ("surname", "birth_date", "postcode")
TABLE = (
    "Last,birth_date,postcode,cost,sick\nO'Neill,25/03/1961,0800,3,y\nLi,01/02/2003,ab1 2cd,4,n\n"
)


def forms(field, cells, date_format=None):
    return normalised(field, "c", Texts.of(pa.array(cells)), date_format).cells().to_pylist()


def read(source, match=("surname=last",), **given):
    options = PartyOptions(match=match, **given)
    dataset = load_matchable(source, options.roles("sick"), options, MATCH_ON)
    return dataset, {field: own.cells().to_pylist() for field, own in dataset.match_fields.items()}


def test_spellings_of_one_name_agree():
    assert set(forms("surname", ["Zoë-Strauß ", "ZOE STRAUSS", "zoe\u0308strauss"])) == {
        "zoestrauss"
    }
    assert forms("surname", ["Søren", "王", "Unknown", "-"]) == ["soren", "王", None, None]


@pytest.mark.parametrize(
    ("cell", "date_format"),
    [
        ("1961-03-25", None),
        ("19610325", None),
        ("19610325.0", None),
        ("25.03.1961, 00:00", None),
        ("25/03/61", None),
        ("3/25/1961", None),
        ("25 Mar 1961", None),
        ("1961-03-25T00:30:00+02:00", None),
        ("25031961", "%d%m%Y"),
        ("1961-03-25", "%d/%m/%Y"),
    ],
)
def test_forms_of_one_birth_date_agree(cell, date_format):
    for heading in ("date_of_birth", "patient_dob", "urodzony"):
        assert forms(heading, [cell], date_format) == ["610325"]


@pytest.mark.parametrize("zone", ["Europe/Berlin", "America/New_York", "Asia/Kolkata", "NZ", "UTC"])
def test_a_time_zone_moves_no_birthday(tmp_path, zone):
    born = pd.to_datetime(["1993-02-14", "1989-07-01"]).tz_localize(zone)
    frame = pd.DataFrame({"last": "Li", "birth_date": born, "postcode": "1", "sick": ["y", "n"]})
    frame.to_parquet(tmp_path / "t.parquet")
    frame.assign(birth_date=born.tz_convert("UTC")).to_csv(tmp_path / "t.csv", index=False)
    at_night = frame.assign(birth_date=born + pd.to_timedelta([7, 1430], "min"))
    for source in (frame, at_night, tmp_path / "t.parquet", tmp_path / "t.csv"):
        assert read(source)[1]["birth_date"] == ["930214", "890701"]


def test_a_time_of_birth_moves_no_birthday():
    for clocks in (["12:00"], ["23:59:59"], ["14:00", "15:00", "22:00", "23:00", "23:12"]):
        assert set(forms("dob", [f"1961-03-25 {clock}" for clock in clocks])) == {"610325"}


def test_a_field_with_a_few_dates_is_no_date():
    cells = ["1 May 12", "3 High St", "4 Low Rd"]
    assert forms("street", cells) == ["1may12", "3highst", "4lowrd"]


def test_a_birth_date_is_never_guessed():
    assert forms("dob", ["1961-03-25", "1900-01-01", "1961-13-25"]) == ["610325", None, "611325"]
    for cell in ("01/02/1961", "25031961", "22365"):
        with pytest.raises(InputError, match="--date-format") as refusal:
            forms("dob", [cell])
        assert cell not in str(refusal.value)


def test_the_fields_are_set_apart_and_a_frame_gives_the_same(saved):
    dataset, fields = read(saved(TABLE), drop=("postcode",), keep=("cost",))
    assert list(dataset.features) == ["cost"] and dataset.ids is None
    assert fields == {
        "surname": ["oneill", "li"],
        "birth_date": ["610325", "030201"],
        "postcode": ["800", "ab12cd"],
    }
    frame = pd.read_csv(saved(TABLE), parse_dates=["birth_date"], dayfirst=True)
    assert read(frame)[1] == fields


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({"match": ()}, "--match surname=COL"),
        ({"match": ("surname=name",)}, "no column 'name'"),
        ({"match": ("surname=postcode",)}, "a column of its own"),
        ({"keep": ("postcode",)}, "never released"),
    ],
)
def test_wrong_options_are_explained(saved, given, expected):
    with pytest.raises(InputError, match=expected):
        read(saved(TABLE), **given)


def test_no_summary_of_a_field_is_released(saved):
    path = saved("id,last,birth_date,postcode,cost\n1,a,19610325,11,3\n1,a,19610325,22,4\n")
    with pytest.raises(InputError, match="--match 'postcode=postcode_last'"):
        read(path, per_person=("cost=sum",))
    dataset, fields = read(
        path,
        ("surname=last_last", "postcode=postcode_last"),
        per_person=("cost=sum", "last=first", "last=last", "postcode=first", "postcode=last"),
    )
    assert list(dataset.features) == ["cost_sum"] and fields["postcode"] == ["22"]
