"""A party's masked part of each prediction, and how a label holder reads the sums.

common/protocol/scoring.py explains the words.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ppdm.common.basics.errors import NotAccepted
from ppdm.common.data.table import Codes, Flags, Floats, Positions, Table
from ppdm.common.model.linear import STEP, softmax
from ppdm.common.protocol.scoring import ERASED, TOTALS, WORD, ScoringPlan, Words
from ppdm.secure.keys import StudyKey

_FIXED_POINT = 2.0**36
_MISFIT = "The server's predictions do not fit the people and the models."


class Sums(NamedTuple):
    shares: dict[str, Floats]
    """Of each class for each person, by tree or linear model."""
    points: Codes
    """A column for each of the scorecard's cards."""
    is_empty: Flags
    unseen: int
    """The parties' counts of people with an unseen category, added up."""


@dataclass(frozen=True)
class MaskedScoring:
    """One scoring of `people`, in the order of their tokens. A key serves one scoring only."""

    key: StudyKey
    plan: ScoringPlan
    people: int

    def parts(
        self, party: str, true: Table, disguised: Table, points: Codes, unseen: int, *, hides: bool
    ) -> Iterator[Words]:
        """The words that a party masks. Its trees read `true`, and its linear terms `disguised`.

        One party `hides` the totals from the aggregator.
        """
        for query, block in enumerate(self.plan.blocks(self.people)):
            rows, cells = true.take(block), disguised.take(block)
            steps = [model.steps(cells) * STEP for model in self.plan.linear.values()]
            fixed = np.rint(np.hstack([*steps, points[block]]) * _FIXED_POINT).astype(np.int64)
            totals = fixed.view(np.uint64)
            if hides:
                totals += self._random("log odds", query, *totals.shape)
            trees = [self._leaves(name, party, query, rows) for name in self.plan.trees]
            yield np.hstack([*trees, totals])
        last = np.array([0, unseen], np.uint64)
        if hides:
            last[1:] += self._random("unseen", 0, 1, 1)[0]
        yield last

    def read(self, result: bytes) -> Sums:
        plan, words = self.plan, np.frombuffer(result[: len(result) // 8 * 8], WORD)
        if len(result) != plan.result_size(self.people):
            raise NotAccepted(_MISFIT)
        sums = words[:-TOTALS].reshape(self.people, -1)
        blocks, is_empty = list(enumerate(plan.blocks(self.people))), (sums == ERASED).all(axis=1)
        shares = {}
        for column, (name, tree) in enumerate(plan.trees.items()):
            leaves = np.array(tree.leaves)
            turns = np.concatenate([self._turns(name, q, b.stop - b.start) for q, b in blocks])
            reached = (sums[:, column].astype(np.intp) - turns) % len(leaves)
            shares[name] = tree.node_probabilities()[leaves[reached]]
        masks = [
            self._random("log odds", query, block.stop - block.start, plan.linear_width)
            for query, block in blocks
        ]
        totals = (sums[:, len(plan.trees) :] - np.vstack(masks)).view(np.int64) / _FIXED_POINT
        for name, model in plan.linear.items():
            own, totals = np.split(totals, [len(model.intercept)], axis=1)
            shares[name] = np.zeros((self.people, len(plan.classes)))
            shares[name][:, [plan.classes.index(each) for each in model.classes]] = softmax(own)
        for each in shares.values():
            each[is_empty] = np.nan
        for place, card in enumerate(plan.scorecard.cards if plan.scorecard else ()):
            totals[is_empty, place] = card.totals.start
            if not np.isin(totals[:, place], card.totals).all():
                raise NotAccepted(_MISFIT)
        unseen = int((words[-1:] - self._random("unseen", 0, 1, 1)[0])[0])
        return Sums(shares, totals.astype(np.int32), is_empty, unseen)

    def _leaves(self, name: str, party: str, query: int, rows: Table) -> Words:
        tree = self.plan.trees[name]
        place_of = {leaf: place for place, leaf in enumerate(tree.leaves)}
        words = self._random(f"{name} misses {party}", query, rows.rows, len(place_of)).copy()
        turns = self._turns(name, query, rows.rows)
        for leaf, met in tree.reach(rows, party):
            words[met, (place_of[leaf] + turns[met]) % len(place_of)] = 0
        return words

    def _turns(self, name: str, query: int, people: int) -> Positions:
        """How far each person's leaves are rotated.

        The sums at the other leaves are independent and uniform, so a rotation hides as much as
        a shuffle would.
        """
        leaves = np.uint64(len(self.plan.trees[name].leaves))
        return (self._random(f"{name} turns", query, people, 1)[:, 0] % leaves).astype(np.intp)

    def _random(self, what: str, query: int, rows: int, width: int) -> Words:
        stream = self.key.keystream(f"scoring {what}", query, rows * width * WORD.itemsize)
        return np.frombuffer(stream, WORD).reshape(rows, width)
