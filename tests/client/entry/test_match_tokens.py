import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from benchmarks.identities import FIELDS, identities
from benchmarks.matching import FEBRL_FIELDS, febrl, linked, made_up, precision_and_recall
from ppdm.client.entry.match_tokens import MatchTokens, check_matchable
from ppdm.client.study_key import StudyKey
from ppdm.common.basics.errors import InputError
from ppdm.common.data.cells import Texts
from ppdm.common.model.match_keys import match_keys

FOUR = FIELDS[:4]


def fields_of(frame, names=FOUR):
    return {name: Texts.of(pa.array(frame[name])) for name in names}


def tokens_of(frame, party="a", key=bytes(32)):
    each_key = MatchTokens(StudyKey(key), fields_of(frame)).each_key(party, np.arange(len(frame)))
    return np.stack(list(each_key), axis=1)


@pytest.mark.parametrize(("fields", "least_recall"), [(4, 0.90), (6, 0.99)])
def test_accuracy_on_febrl(shared, fields, least_recall):
    tables = febrl(shared, seed=0)
    precision, recall = precision_and_recall(tables, linked(tables, FEBRL_FIELDS[:fields]))
    assert precision >= 0.995 and recall >= least_recall


def test_members_of_one_household_are_not_taken_for_each_other():
    tables = made_up(4000, household=3.0)
    precision, recall = precision_and_recall(tables, linked(tables, FIELDS))
    assert precision >= 0.995 and recall >= 0.97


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
        "3 rows cannot be matched, having fewer than 3 of the fields."
    ]
    with pytest.raises(InputError, match="Nobody has 3"):
        check_matchable(fields_of(people[:3]))
