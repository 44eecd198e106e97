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
_LEAST_SAMPLE, _PLENTY_OF_A_CLASS, _PLENTY_OVER_NOISE = 100_000, 20_000, 1000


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
        plenty = _plenty(facts, rho)
        sample = min(int(left / max(sum(is_sent), 1)) + 1, plenty)
        sizes = (sample if sent else plenty for sent in is_sent)
        samples = [size if size < facts.people else None for size in sizes]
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


def _plenty(facts: PublicFacts, rho: float) -> int:
    """With more people, a table's sampling error and noise would shrink to no purpose."""
    if facts.config.cohort or not (sizes := facts.label.sizes[: facts.label.named]):
        return facts.people
    wanted = max(_PLENTY_OF_A_CLASS, _PLENTY_OVER_NOISE * (2 / rho) ** 0.5)
    return max(int(wanted * facts.people / max(min(sizes), 1)), _LEAST_SAMPLE)
