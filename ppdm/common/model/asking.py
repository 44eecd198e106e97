"""An analysis is a generator: it yields a round of queries, and is sent their answers.

The aggregator may run it again from the start at any time, with the answers that it has stored.
So an analysis must be a pure function of its answers: no clock, and no unseeded draw.
"""

from __future__ import annotations

from collections.abc import Generator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, TypeAlias, TypeVar

from ppdm.common.data.table import Floats, Kind
from ppdm.common.model.bands import Bands
from ppdm.common.model.queries import Banding, Count, Query
from ppdm.common.model.study_config import StudyConfig

Result = TypeVar("Result")
Asking: TypeAlias = Generator[Sequence[Query], Sequence[Any], Result]


@dataclass(frozen=True, eq=False)
class Counts:
    """The answer to a `Count`: unclipped, so a cell may be negative."""

    cells: Floats
    variance: float
    """Of the noise in each cell, which is independent of all other noise."""


@dataclass(frozen=True)
class PublicFacts:
    """All that an analysis may know before it asks."""

    config: StudyConfig
    people: int
    """The study's rows, from which a sample is taken. A cohort's size is not public."""
    columns: Mapping[str, Kind]
    """What the parties offer, as PARTY.COLUMN, without the label."""
    label: Bands
    """Its classes, at the party whose label is counted."""
    bands: Mapping[str, Bands]
    """Those of each column that the study file names, with their names shown."""
    cohort_parties: frozenset[str] = frozenset()
    held_back: frozenset[str] = frozenset()
    """Those of `columns` that tables and ratios may count, and no model may read."""
    unlabelled: int = 0
    """Those of `people` who are in no count. Only a plain study has any."""

    def for_tables(self) -> PublicFacts:
        """Every table adds up to `people`."""
        return replace(self, people=self.people - self.unlabelled, unlabelled=0)

    def for_models(self) -> PublicFacts:
        offered = {name: kind for name, kind in self.columns.items() if name not in self.held_back}
        return replace(self, columns=offered)

    def senders(self, count: Count) -> set[str]:
        parties = {bands.party for digit in count.digits for bands in digit.columns}
        parties |= self.cohort_parties | {self.label.party}
        return {seat for party in parties for seat in self.config.sites.get(party, (party,))}

    def variance(self, count: Count) -> float:
        """A table across parties has two layers of noise: the parties' and the aggregator's."""
        return (1 if len(self.senders(count)) == 1 else 2) / count.rho


def count(queries: Sequence[Count]) -> Asking[list[Counts]]:
    return list((yield queries)) if queries else []


def cut(queries: Sequence[Banding]) -> Asking[list[Bands]]:
    return list((yield queries)) if queries else []


def together(*analyses: Asking[Any]) -> Asking[list[Any]]:
    """Each one's result. A round carries the next queries of all that have not finished."""
    results: list[Any] = [None] * len(analyses)
    answers: dict[int, Any] = dict.fromkeys(range(len(analyses)))
    while True:
        asked = {}
        for place, answer in answers.items():
            try:
                asked[place] = analyses[place].send(answer)
            except StopIteration as end:
                results[place] = end.value
        if not asked:
            return results
        received = iter((yield [query for queries in asked.values() for query in queries]))
        answers = {place: list(islice(received, len(own))) for place, own in asked.items()}
