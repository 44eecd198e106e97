"""What each kind of query asks of a party's true values."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ppdm.client.steps.answering.counted_rows import CountedRows
from ppdm.client.store.workspace import Workspace
from ppdm.common.basics import limits
from ppdm.common.basics.errors import PrivacyRefusal
from ppdm.common.basics.names import find_column
from ppdm.common.data.split import held_out
from ppdm.common.data.table import Categories, Codes, Column, Flags, Positions, Table
from ppdm.common.model.queries import Band, Banding, Classes, Count
from ppdm.common.model.rounds import AnyQuery, Figures
from ppdm.common.model.row_queries import (
    MAX_QUANTILES,
    Calibration,
    Correlation,
    CrossCount,
    Items,
    LogOdds,
    MergedBound,
    OwnPatterns,
    Quantiles,
    Rules,
)
from ppdm.measures.bands import bands_of, class_correlations, cross_table, maximal_correlation
from ppdm.secure.round_plan import RoundPlan

if TYPE_CHECKING:
    from ppdm.client.steps.answering.audited import Audited

_PEOPLE_PER_BAND = 50
_MIN_BANDS_AT_HOME = 4


class PartyValues:
    def __init__(self, workspace: Workspace, seat: str, plan: RoundPlan, rows: Positions) -> None:
        self._workspace, self._seat, self._plan, self._rows = workspace, seat, plan, rows
        self._counted = CountedRows(workspace, seat, plan, rows)
        # Not functools.cache, whose cycle would keep each round's columns in memory.
        self._cut: dict[tuple[str, int], Codes] = {}

    def column(self, query: Banding | Classes) -> Column:
        return (
            self._counted.classes(query)
            if isinstance(query, Classes)
            else self._counted.column(query)
        )

    def of_sums(self, query: AnyQuery) -> Iterator[Any]:
        if isinstance(query, Count):
            yield self._counted.codes(query)
        elif isinstance(query, CrossCount):
            yield self._cross_codes(query)
        elif isinstance(query, Rules):
            yield from self._audited.rule_codes(query, self._plan.round.label_holder)
        elif isinstance(query, LogOdds):
            yield self._audited.log_odds_codes(query, self._plan.round.label_holder)
        elif isinstance(query, Calibration | MergedBound):
            from ppdm.client.steps.answering.densities import densities_for

            yield from densities_for(query, self._workspace, self._seat, self._plan)

    def figures(self, query: AnyQuery) -> Figures:
        if isinstance(query, OwnPatterns):
            return self._audited.own_patterns(query)
        assert isinstance(query, Correlation)
        # A party without the label cannot tell the test rows, so its own pairs take in everyone.
        trains = self._training[1]
        bands = int(np.clip(trains.sum() // _PEOPLE_PER_BAND, _MIN_BANDS_AT_HOME, MAX_QUANTILES))
        first, *second = (self._quantiles(column, bands)[trains] for column in query.columns)
        if second:
            return (maximal_correlation(cross_table(first, second[0], (bands, bands))),)
        table = cross_table(first, self._classes(query.classes)[trains], (bands, query.classes))
        return tuple(class_correlations(table).tolist())

    def _cross_codes(self, query: CrossCount) -> Codes:
        people = min(len(self._rows), limits.AUDIT_ROWS)
        codes = np.zeros(people, np.int32)
        for digit in query.digits:
            codes *= digit.width
            if (digit.bands if isinstance(digit, Band) else digit).party != self._seat:
                continue
            if isinstance(digit, Band):
                codes += digit.codes(
                    self._seat, lambda bands: self._counted.band_codes(bands)[:people]
                )
            elif isinstance(digit, Items):
                codes += self._audited.item_codes(digit)
            elif isinstance(digit, Quantiles):
                codes += self._quantiles(digit.column, digit.width)
            else:
                codes += self._classes(digit.width)
        return np.where(self._training[1], codes, -1) if query.trained_at == self._seat else codes

    def _classes(self, width: int) -> Codes:
        classes = self._training[0]
        if classes is None or len(classes.names) > width:
            raise PrivacyRefusal("The screening is wrong about this party's label.")
        return classes.codes

    def _quantiles(self, name: str, bands: int) -> Codes:
        """A column that the party no longer offers shows nothing."""
        if (found := find_column(name, self._screened)) is None:
            return np.zeros(self._screened.rows, np.int32)
        if (name, bands) not in self._cut:
            self._cut[name, bands] = bands_of(self._screened[found], bands)
        return self._cut[name, bands]

    @cached_property
    def _screened(self) -> Table:
        columns = self._workspace.record.table.all_columns
        return self._workspace.copy.offered(self._rows[: limits.AUDIT_ROWS], columns).features

    @cached_property
    def _training(self) -> tuple[Categories | None, Flags]:
        """Of the screened people: their classes, and who trains."""
        first, label = slice(limits.AUDIT_ROWS), self._workspace.copy.label()
        if label is None:
            return None, np.ones(len(self._rows[first]), bool)
        label = label.take(self._rows).compact()
        trains = ~held_out(label, self._plan.config.test_share) & ~label.missing
        return label.take(first), trains[first]

    @cached_property
    def _audited(self) -> Audited:
        from ppdm.client.steps.answering.audited import Audited

        return Audited(self._workspace, self._seat)
