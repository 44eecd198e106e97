"""A study's scorecard, as it is saved, sent and shown: points for each band, and their risk."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, NonNegativeFloat, NonNegativeInt, model_validator

from ppdm.common.basics import limits
from ppdm.common.basics.frozen import Frozen
from ppdm.common.data.table import Codes, Floats, Table
from ppdm.common.model.bands import Bands
from ppdm.common.model.queries import CodesOf, Part, Term

LOG_ODDS_PER_POINT = 0.1


def codes_in(table: Table) -> CodesOf:
    """For a table whose names are PARTY.COLUMN, and bands whose units are known."""
    return lambda bands: bands.codes(table[bands.name])


def total_of(parts: Sequence[Part], codes_of: CodesOf, rows: int) -> Codes:
    return sum((part.points(codes_of) for part in parts), np.zeros(rows, np.int32))


def reach_of(terms: Sequence[Term]) -> tuple[int, int]:
    return round(sum(min(t.points) for t in terms)), round(sum(max(t.points) for t in terms))


class Card(Frozen):
    """The points for one class against the rest. A party with no column in it has no part."""

    outcome: str
    parts: tuple[Part, ...]
    risks: tuple[Annotated[float, Field(gt=0, lt=1)], ...]
    """For each total, from the lowest."""

    @property
    def totals(self) -> range:
        return range(sum(p.low for p in self.parts), sum(p.high for p in self.parts) + 1)

    @property
    def terms(self) -> list[Term]:
        return [term for part in self.parts for term in part.terms]

    def risk(self, totals: Codes) -> Floats:
        return np.asarray(np.take(self.risks, totals - self.totals.start))

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if len(self.risks) != self.totals.stop - self.totals.start:
            raise ValueError("a card needs one risk for each total")
        if len({part.party for part in self.parts}) < len(self.parts):
            raise ValueError("a card has two parts of one party")
        if any(len(term.columns) > 1 or np.any(np.mod(term.points, 1)) for term in self.terms):
            raise ValueError("a card has whole points for the bands of single columns")
        if any((part.low, part.high) != reach_of(part.terms) for part in self.parts):
            raise ValueError("a part's `low` and `high` are not what its points can add up to")
        return self


class Scorecard(Frozen):
    format: Literal[1] = 1
    algorithm: Literal["scorecard"] = "scorecard"
    label: str
    holder: str
    """The party whose label was counted."""
    classes: tuple[str, ...] = Field(min_length=2, max_length=limits.MAX_CLASSES)
    cards: tuple[Card, ...]
    """With two classes there is one, for the event. With more, each class has its own."""

    @property
    def columns(self) -> dict[str, Bands]:
        """By PARTY.COLUMN."""
        return {t.columns[0].name: t.columns[0] for card in self.cards for t in card.terms}

    @property
    def parties(self) -> tuple[str, ...]:
        """Those that scoring needs."""
        return tuple(dict.fromkeys(bands.party for bands in self.columns.values()))

    @property
    def outcomes(self) -> list[int]:
        """Each card's place among the classes."""
        return [self.classes.index(card.outcome) for card in self.cards]

    def rows(self) -> Iterator[tuple[str, Bands, str, int]]:
        """Each band that anyone can be in: its card's outcome, its column, its name and points."""
        for card in self.cards:
            for term in card.terms:
                [bands] = term.columns
                for place, (name, points) in enumerate(zip(bands.names, term.points, strict=True)):
                    if place != bands.other or bands.cuts is None:
                        yield card.outcome, bands, name, int(points)

    def with_units(self, known: Mapping[str, Bands]) -> Self:
        """Fills in the hidden bands that are `known` by their `source`."""
        document = self.model_dump()
        for part in (part for card in document["cards"] for part in card["parts"]):
            for term in part["terms"]:
                shown = Bands.model_validate(*term["columns"])
                own = known.get(shown.source) if shown.is_hidden else None
                if own and own.name == shown.name:
                    term["columns"] = [own]
        return self.model_validate(document)

    def points(self, codes_of: CodesOf, rows: int, party: str | None = None) -> Codes:
        """A column for each card: the total, or one party's part of it."""
        parts = ([p for p in card.parts if party in (None, p.party)] for card in self.cards)
        return np.column_stack([total_of(own, codes_of, rows) for own in parts])

    def probabilities_of(self, totals: Codes) -> Floats:
        risks = [card.risk(total) for card, total in zip(self.cards, totals.T, strict=True)]
        return by_class(np.column_stack(risks), self.outcomes[0])

    def probabilities(self, table: Table) -> Floats:
        return self.probabilities_of(self.points(codes_in(table), table.rows))

    @model_validator(mode="after")
    def _has_its_cards(self) -> Self:
        outcomes = tuple(card.outcome for card in self.cards)
        fitting = [(name,) for name in self.classes] if len(self.classes) == 2 else [self.classes]
        if outcomes not in fitting:
            raise ValueError("its cards do not fit its classes")
        columns = self.columns
        if any(t.columns[0] != columns[t.columns[0].name] for c in self.cards for t in c.terms):
            raise ValueError("it cuts a column in two ways")
        return self


class OthersPoints(Frozen):
    """One outcome's noisy table of the test rows: by the label, by `own`, and by `points`."""

    outcome: NonNegativeInt
    own: Part | None
    points: tuple[float, ...]
    """The others' mean total, for each code."""
    cells: tuple[float, ...]
    variance: NonNegativeFloat
    shares: tuple[NonNegativeFloat, ...]
    separation: float
    correlation: float
    """What the training rows lead one to expect: the codes of people without the outcome, how far
    the outcome shifts them in standard deviations, and their correlation with `own`."""


def by_class(risks: Floats, event: int) -> Floats:
    """Each class's probability, from the event's risk alone or from a risk for each class."""
    if risks.shape[1] > 1:
        return np.asarray(risks / risks.sum(axis=1, keepdims=True))
    return np.hstack([1 - risks, risks] if event else [risks, 1 - risks])
