"""Answer a round of screening: masked cells for tables across parties, and figures for the rest."""

from __future__ import annotations

from functools import cache
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from ppdm.client.entry.column_choice import select_columns
from ppdm.client.steps.context import Turn
from ppdm.client.steps.counting import masked_cells
from ppdm.common.basics import limits, progress
from ppdm.common.basics.errors import PrivacyRefusal
from ppdm.common.data.split import held_out
from ppdm.common.data.table import Codes, Positions
from ppdm.common.protocol.notes import write_note
from ppdm.common.protocol.screening import (
    MAX_BANDS,
    OwnStatistics,
    ScreeningPlan,
    ScreeningQuery,
)
from ppdm.common.v1 import federation_pb2 as wire
from ppdm.measures.bands import bands_of, class_correlations, cross_table, maximal_correlation

_PEOPLE_PER_BAND = 50
_MIN_BANDS_AT_HOME = 4


def take(turn: Turn) -> wire.StudyState:
    progress.step("Answering the screening")
    rows = turn.matched_rows()
    plan, digest = turn.request(wire.DOWNLOAD_KIND_SCREENING_PLAN, ScreeningPlan)
    respondent = _Respondent(turn, plan, rows)
    turn.accept(digest, plan.exact_counts())
    queries = plan.queries_of(turn.party)
    columns = {c.column: None for query in queries for c in query.columns if c.party == turn.party}
    commit = wire.Commit(rows=plan.rows)
    return turn.send(
        respondent.answer, commit, is_masked=True, sent="counts", columns=tuple(columns)
    )


class _Respondent:
    def __init__(self, turn: Turn, plan: ScreeningPlan, rows: Positions) -> None:
        workspace, record = turn.workspace, turn.workspace.record
        self._party, self._plan, self._key, self._purpose = turn.party, plan, record.key, turn.key
        if plan.rows != min(len(rows), limits.AUDIT_ROWS):
            raise PrivacyRefusal("The screening asks about a chosen part of the people.")
        label = workspace.label()
        if (label is not None) != (turn.party in plan.label_holders):
            raise PrivacyRefusal("The screening is wrong about who holds the label.")
        self._features = select_columns(
            workspace.dataset(rows[: plan.rows]), record.options
        ).features
        self._bands = cache(self._bands_of)
        # A party without the label cannot tell the test rows, so its own pairs take in everyone.
        self._trains, self._classes = np.ones(plan.rows, bool), None
        if label is not None:
            label = label.take(rows).compact()
            if len(label.names) > plan.classes:
                raise PrivacyRefusal("The screening understates the size of its tables.")
            trains = ~held_out(label, record.config.test_share) & ~label.missing
            self._trains, self._classes = trains[: plan.rows], label.codes[: plan.rows]

    def answer(self, file: BinaryIO) -> None:
        correlations = []
        for query in self._plan.queries_of(self._party):
            if query.is_counted:
                file.write(self._masked_cells(query).tobytes())
            else:
                correlations.append(self._correlations(query))
        counts = []
        if self._classes is not None:
            counts = np.bincount(self._classes[self._trains], minlength=self._plan.classes).tolist()
        write_note(file, OwnStatistics(class_counts=counts, correlations=correlations))

    def _masked_cells(self, query: ScreeningQuery) -> NDArray[np.uint32]:
        plan, key = self._plan, self._key
        cells = np.zeros(plan.rows, np.int64)
        for column, stride in zip(query.columns, (plan.shape(query)[1], 1), strict=False):
            if column.party == self._party:
                cells += self._bands(column.column, plan.bands) * stride
        is_gatekeeper = self._party == query.gatekeeper
        if is_gatekeeper and len(query.columns) == 1 and self._classes is not None:
            cells += self._classes
        party, senders, only = self._party, query.senders, self._trains if is_gatekeeper else None
        return masked_cells(
            key, self._purpose, query.number, cells, party=party, senders=senders, only=only
        )

    def _correlations(self, query: ScreeningQuery) -> list[float]:
        trains = self._trains
        bands = int(np.clip(trains.sum() // _PEOPLE_PER_BAND, _MIN_BANDS_AT_HOME, MAX_BANDS))
        first, *second = (self._bands(column.column, bands)[trains] for column in query.columns)
        if second:
            return [maximal_correlation(cross_table(first, second[0], (bands, bands)))]
        assert self._classes is not None
        table = cross_table(first, self._classes[trains], (bands, self._plan.classes))
        return list(class_correlations(table))

    def _bands_of(self, name: str, bands: int) -> Codes:
        """A column that the party does not offer, or no longer does, shows nothing."""
        if name not in self._features:
            return np.zeros(self._plan.rows, np.int32)
        return bands_of(self._features[name], bands)
