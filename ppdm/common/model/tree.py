"""A study's decision tree, as it is saved, sent and shown. Each row meets exactly one leaf."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import Literal, Self, TypeAlias

import numpy as np
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, model_validator

from ppdm.common.basics import limits
from ppdm.common.basics.frozen import Frozen
from ppdm.common.basics.names import qualified
from ppdm.common.data.packing import PackedNumbers
from ppdm.common.data.table import MISSING, Categories, Column, Floats, Kind, Positions, Table

_UNLISTED = -2

Cells: TypeAlias = np.ndarray | PackedNumbers


class Feature(Frozen):
    party: str | None = None
    column: str
    kind: Kind
    units: Literal["released", "real", "hidden"] = "released"
    """Hidden numbers have a percentile and no threshold; hidden categories have opaque names."""
    categories: tuple[tuple[str, ...], ...] = ()
    """The names behind each category code: usually one, and none for the pooled code."""
    pooled: NonNegativeInt | None = None
    """The code of every name that is not listed."""
    has_gaps: bool = False
    """Whether the training rows had any. If not, rules leave out the branch of a missing value."""
    single_values: tuple[tuple[float | None, float | None, float], ...] = ()
    """Ranges (low, high] in which the column had one value, and that value. None is no bound."""
    other_categories: tuple[str, ...] | None = None
    """The common names that no rule lists. None where they are not known."""
    scale: tuple[NonNegativeFloat, NonNegativeFloat] | None = None
    """Sizes far below and far above the training values, to one digit."""

    @property
    def name(self) -> str:
        return self.column if self.party is None else qualified(self.party, self.column)

    def cells(self, column: Column) -> Cells:
        """The column as splits read it: numbers, or this feature's own category codes."""
        if isinstance(column, PackedNumbers):
            return column
        if not isinstance(column, Categories):
            return column.values
        code_of = {name: code for code, names in enumerate(self.categories) for name in names}
        unlisted = _UNLISTED if self.pooled is None else self.pooled
        return column.look_up([code_of.get(name, unlisted) for name in column.names])


class Split(Frozen):
    """A number goes down branch 0 when it is at most the threshold, else down branch 1."""

    feature: NonNegativeInt
    children: tuple[int, ...] = Field(min_length=2)
    threshold: float | None = None
    percentile: float | None = Field(None, ge=0, le=100)
    """How many in a hundred of the known training values are at most the threshold."""
    groups: tuple[tuple[NonNegativeInt, ...], ...] = ()
    """The category codes of each branch."""
    other: NonNegativeInt = 0
    """The branch of a category that is in no group."""
    missing: NonNegativeInt = 0
    """The branch of a missing value."""
    on_gap: bool = False
    """There is no threshold: every known number goes down branch 0, and a missing one down 1."""

    def divided(self, feature: Feature, cells: Cells, rows: Positions) -> list[Positions]:
        """Of these rows, those that go down each branch."""
        if isinstance(cells, PackedNumbers):
            taken = self.branches(feature, cells.by_byte).take(cells.cells.take(rows))
        else:
            taken = self.branches(feature, cells.take(rows))
        return [rows.compress(taken == branch) for branch in range(len(self.children))]

    def branches(self, feature: Feature, cells: np.ndarray) -> np.ndarray:
        if self.on_gap:
            return np.asarray(np.isnan(cells).view(np.int8))
        if feature.kind != "category":
            is_above = ~(cells <= self.threshold) if self.missing else cells > self.threshold
            return np.asarray(is_above.view(np.int8))
        # Two more entries, reached from the end by _UNLISTED and MISSING.
        branch_of = np.full(len(feature.categories) + 2, self.other, np.intp)
        for branch, codes in enumerate(self.groups):
            branch_of[list(codes)] = branch
        branch_of[MISSING] = self.missing
        return np.asarray(branch_of[cells], np.intp)


class Node(Frozen):
    people: int = Field(ge=0, le=2**53)
    """The training rows that reach this node."""
    weights: tuple[NonNegativeFloat, ...]
    """Those rows by class, times the study's class weights."""
    split: Split | None = None

    @property
    def predicted(self) -> int:
        return self.weights.index(max(self.weights))


class Tree(Frozen):
    """Node 0 is the root, and a child comes after its parent."""

    format: Literal[1] = 1
    algorithm: str
    label: str = ""
    classes: tuple[str, ...] = Field(min_length=1, max_length=limits.MAX_CLASSES)
    features: tuple[Feature, ...]
    """Only those that some split uses."""
    nodes: tuple[Node, ...] = Field(min_length=1)
    class_weights: tuple[PositiveFloat, ...] | None = None
    """What one training row of each class weighed, unless all weighed the same."""

    @property
    def leaves(self) -> list[int]:
        return [index for index, node in enumerate(self.nodes) if node.split is None]

    def node_probabilities(self) -> Floats:
        weights = np.array([node.weights for node in self.nodes])
        return np.asarray(weights / weights.sum(axis=1, keepdims=True))

    def probabilities(self, table: Table) -> Floats:
        return self.node_probabilities()[self.leaf_of(table)]

    def leaf_of(self, table: Table) -> Positions:
        found = np.empty(table.rows, np.intp)
        for leaf, rows in self.reach(table):
            found[rows] = leaf
        return found

    def reach(self, table: Table, party: str | None = None) -> Iterator[tuple[int, Positions]]:
        """Each leaf, depth first, with the rows that meet its rule.

        Given a party, only that party's conditions count. The table has qualified names.
        """
        cells = {
            index: feature.cells(table[feature.name])
            for index, feature in enumerate(self.features)
            if party in (None, feature.party)
        }
        pending = [(0, np.arange(table.rows))]
        while pending:
            index, rows = pending.pop()
            split = self.nodes[index].split
            if split is None:
                yield index, rows
            elif split.feature in cells:
                parts = split.divided(self.features[split.feature], cells[split.feature], rows)
                pending += reversed(list(zip(split.children, parts, strict=True)))
            else:
                pending += [(child, rows) for child in reversed(split.children)]

    @model_validator(mode="after")
    def _is_a_tree(self) -> Self:
        if self._fault:
            raise ValueError(self._fault)
        return self

    @cached_property
    def _fault(self) -> str | None:
        """Found once, though pydantic asks again for every document that holds the tree."""
        children: list[int] = []
        if self.class_weights is not None and len(self.class_weights) != len(self.classes):
            return "its class weights do not fit its classes"
        for index, node in enumerate(self.nodes):
            if len(node.weights) != len(self.classes) or not 0 < sum(node.weights) < np.inf:
                return f"node {index} does not weigh the classes"
            if node.split:
                if min(node.split.children) <= index or not self._fits(node.split):
                    return f"node {index} has an impossible split"
                children += node.split.children
        if sorted(children) != list(range(1, len(self.nodes))):
            return "the nodes do not form one tree"
        if any(f.pooled is not None and f.pooled >= len(f.categories) for f in self.features):
            return "a pooled category does not exist"
        return None

    def _fits(self, split: Split) -> bool:
        width = len(split.children)
        if split.feature >= len(self.features) or max(split.missing, split.other) >= width:
            return False
        feature = self.features[split.feature]
        if split.on_gap:
            return feature.kind != "category" and width == 2 and split.missing == 1
        if feature.kind == "category":
            codes = (code for group in split.groups for code in group)
            return len(split.groups) == width and max(codes, default=-1) < len(feature.categories)
        cut = split.percentile if feature.units == "hidden" else split.threshold
        return width == 2 and cut is not None
