"""A party's masked part of each prediction, and how a label holder reads the sums.

common/protocol/scoring.py explains the words.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ppdm.common.basics.errors import NotAccepted
from ppdm.common.data.table import Floats, Positions, Table
from ppdm.common.model.linear import softmax
from ppdm.common.protocol.scoring import ERASED, TOTALS, WORD, ScoringPlan, Words
from ppdm.secure.keys import StudyKey

_FIXED_POINT = 2.0**36
# Far past any probability that a float can tell from 1, and 100 parties' sum still fits a word.
_MAX_LOG_ODDS = 2.0**20


@dataclass(frozen=True)
class MaskedScoring:
    """One scoring of `people`, in the order of their tokens. A key serves one scoring only."""

    key: StudyKey
    plan: ScoringPlan
    people: int

    def parts(
        self, party: str, parties: tuple[str, ...], true: Table, disguised: Table, unseen: int
    ) -> Iterator[Words]:
        """The words that a party masks. Its trees read `true`, and its linear terms `disguised`."""
        position = parties.index(party)
        for query, block in enumerate(self.plan.blocks(self.people)):
            rows, log_odds = true.take(block), self._log_odds(disguised.take(block))
            if position == 0:
                log_odds += self._random("log odds", query, *log_odds.shape)
            trees = [self._leaves(name, party, query, rows) for name in self.plan.trees]
            yield np.hstack([*trees, log_odds])
        totals = np.array([0, unseen], np.uint64)
        if position == 0:
            totals[1:] += self._random("unseen", 0, 1, 1)[0]
        yield totals

    def read(self, result: bytes) -> tuple[dict[str, Floats], int]:
        """Each model's class shares for each person, and the parties' counts of unseen, added."""
        plan, words = self.plan, np.frombuffer(result[: len(result) // 8 * 8], WORD)
        if len(result) != plan.result_size(self.people):
            raise NotAccepted("The server's predictions do not fit the people and the models.")
        sums = words[:-TOTALS].reshape(self.people, -1)
        blocks = list(enumerate(plan.blocks(self.people)))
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
        log_odds = (sums[:, len(plan.trees) :] - np.vstack(masks)).view(np.int64) / _FIXED_POINT
        for name, model in plan.linear.items():
            own, log_odds = np.split(log_odds, [len(model.intercept)], axis=1)
            shares[name] = np.zeros((self.people, len(plan.classes)))
            shares[name][:, [plan.classes.index(each) for each in model.classes]] = softmax(own)
        for each in shares.values():
            each[(sums == ERASED).all(axis=1)] = np.nan
        return shares, int((words[-1:] - self._random("unseen", 0, 1, 1)[0])[0])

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

    def _log_odds(self, rows: Table) -> Words:
        with np.errstate(over="ignore", invalid="ignore"):
            own = [model.log_odds(rows) for model in self.plan.linear.values()]
        bounded = np.nan_to_num(np.hstack([np.empty((rows.rows, 0)), *own]))
        fixed = np.rint(bounded.clip(-_MAX_LOG_ODDS, _MAX_LOG_ODDS) * _FIXED_POINT)
        return np.asarray(fixed.astype(np.int64).view(np.uint64))

    def _random(self, what: str, query: int, rows: int, width: int) -> Words:
        stream = self.key.keystream(f"scoring {what}", query, rows * width * WORD.itemsize)
        return np.frombuffer(stream, WORD).reshape(rows, width)
