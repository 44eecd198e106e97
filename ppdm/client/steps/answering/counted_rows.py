"""A party's codes in noisy counts. Each depends on that person's row alone, and on the query."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from ppdm.client.store.label_bands import LabelBands, values_of
from ppdm.client.store.own_bands import OwnBands
from ppdm.client.store.workspace import Workspace
from ppdm.common.basics.errors import InputError
from ppdm.common.basics.names import find_column, folded, match_column, unqualified
from ppdm.common.data.no_record import ELSEWHERE
from ppdm.common.data.split import held_out, keyed_test_rows
from ppdm.common.data.table import Categories, Codes, Column, Flags, Numbers, Positions, Table
from ppdm.common.model.bands import Bands
from ppdm.common.model.queries import Banding, Classes, Count
from ppdm.secure.round_plan import RoundPlan


class CountedRows:
    def __init__(self, workspace: Workspace, seat: str, plan: RoundPlan, rows: Positions) -> None:
        self._workspace, self._config, self._rows = workspace, plan.config, rows
        self._party = plan.config.party_of(seat)
        self._counts_label = self._party == plan.round.label_holder
        self._is_own = rows < ELSEWHERE if seat != self._party else None
        queries = plan.round.queries
        self._people = max(
            q.sample or len(rows) if isinstance(q, Count) else len(rows) for q in queries
        )
        self._codes: dict[Bands, Codes] = {}

    def column(self, query: Banding) -> Column:
        if folded(query.column) == folded(self._config.label):
            label = self._workspace.copy.label_as_read()
            assert label is not None and self._config.label_bands is not None
            return Numbers(values_of(label.take(self._own_rows)))
        if (column := _column_in(self._in_file_order, query.column)) is None:
            raise InputError(
                f"This party offered {query.column!r} when its tokens left, and now leaves it out. "
                "Ask the operator to open a new study."
            )
        return column

    def classes(self, query: Classes) -> Categories:
        """A private study names all of the table's classes, which are public, whoever matched."""
        workspace = self._workspace
        if query.cuts is not None and (as_read := workspace.copy.label_as_read()) is not None:
            own = as_read.take(self._own_rows)
            workspace.update(label_bands=LabelBands.of(own, self._config, query.cuts))
        label = workspace.copy.label()
        assert label is not None
        if self._config.row_classifiers:
            return label.take(self._rows).compact()
        return (label if self._config.label_bands else label.compact()).take(self._own_rows)

    def codes(self, query: Count) -> Codes:
        """The party's share of each person's cell, or -1 for one who must not count."""
        first = slice(query.sample)
        codes = np.zeros(len(self._rows[first]), np.int32)
        is_counted = self._is_counted(query.rows)[first].copy()
        for digit in query.digits:
            codes *= digit.width
            if any(bands.party == self._party for bands in digit.columns):
                own = digit.codes(self._party, lambda bands: self.band_codes(bands)[first])
                is_counted &= own >= 0
                codes += own
        codes[~is_counted] = -1
        return codes if self._is_own is None else codes * self._is_own[first]

    def band_codes(self, bands: Bands) -> Codes:
        if bands not in self._codes:
            column = _column_in(self._table, bands.column)
            if column is None:  # It has been left out since, and so shows nothing.
                return np.full(len(self._rows), bands.missing, np.int32)
            if column.kind != bands.kind:
                raise InputError(
                    f"{bands.column!r} was offered as a {bands.kind}. Submit with the "
                    "--categorical options that you gave then."
                )
            self._codes[bands] = self._own_bands.with_units(bands).codes(column).astype(np.int16)
        return self._codes[bands]

    def _is_counted(self, part: str) -> Flags:
        if part == "all" or not self._counts_label:
            return self._is_in_study
        return self._is_in_study & (self._is_test if part == "test" else ~self._is_test)

    @cached_property
    def _is_in_study(self) -> Flags:
        """The cohort is applied here, as a filtered file would tell the others who qualifies."""
        is_in = np.ones(len(self._rows[: self._people]), bool)
        for name in self._config.cohort:
            party, column = unqualified(name)
            if party == self._party:
                is_in &= self._config.in_cohort(
                    name, self._table[match_column(column, self._table)]
                )
        if self._counts_label:
            is_in &= ~self._table[match_column(self._config.label, self._table)].missing
        return is_in

    @cached_property
    def _is_test(self) -> Flags:
        return held_out_rows(self._workspace, self._rows)[: self._people]

    @cached_property
    def _in_file_order(self) -> Table:
        """Bands do not depend on the order, and this one is the quickest to read."""
        return self._workspace.copy.offered(np.sort(self._own_rows)).labelled()

    @cached_property
    def _table(self) -> Table:
        return self._workspace.copy.offered(self._rows[: self._people]).labelled()

    @cached_property
    def _own_bands(self) -> OwnBands:
        return OwnBands.load(self._workspace)

    @property
    def _own_rows(self) -> Positions:
        return self._rows if self._is_own is None else self._rows[self._is_own]


def _column_in(table: Table, name: str) -> Column | None:
    found = name if name in table else find_column(name, table)
    return None if found is None else table[found]


def held_out_rows(workspace: Workspace, rows: Positions) -> Flags:
    """For a label holder. Where rows leave, the counts share the trees' split."""
    config, label = workspace.record.config, workspace.copy.label()
    if label is None or not config.row_classifiers:
        return keyed_test_rows(len(rows), config.test_share)
    return held_out(label.take(rows).compact(), config.test_share)
