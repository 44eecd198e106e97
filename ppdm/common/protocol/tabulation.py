"""Counting for a study's `tables` and `odds_ratios`, in two rounds.

First each party names the bands of its columns. Then it answers a count for each table: its masked
cells, and `OwnTables` after them. Which tables those are follows from the study file, so the
aggregator's plan can ask for no other column and no other bands.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from itertools import combinations
from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from ppdm.common.basics import limits
from ppdm.common.basics.frozen import Frozen
from ppdm.common.basics.names import unqualified
from ppdm.common.model.count_answers import ShownCounts
from ppdm.common.model.study_config import StudyConfig
from ppdm.common.protocol.counts import CELL_BYTES, free_counts

MAX_BANDS = 64
MAX_MODEL_CELLS = 2**21
MAX_MODEL_TABLES = 500
OUTCOME = ""
"""Stands for the label among a query's columns: 1 for its rarer class, and 0 for the other."""

Name = Annotated[str, Field(max_length=limits.MAX_CELL_LENGTH)]


class Bands(Frozen):
    names: tuple[Name, ...] = Field(min_length=1, max_length=MAX_BANDS)
    reference: NonNegativeInt
    sizes: tuple[NonNegativeInt, ...] | None = None
    """For the label alone, whose classes' sizes a report on models gives away."""
    no_record: tuple[NonNegativeInt, PositiveInt] | None = None
    """A band of just the people whom an optional party lacks, and its size, as reported."""

    @model_validator(mode="after")
    def _fits_its_names(self) -> Self:
        last = max(self.reference, self.no_record[0] if self.no_record else 0)
        if last >= len(self.names) or len(self.sizes or self.names) != len(self.names):
            raise ValueError("the bands do not fit their names")
        return self


class Outcome(Frozen):
    name: Name
    people: PositiveInt
    """Those who have a label."""


class Banding(Frozen):
    """A party's first upload."""

    columns: dict[str, Bands]
    """By their names in the study file."""
    outcome: Outcome | None = None
    """From a label holder, for odds ratios, unless a class is too small to name."""


class OwnTables(Frozen):
    """A cross-table of one party's own columns leaves only as it will be shown."""

    tables: tuple[ShownCounts, ...]


class TabulationPlan(Frozen):
    format: Literal[1] = 1
    widths: dict[str, Annotated[int, Field(ge=1, le=MAX_BANDS)]]
    label_holders: tuple[str, ...] = Field(min_length=1, max_length=limits.MAX_PARTIES)
    order: int = Field(ge=2, le=limits.MAX_COVARIATES + 1)
    """The columns in each of the odds ratios' tables, the label included."""
    extra: int = Field(0, ge=0, le=MAX_MODEL_TABLES)
    """So many three-way tables are counted besides, the cheapest first."""


@dataclass(frozen=True)
class Query:
    number: int
    columns: tuple[str, ...]
    shape: tuple[int, ...]
    senders: tuple[str, ...]
    gatekeeper: str | None = None
    """For odds ratios, the sender that leaves out the people who have no label."""

    @property
    def is_counted(self) -> bool:
        return len(self.senders) > 1 or self.gatekeeper is not None


@dataclass(frozen=True)
class Tabulation:
    config: StudyConfig
    plan: TabulationPlan
    people: int

    @property
    def variables(self) -> tuple[str, ...]:
        """The axes of the odds ratios' whole table."""
        return (OUTCOME, *self.config.odds_ratios) if self.config.odds_ratios else ()

    @property
    def model_tables(self) -> int:
        return math.comb(len(self.variables), self.plan.order) + self.plan.extra

    def shape(self, columns: tuple[str, ...]) -> tuple[int, ...]:
        return tuple(2 if name == OUTCOME else self.plan.widths[name] for name in columns)

    def cross_tables(self) -> list[Query]:
        return [
            Query(number, columns, self.shape(columns), _owners(columns))
            for number, columns in enumerate(self.config.tables)
        ]

    def margins(self) -> list[Query]:
        queries, holders = [], self.plan.label_holders
        subsets = [
            *combinations(self.variables, self.plan.order),
            *self.triples()[: self.plan.extra],
        ]
        for number, columns in enumerate(subsets, len(self.config.tables)):
            owners = _owners(columns)
            gatekeeper = next((party for party in owners if party in holders), holders[0])
            senders = tuple(dict.fromkeys((*owners, gatekeeper)))
            queries.append(Query(number, columns, self.shape(columns), senders, gatekeeper))
        return queries

    def triples(self) -> list[tuple[str, ...]]:
        return sorted(combinations(self.variables, 3), key=self.interaction_counts)

    def interaction_counts(self, columns: tuple[str, ...]) -> int:
        """What a table of these columns adds to the tables of all but one of them."""
        return math.prod(width - 1 for width in self.shape(columns))

    def queries_of(self, party: str) -> list[Query]:
        return [q for q in (*self.cross_tables(), *self.margins()) if party in q.senders]

    def sums_size(self, party: str) -> int:
        return sum(query.is_counted for query in self.queries_of(party)) * self.people * CELL_BYTES

    def exact_counts(self) -> int:
        """The margins overlap, so each interaction of two or more columns is counted once."""
        by_size = [1] + [0] * self.plan.order
        for width in self.shape(self.variables):
            for size in range(self.plan.order, 0, -1):
                by_size[size] += by_size[size - 1] * (width - 1)
        of_tables = (free_counts(query.shape) for query in self.cross_tables() if query.is_counted)
        of_extra = map(self.interaction_counts, self.triples()[: self.plan.extra])
        return sum(by_size[2:]) + sum(of_extra) + sum(of_tables)


def _owners(columns: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(unqualified(name)[0] for name in columns if name != OUTCOME))
