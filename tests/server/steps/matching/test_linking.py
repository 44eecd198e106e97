import numpy as np

from ppdm.common.model.match_keys import KeyGroup
from ppdm.server.steps.matching.linking import Links


def places(**tokens):
    """Each party's tokens, with a row for each key."""
    people = {party: len(own[0]) for party, own in tokens.items()}
    groups = [KeyGroup(())] * len(tokens["a"])
    links = Links(people, groups, lambda p, key: np.array(tokens[p][key], np.uint64))
    return {party: own.tolist() for party, own in links.places("a").items()}


def test_a_stronger_key_wins_and_nobody_is_linked_twice():
    assert places(a=[[1, 2], [7, 8]], b=[[3, 1], [7, 8]])["b"] == [1, -1]
    assert places(a=[[1, 1]], b=[[1, 1]])["b"] == [0, -1]


def test_records_meet_by_way_of_a_third():
    assert places(a=[[1], [4]], b=[[1], [5]], c=[[2], [5]]) == {"a": [0], "b": [0], "c": [0]}


def test_two_records_of_one_party_never_become_one_person():
    found = places(a=[[1], [9]], b=[[2], [9]], c=[[1, 2], [5, 6]])
    assert found == {"a": [0], "b": [-1], "c": [0]}
