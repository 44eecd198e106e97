"""A federation in memory, for tests and benchmarks of analyses that ask for noisy counts.

counter = Counter({"hospital": left, "insurer": right}, "dead", config)
result = counter.run(analysis(counter.facts))
counter.replay(analysis, {"hospital": left_with_one_row_changed, "insurer": right})
"""

import dataclasses
import math

import numpy as np
import pandas as pd
from pydantic import BaseModel

from ppdm.common.basics.names import qualified, unqualified
from ppdm.common.data.cells import texts_of
from ppdm.common.data.frames import table_from_frame
from ppdm.common.data.table import Numbers, Table
from ppdm.common.model.asking import Counts, PublicFacts
from ppdm.common.model.bands import Bands
from ppdm.common.model.queries import Banding, Count
from ppdm.secure.keystream import Keystream
from ppdm.secure.noise import discrete_gaussian
from ppdm.secure.private_bands import private_bands


class Counter:
    """Row i is the same person at every party. Rows without a label are left out.

    `seed` keys the noise, and `split_seed` the study's order and its test rows. `cohort` is a mask
    of the rows. Without `share_units`, a `Banding` that is not shown is answered with hidden units.
    """

    def __init__(
        self,
        parties,
        label,
        config,
        *,
        seed=0,
        split_seed=0,
        cohort=None,
        cohort_parties=(),
        share_units=True,
        min_people=10,
    ):
        self._label, self._config, self._seed = label, config, seed
        self._options = {"split_seed": split_seed, "cohort_parties": cohort_parties}
        self._cohort, self._share_units, self._min_people = cohort, share_units, min_people
        tables = {
            party: table if isinstance(table, Table) else table_from_frame(table)
            for party, table in parties.items()
        }
        holder = next(party for party, table in tables.items() if label in table)
        classes = tables[holder][label]
        if isinstance(classes, Numbers):
            classes = texts_of(classes).categories()
        tables[holder] = tables[holder].updated({label: classes})
        labelled, names = ~classes.missing, classes.compact().names
        self.tables = {party: table.take(labelled) for party, table in tables.items()}
        people = int(labelled.sum())
        self.in_cohort = (np.ones_like(labelled) if cohort is None else np.asarray(cohort))[
            labelled
        ]
        self._place = _shuffled(people, "order", split_seed)
        tested = int(people * config.test_share)
        self.is_test = _shuffled(people, "split", split_seed) < tested
        columns = {
            qualified(party, name): column.kind
            for party, table in self.tables.items()
            for name, column in table.items()
            if name != label
        }
        listed = {
            name: Bands.listed(*unqualified(name), columns[name], entry)
            for name, entry in config.bands.items()
        }
        label_bands = Bands.listed(holder, label, "category", names)
        self.facts = PublicFacts(
            config, people, columns, label_bands, listed, frozenset(cohort_parties)
        )
        self.rounds = []
        """For each round, its (query, answer) pairs."""
        self.result = None
        self._units, self._codes = {}, {}

    @property
    def asked(self):
        return [pair for pairs in self.rounds for pair in pairs]

    @property
    def rho(self):
        """What all rows cost, plus the dearer of training and test."""
        spent = {"all": 0.0, "training": 0.0, "test": 0.0}
        for query, _ in self.asked:
            spent[getattr(query, "rows", "all")] += query.rho
        return spent["all"] + max(spent["training"], spent["test"])

    @property
    def delta(self):
        return sum(query.delta for query, _ in self.asked if isinstance(query, Banding))

    def run(self, asking):
        self.result = _driven(asking, self.answer)
        return self.result

    def answer(self, queries):
        """One round."""
        answers = []
        for place, query in enumerate(queries):
            stream = Keystream(b"noise", self._seed, len(self.rounds), place)
            if isinstance(query, Count):
                true, variance = self.true_table(query), self.facts.variance(query)
                noise = discrete_gaussian(stream, variance, true.size).reshape(true.shape)
                answers.append(Counts((true + noise).astype(float), variance))
            else:
                column = self.tables[query.party][query.column]
                bands = private_bands(column, query, stream, self._min_people)
                bands = bands.replace(source=f"{len(self.rounds)}.{place}")
                self._units[bands.source] = bands
                answers.append(bands if query.is_shown or self._share_units else bands.hidden())
        self.rounds.append(list(zip(queries, answers, strict=True)))
        return answers

    def shown(self, bands):
        """With the units that its party kept."""
        return self._units[bands.source] if bands.is_hidden else bands

    def codes_of(self, bands):
        bands = self.shown(bands)
        if bands not in self._codes:
            self._codes[bands] = bands.codes(self.tables[bands.party][bands.column])
        return self._codes[bands]

    def true_table(self, count):
        is_counted = self.in_cohort & (self._place < (count.sample or self.facts.people))
        if count.rows != "all":
            is_counted &= self.is_test == (count.rows == "test")
        digits = [
            sum(digit.codes(party, self.codes_of) for party in {b.party for b in digit.columns})
            for digit in count.digits
        ]
        is_counted &= np.min(digits, axis=0) >= 0
        cells = np.ravel_multi_index([codes[is_counted] for codes in digits], count.shape)
        return np.bincount(cells, minlength=math.prod(count.shape)).reshape(count.shape)

    def replay(self, analysis, parties, *, cohort=None):
        """Run `analysis(facts)` on tables that differ in one person, with the recorded answers.

        Every query and the result must be as in the one `run` before. Gives the number of true
        tables that moved, so that a test can tell that its neighbour mattered.
        """
        cohort = self._cohort if cohort is None else cohort
        other = Counter(parties, self._label, self._config, cohort=cohort, **self._options)
        assert other.facts == self.facts, "the public facts differ"
        other._units, rounds, moved = self._units, iter(self.rounds), []

        def recorded(queries):
            pairs = next(rounds, None)
            assert pairs is not None, "the neighbour asks for more rounds"
            assert list(queries) == [query for query, _ in pairs], "a query depends on the data"
            for query in queries:
                if isinstance(query, Count):
                    change = other.true_table(query) - self.true_table(query)
                    assert change[change > 0].sum() <= 1, "more than one person entered cells"
                    assert change[change < 0].sum() >= -1, "more than one person left cells"
                    moved.append(change.any())
            return [answer for _, answer in pairs]

        result = _driven(analysis(other.facts), recorded)
        assert next(rounds, None) is None, "the neighbour asks for fewer rounds"
        np.testing.assert_equal(_plain(result), _plain(self.result), "the result differs")
        return sum(moved)


def _driven(asking, answer):
    answers = None
    while True:
        try:
            queries = asking.send(answers)
        except StopIteration as end:
            return end.value
        answers = answer(queries)


def _shuffled(people, *purpose):
    return np.argsort(Keystream(b"study", *purpose).words(people), kind="stable")


def _plain(value):
    """As the dicts, lists and arrays that numpy can compare."""
    if isinstance(value, pd.DataFrame | pd.Series):
        return _plain(value.to_dict())
    if isinstance(value, BaseModel):
        return _plain(dict(value))
    if dataclasses.is_dataclass(value):
        return {f.name: _plain(getattr(value, f.name)) for f in dataclasses.fields(value)}
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return [_plain(item) for item in value] if isinstance(value, list | tuple) else value
