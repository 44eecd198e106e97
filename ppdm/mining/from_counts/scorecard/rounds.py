"""A round of the scorecard's counts, within its shares of the privacy budget and of the upload."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

from ppdm.common.model.asking import Asking, Counts, PublicFacts, count
from ppdm.common.model.queries import Count, Digit, Rows

WORDS = 22_000_000
"""What the label's holder sends in all, at 4 bytes each. It takes part in every count."""
DUMMIES = 9
"""The dummy words of a cell, for each standard deviation of the parties' noise."""


@dataclass(frozen=True, eq=False)
class Scaled(Counts):
    scale: float
    """The people for whom each counted person stands."""


@dataclass(frozen=True)
class Round:
    rho: float
    words: float
    rows: Rows = "training"

    def ask(self, facts: PublicFacts, tables: Sequence[Sequence[Digit]]) -> Asking[list[Scaled]]:
        """Where only a sample is counted, its table is scaled to everyone."""
        queries = [Count(digits=digits, rho=self.rho, rows=self.rows) for digits in tables]
        is_sent = [len(facts.senders(query)) > 1 for query in queries]
        # A table that the holder fills at home has half the noise, and so needs less of the budget.
        parts = [1 if sent else 0.5 for sent in is_sent]
        rho = self.rho / max(sum(parts), 0.5) * (1 - 1e-9)
        cells = sum(math.prod(q.shape) for q, sent in zip(queries, is_sent, strict=True) if sent)
        left = max(self.words - DUMMIES * cells / rho**0.5, self.words / 4)
        sample = min(int(left / max(sum(is_sent), 1)) + 1, facts.people)
        samples = [sample if sent and sample < facts.people else None for sent in is_sent]
        answers = yield from count(
            [
                Count(digits=query.digits, rho=rho * part, rows=self.rows, sample=size)
                for query, part, size in zip(queries, parts, samples, strict=True)
            ]
        )
        scales = [facts.people / (size or facts.people) for size in samples]
        return [
            Scaled(table.cells * scale, table.variance * scale**2, scale)
            for table, scale in zip(answers, scales, strict=True)
        ]

    def clarity(self, people: float, tables: float, everyone: int) -> float:
        """`people` over the noise's standard deviation, if the round has so many tables."""
        counted = min(1, self.words / tables / everyone)
        return float(people * counted / (2 * tables / self.rho) ** 0.5)

    def most_tables(self, cells: int) -> int:
        """With more, dummy words would crowd the people out of the upload."""
        return int((0.65 * self.words * self.rho**0.5 / DUMMIES / cells) ** (2 / 3))
