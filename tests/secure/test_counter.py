"""The stand-in for a federation, on which other tests of privacy rest."""

import numpy as np
import pandas as pd
import pytest

from ppdm.common.model.asking import count, cut
from ppdm.common.model.bands import Bands
from ppdm.common.model.queries import Band, Banding, Count
from ppdm.common.model.study_config import StudyConfig
from tests.support.counter import Counter

CONFIG = StudyConfig(name="study", label="y", parties=("a", "b"))


def parties(first_age=30.0):
    ages = np.r_[first_age, np.arange(999.0) % 80]
    return {"a": pd.DataFrame({"y": np.arange(1000) % 2}), "b": pd.DataFrame({"age": ages})}


def by_class(facts):
    [ages] = yield from cut([Banding(party="b", column="age", bands=4, rho=0.1, delta=1e-9)])
    digits = [Band.of(ages), Band.named(facts.label)]
    shares = {"all": 0.2, "training": 0.3, "test": 0.4}
    return (yield from count([Count(digits=digits, rho=r, rows=n) for n, r in shares.items()]))


def test_counts_each_part_and_charges_the_dearer():
    counter = Counter(parties(), "y", CONFIG, share_units=False)
    answers = counter.run(by_class(counter.facts))
    assert [counter.true_table(query).sum() for query, _ in counter.rounds[1]] == [1000, 700, 300]
    assert [answer.variance for answer in answers] == [2 / 0.2, 2 / 0.3, 2 / 0.4]
    assert counter.rho == pytest.approx(0.7)
    assert counter.replay(by_class, parties(first_age=1e9)) == 2


def test_replay_finds_an_edge_that_was_read_from_the_data():
    def leaky(tables):
        ages = Bands.listed("b", "age", "number", [tables["b"].age.max()])
        return lambda facts: count([Count(digits=[Band.of(ages)], rho=1)])

    counter = Counter(parties(), "y", CONFIG)
    counter.run(leaky(parties())(counter.facts))
    with pytest.raises(AssertionError, match="a query depends on the data"):
        counter.replay(leaky(parties(1e9)), parties(1e9))
