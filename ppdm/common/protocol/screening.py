"""A round of screening: tables of a column and the label, or of two columns.

A table across parties is a masked sum for each row, in a shuffled order. The parties' parts add up
to the number of the row's cell. A label holder adds a large random number to each row that does
not train, so the aggregator learns nothing of those. An upload is these sums, then `OwnStatistics`.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeInt, model_validator

from ppdm.common.basics import limits
from ppdm.common.basics.frozen import Frozen
from ppdm.common.model.metrics import Share
from ppdm.common.protocol.counts import CELL_BYTES, ColumnRef, free_counts

MAX_BANDS = 8

Subject = Annotated[tuple[ColumnRef, ...], Field(min_length=1, max_length=2)]
"""One column, to be counted against the label, or two, against each other."""


@dataclass(frozen=True)
class ScreeningQuery:
    number: int
    columns: Subject
    senders: tuple[str, ...]
    """With one sender the table stays at home, and only its correlations leave."""
    gatekeeper: str | None
    """The sender that knows which rows train."""

    @property
    def is_counted(self) -> bool:
        return len(self.senders) > 1


class OwnStatistics(Frozen):
    class_counts: tuple[NonNegativeInt, ...] = Field((), max_length=limits.MAX_CLASSES)
    """Among the screened training rows, from a label holder."""
    correlations: tuple[tuple[Share, ...], ...]
    """For each table that stayed at home: one for each class, or one for a pair."""


class ScreeningPlan(Frozen):
    format: Literal[1] = 1
    rows: int = Field(ge=1, le=limits.AUDIT_ROWS)
    classes: int = Field(ge=1, le=limits.MAX_CLASSES)
    label_holders: tuple[str, ...] = Field(min_length=1, max_length=limits.MAX_PARTIES)
    bands: int = Field(ge=2, le=MAX_BANDS)
    """For a table that is counted across parties."""
    subjects: tuple[Subject, ...] = Field(max_length=limits.MAX_COLUMNS * limits.MAX_PARTIES)

    def queries(self) -> Iterator[ScreeningQuery]:
        for number, columns in enumerate(self.subjects):
            senders = list(dict.fromkeys(column.party for column in columns))
            gatekeeper = next((party for party in senders if party in self.label_holders), None)
            is_own_pair = len(columns) == 2 and len(senders) == 1
            if gatekeeper is None and not is_own_pair:
                gatekeeper = self.label_holders[0]
                senders.append(gatekeeper)
            yield ScreeningQuery(number, columns, tuple(senders), gatekeeper)

    def queries_of(self, party: str) -> list[ScreeningQuery]:
        return [query for query in self.queries() if party in query.senders]

    def shape(self, query: ScreeningQuery) -> tuple[int, int]:
        return self.bands, self.classes if len(query.columns) == 1 else self.bands

    def exact_counts(self) -> int:
        return sum(free_counts(self.shape(query)) for query in self.queries() if query.is_counted)

    def sums_size(self, party: str) -> int:
        return sum(query.is_counted for query in self.queries_of(party)) * self.rows * CELL_BYTES

    @model_validator(mode="after")
    def _asks_once(self) -> Self:
        if any(len(set(columns)) < len(columns) for columns in self.subjects):
            raise ValueError("it pairs a column with itself")
        if len(set(map(frozenset, self.subjects))) < len(self.subjects):
            raise ValueError("it asks for a table twice")
        return self
