"""Answer a study's `tables` and `odds_ratios`: first the names of the bands, then the counts."""

from __future__ import annotations

import hashlib
import math
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from ppdm.client.entry.column_choice import select_columns
from ppdm.client.governance.counted_columns import counted_columns
from ppdm.client.governance.differencing import differencing_warnings
from ppdm.client.governance.enforcement import policy_for
from ppdm.client.steps.context import START_AGAIN, Turn
from ppdm.client.steps.counting import masked_cells
from ppdm.client.store.milestones import Approval
from ppdm.client.store.workspace import Counted
from ppdm.client.submission import CountsRequest
from ppdm.common.basics import progress
from ppdm.common.basics.errors import PrivacyRefusal
from ppdm.common.data.table import Positions
from ppdm.common.protocol.notes import write_note
from ppdm.common.protocol.tabulation import (
    MAX_MODEL_TABLES,
    OUTCOME,
    Banding,
    Bands,
    Outcome,
    OwnTables,
    Query,
    Tabulation,
    TabulationPlan,
)
from ppdm.common.v1 import federation_pb2 as wire
from ppdm.measures.named_bands import band_of_only, named_bands
from ppdm.measures.suppression import hidden_and_rounded


def take(turn: Turn) -> wire.StudyState:
    if not turn.workspace.record.config.counted_columns:
        raise PrivacyRefusal("The server asks for tables, and the agreed study file has none.")
    progress.step("Counting for the study's tables")
    respondent = _Respondent(turn, turn.matched_rows())
    respondent.get_approval()
    return respondent.send_counts() if turn.state.round else respondent.send_names()


class _Respondent:
    def __init__(self, turn: Turn, rows: Positions) -> None:
        workspace, record = turn.workspace, turn.workspace.record
        self._turn, self._config, self._people = turn, record.config, len(rows)
        dataset = select_columns(workspace.dataset(rows), record.options)
        policy = policy_for(workspace.home, turn.submission)
        self._columns = counted_columns(record.config, turn.party, dataset, record.options, policy)
        self._sensitive, self._holds_label = dataset.sensitive, dataset.label is not None
        table, min_people = dataset.labelled(), record.config.min_band
        self._codes, bands, is_lacked = {}, {}, ~workspace.has_record(rows)
        covariates = self._columns.keys() & set(record.config.odds_ratios)
        for name, column in self._columns.items():
            banded = named_bands(table[column], min_people)
            sizes = np.bincount(banded.codes).tolist() if column == dataset.label_name else None
            self._codes[name] = banded.codes
            no_record, reference = band_of_only(banded, is_lacked), banded.reference
            if no_record and no_record[0] == reference and len(covariates) > 1:
                # The party's other covariates have the same band, so no ratio against it exists.
                reference = int(np.bincount(banded.codes[~is_lacked], minlength=1).argmax())
            bands[name] = Bands(
                names=banded.names, reference=reference, sizes=sizes, no_record=no_record
            )
        outcome, self._label, self._is_labelled = None, None, None
        if dataset.label is not None and record.config.odds_ratios:
            label = dataset.label.compact()
            counts = label.counts()
            if len(counts) == 2 and counts.min() >= min_people:
                rarer = int(counts[1] <= counts[0])
                outcome = Outcome(name=label.names[rarer], people=counts.sum())
                self._label, self._is_labelled = dataset.label_name, ~label.missing
                self._codes[OUTCOME] = (label.codes == rarer).astype(np.int32)
        self._banding = Banding(columns=bands, outcome=outcome)
        self._leaving = list(dict.fromkeys(filter(None, [*self._columns.values(), self._label])))

    def get_approval(self) -> None:
        turn, workspace = self._turn, self._turn.workspace
        if (approved := workspace.record.counted) and approved.banding != self._banding:
            raise PrivacyRefusal(
                "The bands would now differ from those that this party approved. Submit with the "
                f"options that you gave then. Failing that: {START_AGAIN}"
            )
        if approved:
            return
        warnings, approvals = differencing_warnings(workspace, self._leaving), []
        if marked := [name for name in self._leaving if name in self._sensitive]:
            warnings += [
                f"{name!r} is marked sensitive, and is counted exactly, with its bands named. A "
                "table or an odds ratio can show what nearly everyone in a band has."
                for name in marked
            ]
        for warning in warnings:
            turn.approver.warn(warning)
        if self._leaving:
            bands = {self._columns[n]: own.names for n, own in self._banding.columns.items()}
            request = CountsRequest.of(self._config, self._people, bands, self._label, warnings)
            turn.approver.approve_counts(request)
            approvals.append(Approval(what="counts", manner=turn.approver.manner))
        turn.check_policy()
        workspace.update(
            counted=Counted(banding=self._banding, columns=self._leaving, warnings=warnings),
            approvals=(*workspace.record.approvals, *approvals),
        )

    def send_names(self) -> wire.StudyState:
        self._turn.accept(hashlib.sha256(self._banding.model_dump_json().encode()).hexdigest())
        return self._turn.send(
            lambda file: write_note(file, self._banding),
            wire.Commit(rows=self._people),
            sent="names of bands",
            columns=tuple(self._columns.values()),
            label=self._label,
        )

    def send_counts(self) -> wire.StudyState:
        turn = self._turn
        plan, digest = turn.request(wire.DOWNLOAD_KIND_TABULATION_PLAN, TabulationPlan)
        tabulation = self._checked(plan)
        turn.accept(digest, tabulation.exact_counts())
        return turn.send(
            # With the plan in the masks, parties who were told different plans add up to noise.
            lambda file: self._answer(file, tabulation, f"{turn.key} {digest}"),
            wire.Commit(rows=self._people),
            is_masked=True,
            sent="counts for tables",
            columns=tuple(self._columns.values()),
            label=self._label,
        )

    def _checked(self, plan: TabulationPlan) -> Tabulation:
        tabulation, own = Tabulation(self._config, plan, self._people), self._banding.columns
        if set(plan.widths) != set(self._config.counted_columns):
            raise PrivacyRefusal("The server's tables are not those of the agreed study file.")
        if any(plan.widths[name] != len(bands.names) for name, bands in own.items()):
            raise PrivacyRefusal("The server's plan misstates the size of this party's columns.")
        if self._holds_label != (self._turn.party in plan.label_holders):
            raise PrivacyRefusal("The server's plan is wrong about who holds the label.")
        if self._config.odds_ratios and self._holds_label and self._label is None:
            raise PrivacyRefusal("The server asks for odds ratios of a class of too few people.")
        if tabulation.model_tables > MAX_MODEL_TABLES:
            raise PrivacyRefusal(f"The server asks for more than {MAX_MODEL_TABLES} tables.")
        return tabulation

    def _answer(self, file: BinaryIO, tabulation: Tabulation, purpose: str) -> None:
        party, key, at_home = self._turn.party, self._turn.workspace.record.key, []
        for query in tabulation.queries_of(party):
            cells = self._own_part(query)
            if query.is_counted:
                only = self._is_labelled if party == query.gatekeeper else None
                masked = masked_cells(
                    key, purpose, query.number, cells, party=party, senders=query.senders, only=only
                )
                file.write(masked.tobytes())
            else:
                counts = np.bincount(cells, minlength=math.prod(query.shape)).reshape(query.shape)
                at_home.append(hidden_and_rounded(counts, self._config.min_cell(self._people)))
        write_note(file, OwnTables(tables=at_home))

    def _own_part(self, query: Query) -> NDArray[np.int64]:
        cells = np.zeros(self._people, np.int64)
        for name, width in zip(query.columns, query.shape, strict=True):
            cells *= width
            if name in self._columns or (name == OUTCOME and self._turn.party == query.gatekeeper):
                cells += self._codes[name]
        return cells
