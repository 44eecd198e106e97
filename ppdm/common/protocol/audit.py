"""The audit's queries. Both sides list them from one plan, so an answer needs no framing.

A party's answers are its codes for each query that concerns it, one after another.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, combinations, count
from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from ppdm.common.basics import limits
from ppdm.common.basics.frozen import Frozen
from ppdm.common.basics.versions import Since
from ppdm.common.model.study_config import MiningSettings
from ppdm.common.model.tree import Tree
from ppdm.common.protocol.calibration import SCORES_BYTES, Grid
from ppdm.common.protocol.counts import ColumnRef, free_counts

ITEM_CODES = 65
"""In a pair query, 0 is no item."""
MAX_ALTERNATIVES = 2
"""To each model's tree, in a joint study."""


def alternative_name(model: str, number: int) -> str:
    return f"{model} {number}"


def model_of(tree_name: str) -> str:
    return tree_name.partition(" ")[0]


def max_rules(people: int, settings: MiningSettings) -> int:
    """For one model, with its alternatives: as many as the people could fill."""
    return people // settings.leaf_size(training_rows=0)


@dataclass(frozen=True)
class PairQuery:
    """Each column's owner sends a byte per row: its item."""

    number: int
    columns: tuple[ColumnRef, ColumnRef]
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


class OwnPatterns(Frozen):
    """The note that ends a party's answers: the outcome of the tables that never leave it."""

    tally: tuple[NonNegativeInt, ...] = Field(min_length=8, max_length=8)
    """Patterns by whether they are sensitive, in the original, and in the release."""


class AuditPlan(Frozen):
    format: Literal[1] = 1
    rows: int = Field(ge=1, le=limits.AUDIT_ROWS)
    label_holder: str
    columns: tuple[ColumnRef, ...] = Field(max_length=limits.MAX_COLUMNS * limits.MAX_PARTIES)
    """The label comes first."""
    trees: dict[str, Tree]
    widths: Annotated[tuple[PositiveInt, ...] | None, Since(2)] = None
    """The most codes that each column's original may show."""
    pairs: Annotated[tuple[tuple[int, int], ...] | None, Since(2)] = Field(
        None, max_length=limits.AUDIT_PAIRS
    )
    """The places of the columns that are counted together. In protocol 1, all pairs are."""
    tallying: Annotated[tuple[str, ...], Since(2)] = ()
    """The parties that count the pairs of their own columns at home."""
    label_is_sensitive: Annotated[bool, Since(2)] = False
    grid: Annotated[Grid | None, Since(2)] = None
    """With it, the codes are followed by masked scores, for the merged table's linkage bound."""

    @property
    def counted_pairs(self) -> tuple[tuple[int, int], ...]:
        everything = combinations(range(len(self.columns)), 2)
        return tuple(everything) if self.pairs is None else self.pairs

    def exact_counts(self, widths: Sequence[int]) -> int:
        """A release's tables are left out, as the aggregator holds those rows."""
        return sum(free_counts((widths[i], widths[j])) for i, j in self.counted_pairs)

    def pair_queries(self) -> Iterator[PairQuery]:
        """Numbered by their place among all pairs, so that sides of either protocol agree."""
        size = len(self.columns)
        for i, j in self.counted_pairs:
            place = i * size - i * (i + 1) // 2 + j - i - 1
            pair = self.columns[i], self.columns[j]
            yield PairQuery(2 * place, pair, of_release=False)
            yield PairQuery(2 * place + 1, pair, of_release=True)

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
        items, rules = self._answers
        return items[party], rules[party]

    @cached_property
    def _answers(self) -> tuple[Counter[str], Counter[str]]:
        items = Counter(column.party for query in self.pair_queries() for column in query.columns)
        asked = ((self.label_holder, *query.others) for query in self.rule_queries())
        return items, Counter(chain.from_iterable(asked))

    def answers_size(self, party: str) -> int:
        """Without the note."""
        items, rules = self.answer_counts(party)
        rule_size = self.rows if party == self.label_holder else self.bit_answer_size
        return items * self.rows + rules * rule_size + (SCORES_BYTES if self.grid else 0)

    @model_validator(mode="after")
    def _is_bounded(self) -> Self:
        if sum(len(tree.leaves) for tree in self.trees.values()) > limits.AUDIT_RULES:
            raise ValueError(f"it asks about more than {limits.AUDIT_RULES:,} rules")
        if len(set(self.columns)) < len(self.columns):
            raise ValueError("it lists a column twice")
        if self.pairs is None and len(self.columns) > limits.AUDIT_COLUMNS:
            raise ValueError(f"it asks about all pairs of over {limits.AUDIT_COLUMNS} columns")
        pairs = self.counted_pairs
        if list(pairs) != sorted(set(pairs)):
            raise ValueError("it lists a pair twice, or out of order")
        if not all(0 <= i < j < len(self.columns) for i, j in pairs):
            raise ValueError("it pairs columns that it does not list")
        if self.widths is not None and len(self.widths) != len(self.columns):
            raise ValueError("it lacks a column's width")
        return self
