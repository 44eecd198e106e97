import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from benchmarks.identities import FIELDS, identities
from benchmarks.matching import FEBRL_FIELDS, febrl, linked, made_up, precision_and_recall
from ppdm.client.entry.match_tokens import MatchTokens, check_matchable
from ppdm.common.basics.errors import InputError
from ppdm.common.data.cells import Texts
from ppdm.common.model.match_keys import match_keys
from ppdm.secure.keys import StudyKey

FOUR = FIELDS[:4]


def fields_of(frame, names=FOUR):
    return {name: Texts.of(pa.array(frame[name])) for name in names}


def tokens_of(frame, party="a", key=bytes(32)):
    each_key = MatchTokens(StudyKey(key), fields_of(frame)).each_key(party, np.arange(len(frame)))
    return np.stack(list(each_key), axis=1)


@pytest.mark.parametrize(("fields", "least_recall"), [(4, 0.84), (6, 0.86)])
def test_accuracy_on_febrl(shared, fields, least_recall):
    """It gives a tenth of its people another given name, and those must stay apart."""
    tables = febrl(shared, seed=0)
    precision, recall = precision_and_recall(tables, linked(tables, FEBRL_FIELDS[:fields]))
    assert precision >= 0.995 and recall >= least_recall


def test_members_of_one_household_are_not_taken_for_each_other():
    tables = made_up(4000, household=3.0)
    precision, recall = precision_and_recall(tables, linked(tables, FIELDS))
    assert precision >= 0.995 and recall >= 0.97


def two_parties(ours, theirs, names=FOUR):
    """Whom they link of the first people, whose fields each overwrites, among 200."""
    tables = {"a": identities(200), "b": identities(200)}
    for table, changes in zip(tables.values(), (ours, theirs), strict=True):
        for field, values in changes.items():
            table.loc[: len(values) - 1, field] = values
    headings = dict(zip(FOUR, names, strict=False))
    found = linked({p: t.rename(columns=headings) for p, t in tables.items()}, names)
    assert (found["a"] == found["b"]).all()
    return sorted(set(range(200)) - set(found["a"].astype(int)))


TWINS = (
    "Mira/Jonas Anna/Anton Ella/Emma Tim/Tom Maria/Mario Paul/Paula Eric/Rick "
    "Christian/Christopher Anna-Lena/Anna-Maria Baby-Boy/Baby-Girl Twin-A/Twin-B"
)
SLIPS = (
    "Jonas/Jonsa Jonas/Ojnas Jonas/Xonas Jon/John Anna/Ana Anna/Anma Sara/Sarah "
    "Alexander/Alexandr Zoë/ZOE Mira/Unknown /Mira /"
)


@pytest.mark.parametrize("names", [FOUR, FIELDS, ("Vorname", *FOUR[1:]), ("name", *FOUR[1:])])
def test_twins_stay_apart_and_slips_of_the_finger_link(names):
    ours, theirs = zip(*(pair.split("/") for pair in f"{TWINS} {SLIPS}".split()), strict=True)
    lost = two_parties({"given_name": ours}, {"given_name": theirs}, names)
    assert lost == list(range(TWINS.count("/")))


def test_twins_do_not_meet_by_way_of_a_record_without_a_name():
    tables = {party: identities(50) for party in "abc"}
    for table, name in zip(tables.values(), ("Mira", None, "Jonas"), strict=True):
        table.loc[0, "given_name"] = name
    assert sorted(linked(tables, FOUR)["a"].astype(int)) == list(range(1, 50))


@pytest.mark.parametrize(
    ("field", "values"),
    [
        ("given_name", ["Baby Girl"] * 2),
        ("given_name", ["Unknown"] * 2),
        ("given_name", ["Nomen Nescio"] * 20),
        ("birth_date", ["19700101"]),
        ("birth_date", ["19000101"]),
        ("birth_date", ["19550505"] * 6),
        ("birth_date", [f"19{year}0101" for year in range(71, 91)]),
        ("postcode", ["ZZ99 3VZ"]),
    ],
)
def test_a_placeholder_links_no_strangers_and_parts_no_one(field, values):
    strangers = [f"Q{name}z" for name in identities(len(values), seed=1)["surname"]]
    lost = two_parties({field: values}, {field: values, "surname": strangers})
    assert lost == list(range(len(values)))
    assert two_parties({field: values}, {field: values}) == []


def test_a_common_surname_still_matches_on_three_fields():
    assert two_parties({"surname": ["Boyd"] * 60}, {"surname": ["Boyd"] * 60}, FOUR[:3]) == []


def test_every_key_has_three_fields_and_the_full_one_is_first():
    for count in range(3, 7):
        keys = match_keys(FIELDS[:count])
        assert set(keys[0]) == {(field, "whole") for field in FIELDS[:count]}
        assert min(map(len, keys)) == 3


def test_swapped_names_give_the_same_full_key():
    people = identities(50)
    swapped = people.rename(columns={"given_name": "surname", "surname": "given_name"})
    assert (tokens_of(people)[:, 0] == tokens_of(swapped, "b")[:, 0]).all()


def test_tokens_show_no_frequency_and_no_missing_field():
    people = identities(300, household=2.0)
    people = pd.concat([people, people[:2]], ignore_index=True)
    people.loc[10:40, ["surname", "postcode"]] = None
    ours, theirs = tokens_of(people), tokens_of(people, "b")
    assert len(np.unique(ours)) == ours.size
    assert (ours == tokens_of(people)).all()
    can_match = (ours == theirs).any(axis=1)
    assert np.flatnonzero(~can_match).tolist() == [0, 1, *range(10, 41), 300, 301]
    assert not np.isin(ours, tokens_of(people, key=bytes(range(32)))).any()


def test_fields_that_cannot_tell_people_apart_are_refused():
    people = identities(200)
    with pytest.raises(InputError, match=r"400 of 400 rows agree.*--per-person"):
        check_matchable(fields_of(pd.concat([people, people], ignore_index=True)))
    people.loc[:2, ["surname", "postcode"]] = None
    assert check_matchable(fields_of(people)) == [
        "3 rows cannot be matched, having fewer than 3 of the fields, placeholders aside."
    ]
    assert "twins may be linked" in check_matchable(fields_of(people, FIELDS[1:]))[-1]
    with pytest.raises(InputError, match="Nobody has 3"):
        check_matchable(fields_of(people[:3]))
