"""Scoring: a study's models are applied to people's true values by one masked sum.

Each party sends a row of 64-bit words for each person, and two words of totals at the end.

- A tree has a word for each leaf: 0 if the party's own conditions on that path hold, and else a
  random number. So the sum is 0 at the person's leaf, and random elsewhere. Each person's words
  are rotated by a secret random amount, which makes the place of the 0 uniform. A false 0 has a
  chance of 2^-64 for each leaf, and fails the batch.
- A linear model has the party's share of the log odds, in fixed point. One party adds a further
  mask, which only the receiver takes off.

The aggregator thus sees the same distribution whoever is scored. It hands the label's holders the
place of each 0 and the masked log odds.
"""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterator
from typing import Literal, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, PositiveFloat, model_validator

from ppdm.common.basics import limits
from ppdm.common.basics.frozen import Frozen
from ppdm.common.data.table import Kind
from ppdm.common.model.linear import LinearModel
from ppdm.common.model.study_config import CLASSIFIERS
from ppdm.common.model.tree import Tree

Words: TypeAlias = NDArray[np.uint64]

WORD = np.dtype("<u8")
TOTALS = 2
"""A word that must add up to 0, and the masked count of people with an unseen category."""
ERASED = np.uint64(2**64 - 1)
"""Fills the result of a person who was erased."""
_BLOCK_WORDS = 2**21


class ScoringPlan(Frozen):
    """A finished study's models, as one party sees them."""

    format: Literal[1] = 1
    classes: tuple[str, ...] = Field(min_length=1, max_length=limits.MAX_CLASSES)
    class_weights: tuple[PositiveFloat, ...] | None = None
    label_holders: tuple[str, ...]
    trees: dict[str, Tree]
    """The party's own conditions are in released units."""
    linear: dict[str, LinearModel]
    """The party's own terms alone."""
    left_out: dict[str, str]
    """Why each of the study's other models cannot be applied."""

    @property
    def models(self) -> tuple[str, ...]:
        return (*self.trees, *self.linear)

    @property
    def leaves(self) -> list[int]:
        return [len(tree.leaves) for tree in self.trees.values()]

    @property
    def linear_width(self) -> int:
        return sum(len(model.intercept) for model in self.linear.values())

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

    def columns_of(self, party: str) -> dict[str, Kind]:
        """Those that the models use. Dates count as numbers."""
        kinds: dict[str, Kind] = {}
        for feature in (f for tree in self.trees.values() for f in tree.features):
            if feature.party == party:
                kinds[feature.column] = "category" if feature.kind == "category" else "number"
        for term in (term for model in self.linear.values() for term in model.terms):
            if term.party == party:
                kinds[term.column] = "number" if term.slope else "category"
        return kinds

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
        widths = [len(model.intercept) for model in self.linear.values()]
        return hashlib.sha256(json.dumps([self.models, splits, widths]).encode()).hexdigest()

    @model_validator(mode="after")
    def _fits_its_classes(self) -> Self:
        if len(set(self.models)) < len(self.models) or not set(self.models) <= set(CLASSIFIERS):
            raise ValueError("it names a model twice, or one that ppdm does not have")
        if len(self.class_weights or self.classes) != len(self.classes):
            raise ValueError("its class weights do not fit its classes")
        if any(tree.classes != self.classes for tree in self.trees.values()) or any(
            not set(model.classes) <= set(self.classes) for model in self.linear.values()
        ):
            raise ValueError("a model has other classes than the study")
        return self
