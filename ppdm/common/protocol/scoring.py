"""Scoring: a study's models are applied to people's true values by one masked sum.

Each party sends a row of 64-bit words for each person, and two words of totals at the end.

- A tree has a word for each leaf: 0 if the party's own conditions on that path hold, and else a
  random number. So the sum is 0 at the person's leaf, and random elsewhere. Each person's words
  are rotated by a secret random amount, which makes the place of the 0 uniform. A false 0 has a
  chance of 2^-64 for each leaf, and fails the batch.
- A linear model has the party's rounded share of the log odds, and a scorecard its points, in
  fixed point. One party adds a further mask, which only the receiver takes off.

The aggregator thus sees the same distribution whoever is scored. It hands the label's holders the
place of each 0 and the masked totals.
"""

from __future__ import annotations

import hashlib
import json
from collections.abc import Collection, Iterator, Mapping
from typing import Literal, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, PositiveFloat, model_validator

from ppdm.common.basics import limits
from ppdm.common.basics.errors import InputError, OutOfStep, PpdmError
from ppdm.common.basics.frozen import Frozen
from ppdm.common.basics.names import folded
from ppdm.common.data.table import Kind
from ppdm.common.model.linear import LinearModel
from ppdm.common.model.scorecard import Scorecard
from ppdm.common.model.study_config import CLASSIFIERS, SCORECARD, StudyConfig
from ppdm.common.model.tree import Tree

Words: TypeAlias = NDArray[np.uint64]

WORD = np.dtype("<u8")
TOTALS = 2
"""A word that must add up to 0, and the masked count of people with an unseen category."""
ERASED = np.uint64(2**64 - 1)
"""Fills the result of a person who was erased, or who is another site's."""
_BLOCK_WORDS = 2**21


class ScoringPlan(Frozen):
    """A finished study's models, as one party sees them."""

    format: Literal[1] = 1
    classes: tuple[str, ...] = Field(min_length=1, max_length=limits.MAX_CLASSES)
    class_weights: tuple[PositiveFloat, ...] | None = None
    event: str | None = None
    label_holders: tuple[str, ...]
    trees: dict[str, Tree]
    """The party's own conditions are in released units."""
    linear: dict[str, LinearModel]
    """The party's own terms alone."""
    scorecard: Scorecard | None = None
    parties: tuple[str, ...] = ()
    """Those with a column in some model."""
    left_out: dict[str, str]
    """Why each of the study's other models cannot be applied."""

    @property
    def models(self) -> tuple[str, ...]:
        return (SCORECARD,) * bool(self.scorecard) + self.row_models

    @property
    def row_models(self) -> tuple[str, ...]:
        return (*self.trees, *self.linear)

    @property
    def leaves(self) -> list[int]:
        return [len(tree.leaves) for tree in self.trees.values()]

    @property
    def linear_width(self) -> int:
        """The words for log odds, and then for points."""
        cards = self.scorecard.cards if self.scorecard else ()
        return sum(len(model.intercept) for model in self.linear.values()) + len(cards)

    @property
    def width(self) -> int:
        """The words that a party sends for each person."""
        return sum(self.leaves) + self.linear_width

    @property
    def result_width(self) -> int:
        return len(self.trees) + self.linear_width

    def upload_size(self, people: int) -> int:
        return (people * self.width + TOTALS) * WORD.itemsize

    def result_size(self, people: int) -> int:
        return (people * self.result_width + TOTALS) * WORD.itemsize

    def blocks(self, people: int) -> Iterator[slice]:
        """The people in parts that fit in memory. A part's number is its query's."""
        step = max(_BLOCK_WORDS // max(self.width, 1), 1)
        return (slice(start, min(start + step, people)) for start in range(0, people, step))

    def columns_in(self, model: str, party: str) -> dict[str, Kind]:
        """The party's columns in one model. Dates count as numbers."""
        if model in self.linear:
            own = (term for term in self.linear[model].terms if term.party == party)
            return {term.column: "number" if term.slope else "category" for term in own}
        cards = self.scorecard.columns.values() if self.scorecard else ()
        return {
            each.column: "category" if each.kind == "category" else "number"
            for each in (self.trees[model].features if model in self.trees else cards)
            if each.party == party
        }

    def without(self, held_back: Mapping[str, Collection[str]]) -> Self:
        """Less each model that reads a column which its party keeps out of predictions."""
        left_out = {
            model: f"it reads a column that {party} keeps out of predictions"
            for party, columns in held_back.items()
            for model in self.models
            if {*map(folded, self.columns_in(model, party))} & {*map(folded, columns)}
        }
        return self.replace(
            trees={name: tree for name, tree in self.trees.items() if name not in left_out},
            linear={name: model for name, model in self.linear.items() if name not in left_out},
            scorecard=None if SCORECARD in left_out else self.scorecard,
            left_out=self.left_out | left_out,
        )

    def shape(self) -> str:
        """A digest of what all parties' plans have in common. The masks depend on it.

        A party that was shown a tree without its own splits would send 0 for every leaf, and the
        sum would show which of another party's conditions hold. Such masks do not cancel.
        """
        splits = [
            [
                node.split and (tree.features[node.split.feature].party, node.split.children)
                for node in tree.nodes
            ]
            for tree in self.trees.values()
        ]
        common = [self.models, self.label_holders, splits, self.linear_width]
        return hashlib.sha256(json.dumps(common).encode()).hexdigest()

    @model_validator(mode="after")
    def _fits_its_classes(self) -> Self:
        if self.trees.keys() & self.linear.keys() or not set(self.row_models) <= set(CLASSIFIERS):
            raise ValueError("it names a model twice, or one that ppdm does not have")
        if len(self.class_weights or self.classes) != len(self.classes):
            raise ValueError("its class weights do not fit its classes")
        if any(tree.classes != self.classes for tree in self.trees.values()) or any(
            not set(model.classes) <= set(self.classes) for model in self.linear.values()
        ):
            raise ValueError("a model has other classes than the study")
        return self


def why_nothing_scores(config: StudyConfig, phase: str) -> PpdmError | None:
    if phase != "done":
        return OutOfStep(f"{config.name!r} is {phase}, so it has no models to score with.")
    if config.model_from:
        return InputError(f"{config.name!r} trained nothing. Use {config.model_from!r}.")
    if not config.classifiers:
        return InputError(f"{config.name!r} answered from counts alone, so it has no model.")
    return None


def asked_about(config: StudyConfig, seat: str, people: Mapping[str, int]) -> int | None:
    """The most people of whom anyone can learn from a batch whether this seat holds them.

    `people` are the head counts of the seats that have sent their tokens. Whoever matches is on
    every required party's list, so the shortest of the others' lists bounds it.
    """
    own = config.party_of(seat)
    lists = [config.seats_of(party) for party in config.required_parties if party != own]
    if not lists:  # A site can still find out whom another site holds.
        return max((count for other, count in people.items() if other != seat), default=None)
    whole = (seats for seats in lists if people.keys() >= set(seats))
    return min((sum(people[each] for each in seats) for seats in whole), default=None)
