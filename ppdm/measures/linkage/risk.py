"""Risk, measured by attacking a release with the original table in hand.

The attack is not told the method that made the release. docs/measures.md defines it.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from ppdm.common.data.table import Categories, Floats, Numbers, Positions, Table
from ppdm.common.model.metrics import ColumnRisk, Interval, Risk
from ppdm.measures.linkage.attack import Linkage, attacked_linkage
from ppdm.measures.linkage.blocking import BlockingKeys
from ppdm.measures.linkage.category_transitions import CategoryTransitions
from ppdm.measures.linkage.interval import Recovered, guessed_exactly, recovered
from ppdm.measures.linkage.regression import ROWS_PER_COLUMN, Regression, Standardised
from ppdm.measures.linkage.subgroups import Subgroup, with_most_exposed
from ppdm.measures.linkage.undisguising import by_quantiles, in_real_units
from ppdm.measures.moments import sample_rows
from ppdm.measures.utility.performance import wilson_interval

FITTED_ROWS = 20_000
"""On so many, interval risk is within ±0.006, and a fit's own error is slight."""


class Attack:
    """One attack on one release, in which row i is the original's person i.

    Each figure is worked out when it is first asked for, and the same tables give the same figures.
    """

    def __init__(
        self,
        original: Table,
        released: Table,
        label: Categories | None,
        *,
        groups: Positions | None = None,
        subgroups: Sequence[Subgroup] = (),
        approximate: bool = False,
    ) -> None:
        """`groups` are those that the method formed, which an attacker can form again.

        An approximate attack tries one likelihood instead of three. It only guides a search.
        """
        self._groups, self._subgroups, self._approximate = groups, subgroups, approximate
        self._original, self._released, self._label = original, released, label
        shown = released.numbers
        self._before = list(original.numbers.values())
        self._after = [shown[name] for name in original.numbers]
        fitted = max(FITTED_ROWS, ROWS_PER_COLUMN * len(self._before))
        self._sample = sample_rows(original.rows, fitted)

    @cached_property
    def risk(self) -> Risk:
        if not self._original.rows or not self._original:
            return Risk(linkage=None, interval=None)
        linkage = self._linkage.share
        limits = _confidence(linkage, self._linkage.targets)
        risk = self.interval_risk.replace(linkage=linkage, linkage_ci=limits)
        return with_most_exposed(risk, self._subgroups, self._linkage.by_subgroup)

    @property
    def upper_limit(self) -> float:
        """The higher figure, taken at the top of its interval if it rests on a sample of people."""
        if self.risk.linkage is None:
            return 0.0
        linkage, sampled = self.risk.linkage, self._linkage.targets < self._original.rows
        return max(
            _confidence(linkage, self._linkage.targets)[1] if sampled else linkage,
            self.interval_upper_limit,
        )

    @property
    def interval_upper_limit(self) -> float:
        """The part of `upper_limit` that is quick to find."""
        found, sampled = self._recovered, len(self._sample) < self._original.rows
        if found.share is None:
            return 0.0
        return _confidence(found.share, found.values)[1] if sampled else found.share

    @property
    def interval_risk(self) -> Risk:
        """`risk` without linkage, for a method whose linkage needs no attack."""
        share = self._recovered.share
        limits = None if share is None else _confidence(share, self._recovered.values)
        return Risk(linkage=None, interval=share, interval_ci=limits)

    def column_risks(self) -> tuple[ColumnRisk, ...]:
        if not self._original.rows:
            return tuple(ColumnRisk(column=name) for name in self._original)
        found = {}
        for i, name in enumerate(self._original.numbers):
            guesses = [guess[:, i] for guess in self._guesses]
            exact = guessed_exactly(self._before[i], self._sample, guesses)
            interval = self._recovered.column_share(i)
            found[name] = ColumnRisk(column=name, interval=interval, guessed_exactly=exact)
        for name, column in self._original.categories.items():
            transitions = CategoryTransitions(column, self._released.categories[name])
            found[name] = ColumnRisk(column=name, guessed_exactly=transitions.guessed_exactly())
        return tuple(found[name] for name in self._original)

    @cached_property
    def _linkage(self) -> Linkage:
        blocking = BlockingKeys(self._original, self._released, self._label, self._groups)
        return attacked_linkage(blocking, self._sample, self._subgroups, self._approximate)

    @cached_property
    def _guesses(self) -> list[Floats]:
        """The fit's estimates, and two ways of merely undisguising, which no outlier misleads."""
        if not self._before:
            return [np.zeros((len(self._sample), 0))]
        sides = [
            [column.at(self._sample) for column in side] for side in (self._before, self._after)
        ]
        undisguised = in_real_units(*sides), list(map(by_quantiles, *sides))
        before, after = (Standardised(list(map(Numbers, side)), slice(None)) for side in sides)
        fit = Regression(before, after)
        return [fit.estimates(), *(np.stack(columns).T for columns in undisguised)]

    @cached_property
    def _recovered(self) -> Recovered:
        return recovered([column.values for column in self._before], self._sample, self._guesses)


def _confidence(share: float, count: float) -> Interval:
    trials = max(round(count), 1)
    low, high = wilson_interval(share * trials, trials)
    return min(low, share), max(high, share)
