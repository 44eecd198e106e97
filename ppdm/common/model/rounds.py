"""A round of queries, and the note that ends a party's answers to it.

An upload holds the party's words for each sum that it takes part in, in order, and then the note.
"""

from __future__ import annotations

from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeFloat

from ppdm.common.basics.frozen import Frozen
from ppdm.common.model.bands import Bands
from ppdm.common.model.queries import Banding, Classes, Count
from ppdm.common.model.row_queries import LogOdds, RowQuery, Rules
from ppdm.common.model.units import with_conditions_of

AnyQuery = Count | Banding | Classes | RowQuery
Figures = tuple[NonNegativeFloat, ...]


class Round(Frozen):
    format: Literal[1] = 1
    label_holder: str
    """The party whose label is counted."""
    queries: tuple[Annotated[AnyQuery, Field(discriminator="query")], ...] = Field(min_length=1)

    def seen_by(self, party: str) -> Self:
        """A party sees its own conditions in released units, and no other party's."""

        def seen(query: AnyQuery) -> AnyQuery:
            if isinstance(query, LogOdds):
                return query.replace(linear=query.linear.part_of(party, with_intercept=False))
            if not isinstance(query, Rules) or query.shown is None:
                return query
            return query.replace(
                tree=with_conditions_of(party, query.tree, query.shown), shown=None
            )

        return self.model_copy(update={"queries": tuple(map(seen, self.queries))})


class HomeAnswers(Frozen):
    """To the queries that a party answers by itself, in order."""

    answers: tuple[Bands | Figures, ...]
