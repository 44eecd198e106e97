"""Who sends what in a round, and what it costs. Both sides work that out from public facts."""

from __future__ import annotations

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from ppdm.common.basics import limits
from ppdm.common.model.queries import Band, Banding, Classes, Count
from ppdm.common.model.rounds import AnyQuery, Round
from ppdm.common.model.row_queries import (
    Calibration,
    Correlation,
    CrossCount,
    Items,
    LogOdds,
    MergedBound,
    OwnPatterns,
    Rules,
)
from ppdm.common.model.study_config import StudyConfig
from ppdm.secure.budget import Spending, free_counts
from ppdm.secure.count import CLAMPING_DELTA, CountPlan
from ppdm.secure.densities import DensityPlan


@dataclass(frozen=True)
class Planned:
    query: AnyQuery
    name: str
    """Its step, round, place and digest, to which its masks and its noise are bound."""
    sums: list[CountPlan | DensityPlan]
    answered_at: tuple[str, ...]
    """The parties that answer it in their note. It then has no sums."""

    def concerns(self, party: str) -> bool:
        return party in self.answered_at or any(party in each.senders for each in self.sums)


@dataclass(frozen=True)
class RoundPlan:
    round: Round
    name: str
    config: StudyConfig
    people: int

    @cached_property
    def queries(self) -> list[Planned]:
        planned = []
        for place, query in enumerate(self.round.queries):
            # Each party sees a model in its own units.
            text = query.model_dump_json(exclude={"tree", "shown", "linear"})
            name = f"{self.name} {place} {self.people} {hashlib.sha256(text.encode()).hexdigest()}"
            is_noted = isinstance(query, Banding | Classes | Correlation | OwnPatterns)
            at_home = self._seats([query.party]) if is_noted else ()  # type: ignore[union-attr]
            planned.append(Planned(query, name, list(self._sums(query)), at_home))
        return planned

    def words(self, party: str) -> int:
        return sum(each.words for q in self.queries for each in q.sums if party in each.senders)

    @cached_property
    def cost(self) -> Spending:
        spent: dict[str, float] = defaultdict(int)
        for planned in self.queries:
            query = planned.query
            if isinstance(query, Count | CrossCount | Banding | Classes) and query.rho:
                is_split = isinstance(query, Count) and query.rows != "all"
                spent[query.rows if is_split else "everyone"] += query.rho  # type: ignore[union-attr]
                spent["delta"] += query.delta if isinstance(query, Banding) else CLAMPING_DELTA
            elif isinstance(query, CrossCount) and not query.is_of_release:
                widths = [d.used if isinstance(d, Items) else d.width for d in query.digits]
                spent["exact_counts"] += free_counts(widths)
            elif isinstance(query, Rules):
                spent["exact_counts"] += rule_counts(len(planned.sums), query.classes)
            elif isinstance(query, LogOdds):
                spent["exact_counts"] += rule_counts(query.width, 2)
        return Spending(**spent)

    def _sums(self, query: AnyQuery) -> Iterator[CountPlan | DensityPlan]:
        holder, audited = self.round.label_holder, min(self.people, limits.AUDIT_ROWS)
        if isinstance(query, Count):
            parties = {bands.party for digit in query.digits for bands in digit.columns}
            senders = self._seats({holder, *parties, *self.config.cohort_parties})
            people = min(query.sample or self.people, self.people)
            yield CountPlan(people, query.shape, senders, query.rho)
        elif isinstance(query, CrossCount):
            owners = [d.bands.party if isinstance(d, Band) else d.party for d in query.digits]
            yield CountPlan(
                audited, query.shape, self._seats([*owners, query.trained_at]), query.rho
            )
        elif isinstance(query, Rules):
            for _, tested in query.leaves():
                yield CountPlan(audited, (query.classes, 2), self._seats([holder, *tested]), None)
        elif isinstance(query, LogOdds):
            yield CountPlan(audited, (query.width, 2, 2), self._seats([holder, *query.spans]), None)
        elif isinstance(query, Calibration | MergedBound):
            sums = len(query.strengths) * len(query.sizes) if isinstance(query, Calibration) else 1
            yield from [DensityPlan(self.config.seats, query.grid, query.draws)] * sums

    def _seats(self, parties: Iterable[str | None]) -> tuple[str, ...]:
        """Sites answer for their party."""
        wanted = set(parties)
        return tuple(seat for seat in self.config.seats if self.config.party_of(seat) in wanted)


def rule_counts(leaves: int, classes: int) -> int:
    """A tree is a table of its leaves by class, for training rows and for test rows.

    Only the classes' totals are known, as a leaf's own total is a count across parties.
    """
    return 2 * classes * (leaves - 1)
