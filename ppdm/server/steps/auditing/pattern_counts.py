"""Which pairs of columns the audit counts within its budgets, and what their patterns show."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ppdm.common.basics import limits
from ppdm.common.data.table import Positions
from ppdm.common.model.metrics import JointPatterns
from ppdm.common.model.row_queries import CrossCount, Items, OwnPatterns
from ppdm.measures.utility.pattern_sampling import RESAMPLES, Stratum, joint_patterns
from ppdm.measures.utility.patterns import patterns_in, tally_pair
from ppdm.secure.accounting import rho_of
from ppdm.server.steps.rounds import rho_left
from ppdm.server.store.merge import Merge
from ppdm.server.store.study import Study

_MIN_NOISY_PAIRS = 4
_PEOPLE_PER_DEVIATION = 100
"""More sensitive pairs are counted only while their noise stays under a fifth of the support."""


@dataclass(frozen=True)
class PatternCounts:
    columns: int
    strata: tuple[int, int]
    """How many pairs across parties there are: plain ones, and sensitive ones."""
    pairs: list[tuple[CrossCount, CrossCount, bool]]
    """Those that are counted: in the original, in the release, and whether it is sensitive."""
    at_home: list[OwnPatterns]
    any_sensitive: bool

    @classmethod
    def planned(cls, study: Study, merge: Merge, budget: int) -> PatternCounts:
        """All pairs across parties if they fit, or else a random sample of each stratum."""
        manifests, holders = merge.manifests, study.label_holders
        named = [(holders[0], manifests[holders[0]].label or "")]
        named += [(party, name) for party, own in manifests.items() for name in own.features]
        digits = [
            Items(
                party=p,
                column=n,
                width=manifests[p].items[n] + 1,
                used=(manifests[p].item_widths or {})[n],
            )
            for p, n in named
        ]
        is_marked = np.array([name in manifests[party].sensitive for party, name in named])
        is_marked[0] = any(own.label in own.sensitive for own in manifests.values())
        first, second = _pairs_across([frozenset(holders), *(frozenset([p]) for p, _ in named[1:])])
        is_sensitive = is_marked[first] | is_marked[second]
        # The label leaves as it is, so a count of it shows nothing that noise could hide.
        is_noisy = (is_marked[first] & (first > 0)) | is_marked[second]

        order = np.random.default_rng(int.from_bytes(study.key_id or b"")).permutation(len(first))
        exact, noisy = order[~is_noisy[order]], order[is_noisy[order]]
        open_codes = np.array([digit.used - 1 for digit in digits])
        costs = np.cumsum((open_codes[first] * open_codes[second])[exact])
        exact = exact[: min(np.searchsorted(costs, budget, side="right"), limits.AUDIT_PAIRS)]
        rho, rows = rho_left(study), min(study.matched_rows, limits.AUDIT_ROWS)
        affordable = max(int(rho * (rows / _PEOPLE_PER_DEVIATION) ** 2 / 2), _MIN_NOISY_PAIRS)
        # A column that was marked after the tokens had left may find the whole budget spent.
        noisy = noisy[
            : min(affordable, limits.AUDIT_PAIRS) * (rho > rho_of(study.config.epsilon) / 100)
        ]

        pairs = []
        for pair in np.sort(np.append(exact, noisy)):
            both = digits[first[pair]], digits[second[pair]]
            original = CrossCount(digits=both, rho=rho / len(noisy) if is_noisy[pair] else None)
            released = CrossCount(digits=[digit.replace(of_release=True) for digit in both])
            pairs.append((original, released, bool(is_sensitive[pair])))
        return cls(
            columns=len(digits),
            strata=(int((~is_sensitive).sum()), int(is_sensitive.sum())),
            pairs=pairs,
            at_home=[OwnPatterns(party=p, label_is_sensitive=is_marked[0]) for p in manifests],
            any_sensitive=bool(is_marked.any()),
        )

    @property
    def queries(self) -> list[CrossCount | OwnPatterns]:
        return [*self.at_home, *(query for pair in self.pairs for query in pair[:2])]

    def metrics(self, answers: Sequence[Any]) -> JointPatterns:
        """From the answers to `queries`."""
        known = np.sum(answers[: len(self.at_home)], axis=0).astype(np.int64).reshape(2, 2, 2)
        tables, rng = iter(answers[len(self.at_home) :]), np.random.default_rng(0)
        tallies: tuple[list[Any], list[Any]] = ([], [])
        doubts = []
        for *_, sensitive in self.pairs:
            original, released = next(tables), patterns_in(next(tables).cells)
            tally = tally_pair(patterns_in(original.cells), released, sensitive=sensitive)
            tallies[sensitive].append(tally)
            if original.variance:
                shape = RESAMPLES, *original.cells.shape
                plausible = rng.normal(original.cells, np.sqrt(original.variance), shape)
                others = [
                    tally_pair(patterns_in(each), released, sensitive=True) for each in plausible
                ]
                doubts.append(np.array(others) - tally)
        strata = list(map(Stratum, (False, True), self.strata, tallies))
        return joint_patterns(known, strata, self.any_sensitive, doubts)


def _pairs_across(homes: Sequence[frozenset[str]]) -> tuple[Positions, Positions]:
    """Those that no party can count at home, in order."""
    kinds: Mapping[frozenset[str], int] = {home: i for i, home in enumerate(dict.fromkeys(homes))}
    apart = np.array([[not one & other for other in kinds] for one in kinds])
    kind_of = np.array([kinds[home] for home in homes])
    first, second = np.nonzero(np.triu(apart[np.ix_(kind_of, kind_of)], 1))
    return first, second
