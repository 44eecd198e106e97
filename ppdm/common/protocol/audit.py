"""The audit's queries. Both sides list them from one plan, so an answer needs no framing.

A party's answers are its codes for each query that concerns it, one after another.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations, count
from typing import Literal, Self

from pydantic import Field, model_validator

from ppdm.common.basics import limits
from ppdm.common.basics.frozen import Frozen
from ppdm.common.model.tree import Tree

ITEM_CODES = 65
"""In a pair query, 0 is no item."""


class AuditColumn(Frozen):
    party: str
    column: str


@dataclass(frozen=True)
class PairQuery:
    """Each column's owner sends a byte per row: its item."""

    number: int
    columns: tuple[AuditColumn, AuditColumn]
    of_release: bool


@dataclass(frozen=True)
class RuleQuery:
    """Each of `others` sends a bit per row: whether its own conditions hold.

    The label holder sends a byte per row: 1 + 2 · class + (1 for a test row), or 0 where its own
    conditions fail or the label is empty.
    """

    number: int
    model: str
    leaf: int
    others: frozenset[str]


class AuditPlan(Frozen):
    format: Literal[1] = 1
    rows: int = Field(ge=1, le=limits.AUDIT_ROWS)
    label_holder: str
    columns: tuple[AuditColumn, ...] = Field(max_length=limits.AUDIT_COLUMNS)
    trees: dict[str, Tree]

    def pair_queries(self) -> Iterator[PairQuery]:
        numbers = count()
        for pair in combinations(self.columns, 2):
            yield PairQuery(next(numbers), pair, of_release=False)
            yield PairQuery(next(numbers), pair, of_release=True)

    def rule_queries(self) -> Iterator[RuleQuery]:
        """Tree by tree, and depth first as in `Tree.reach`."""
        numbers = count(len(self.columns) * (len(self.columns) - 1))
        for model, tree in self.trees.items():
            pending = [(0, frozenset[str]())]
            while pending:
                index, parties = pending.pop()
                if split := tree.nodes[index].split:
                    parties |= {tree.features[split.feature].party or ""}
                    pending += [(child, parties) for child in reversed(split.children)]
                else:
                    yield RuleQuery(next(numbers), model, index, parties - {self.label_holder})

    @property
    def bit_answer_size(self) -> int:
        return -(-self.rows // 8)

    def answer_counts(self, party: str) -> tuple[int, int]:
        """How many item answers and rule answers a party gives."""
        own_columns = sum(column.party == party for column in self.columns)
        rules = sum(party == self.label_holder or party in q.others for q in self.rule_queries())
        return 2 * own_columns * (len(self.columns) - 1), rules

    def answers_size(self, party: str) -> int:
        items, rules = self.answer_counts(party)
        rule_size = self.rows if party == self.label_holder else self.bit_answer_size
        return items * self.rows + rules * rule_size

    @model_validator(mode="after")
    def _is_bounded(self) -> Self:
        if sum(len(tree.leaves) for tree in self.trees.values()) > limits.AUDIT_RULES:
            raise ValueError(f"it asks about more than {limits.AUDIT_RULES:,} rules")
        if len(set(self.columns)) < len(self.columns):
            raise ValueError("it lists a column twice")
        return self
