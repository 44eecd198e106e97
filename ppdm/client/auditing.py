"""Answer the audit: a small code for each original row, in an order that the server cannot know."""

from __future__ import annotations

from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from ppdm.client.column_choice import select_columns
from ppdm.client.workspace import Workspace
from ppdm.common.basics import limits
from ppdm.common.basics.errors import InputError
from ppdm.common.basics.names import qualified
from ppdm.common.data.split import held_out
from ppdm.common.data.table import Table
from ppdm.common.protocol.audit import AuditPlan
from ppdm.common.protocol.release_file import ReleaseFile
from ppdm.measures.patterns import items


class Respondent:
    def __init__(self, party: str, workspace: Workspace, plan: AuditPlan) -> None:
        record, release = workspace.record, ReleaseFile(workspace.release_file)
        assert record.release is not None
        self._party, self._plan, self._key = party, plan, record.key
        self._label, self._test_share = release.label(), record.config.test_share
        self._mask, self._features = record.release.mask, release.manifest.features
        self._check_plan(release)

        audited = np.arange(plan.rows)
        original = workspace.dataset(workspace.rows("matched")[audited])
        self._original = select_columns(original, record.options).features
        self._unmasked = self._mask.invert(release.features(audited))
        if self._label is not None and release.manifest.label is not None:
            label = {release.manifest.label: self._label.take(audited)}
            self._original, self._unmasked = (
                self._original.updated(label),
                self._unmasked.updated(label),
            )

    def answer(self, file: BinaryIO) -> int:
        """Write all answers, and give the number of queries."""
        return self._answer_pairs(file) + self._answer_rules(file)

    def _answer_pairs(self, file: BinaryIO) -> int:
        codes = {}
        for column in self._plan.columns:
            if column.party == self._party:
                both = items(self._original[column.column], self._unmasked[column.column])
                codes[column] = [(found + 1).astype(np.uint8) for found in both]
        answered = 0
        for query in self._plan.pair_queries():
            if own := [
                codes[column][query.of_release] for column in query.columns if column in codes
            ]:
                file.writelines(self._key.shuffled(query.number, found).tobytes() for found in own)
                answered += 1
        return answered

    def _answer_rules(self, file: BinaryIO) -> int:
        plan, party = self._plan, self._party
        masked = self._mask.apply(self._original.select(self._features))
        table = Table(
            {qualified(party, name): column for name, column in masked.items()}, plan.rows
        )
        holds_label = party == plan.label_holder
        when_met = self._class_codes() if holds_label else np.ones(plan.rows, np.uint8)
        reached = (rows for tree in plan.trees.values() for _, rows in tree.reach(table, party))
        answered = 0
        for query, rows in zip(plan.rule_queries(), reached, strict=True):
            if holds_label or party in query.others:
                codes = np.zeros(plan.rows, np.uint8)
                codes[rows] = when_met[rows]
                shuffled = self._key.shuffled(query.number, codes)
                file.write((shuffled if holds_label else np.packbits(shuffled)).tobytes())
                answered += 1
        return answered

    def _class_codes(self) -> NDArray[Any]:
        assert self._label is not None
        label = self._label
        codes = np.where(label.missing, 0, 1 + 2 * label.codes + held_out(label, self._test_share))
        return codes[: self._plan.rows].astype(np.uint8)

    def _check_plan(self, release: ReleaseFile) -> None:
        """It may ask only about what was released, and never about a chosen few people."""
        plan, kinds = self._plan, {n: release.cells.columns[n].kind for n in self._features}
        asked = {column.column for column in plan.columns if column.party == self._party}
        conditions = [
            feature
            for tree in plan.trees.values()
            for feature in tree.features
            if feature.party == self._party
        ]
        is_sound = (
            plan.rows == min(release.rows, limits.AUDIT_ROWS)
            and asked <= {*kinds, release.manifest.label}
            and (self._label is not None or plan.label_holder != self._party)
            and all(
                feature.units == "released"
                and feature.column in kinds
                and (feature.kind == "category") == (kinds[feature.column] == "category")
                for feature in conditions
            )
        )
        if not is_sound:
            raise InputError("The audit's plan does not fit this party's release.")
