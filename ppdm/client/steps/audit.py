"""Answer the audit: a small code for each original row, in an order that the server cannot know."""

from __future__ import annotations

from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from ppdm.client.governance.audit_checks import check_plan
from ppdm.client.steps.context import Turn
from ppdm.client.steps.masked_scores import densities_of_release, masked_scores
from ppdm.common.basics import progress
from ppdm.common.basics.errors import InputError, PrivacyRefusal
from ppdm.common.basics.names import qualified
from ppdm.common.data.split import held_out
from ppdm.common.data.table import Table
from ppdm.common.protocol.audit import AuditPlan, OwnPatterns
from ppdm.common.protocol.notes import write_note
from ppdm.common.protocol.release_file import ReleaseFile
from ppdm.common.v1 import federation_pb2 as wire
from ppdm.measures.utility.patterns import items, tally_table


def take(turn: Turn) -> wire.StudyState | None:
    progress.step("Answering the audit")
    try:
        plan, digest = turn.request(wire.DOWNLOAD_KIND_AUDIT_PLAN, AuditPlan)
        turn.accept(digest, check_plan(plan, turn.party, turn.workspace))
    except (InputError, PrivacyRefusal) as error:
        advice = "" if turn.state.protocol else " An upgraded server plans within these limits."
        progress.warn(f"{error} This party declines the audit.{advice}")
        return turn.server.decline_audit(turn.study)
    respondent = _Respondent(turn, plan)
    pairs = sum(any(c.party == turn.party for c in query.columns) for query in plan.pair_queries())
    queries = pairs + plan.answer_counts(turn.party)[1]
    commit = wire.Commit(rows=plan.rows)
    is_masked = plan.grid is not None
    return turn.send(
        respondent.answer, commit, is_masked=is_masked, sent="audit answers", audit_queries=queries
    )


class _Respondent:
    def __init__(self, turn: Turn, plan: AuditPlan) -> None:
        self._turn, party, workspace = turn, turn.party, turn.workspace
        record, release = workspace.record, ReleaseFile(workspace.release_file)
        assert record.release is not None
        self._party, self._plan, self._key = party, plan, record.key
        self._label, self._test_share = release.label(), record.config.test_share
        self._mask = record.release.disguise
        audited = np.arange(plan.rows)
        self._dataset = workspace.released_original(workspace.rows("matched")[audited])
        self._original = self._dataset.labelled()
        self._unmasked = self._dataset.labelled(self._mask.invert(release.features(audited)))

    def answer(self, file: BinaryIO) -> None:
        self._answer_pairs(file)
        self._answer_rules(file)
        if grid := self._plan.grid:
            file.write(masked_scores(self._turn, 0, densities_of_release(self._turn), grid))
        if self._party in self._plan.tallying:
            write_note(file, self._own_patterns())

    def _answer_pairs(self, file: BinaryIO) -> None:
        codes = {}
        for query in self._plan.pair_queries():
            for name in (column.column for column in query.columns if column.party == self._party):
                if name not in codes:
                    both = items(self._original[name], self._unmasked[name])
                    codes[name] = [(found + 1).astype(np.uint8) for found in both]
                file.write(
                    self._key.shuffled(query.number, codes[name][query.of_release]).tobytes()
                )

    def _own_patterns(self) -> OwnPatterns:
        """A table about one party's own columns never leaves, only what it shows."""
        plan, dataset = self._plan, self._dataset
        listed = {column.column for column in plan.columns if column.party == self._party}
        names = [name for name in dataset.features if name in listed]
        sensitive = set(dataset.sensitive)
        if dataset.label_name is not None and plan.label_holder in plan.tallying:
            names.append(dataset.label_name)
            sensitive |= {dataset.label_name} if plan.label_is_sensitive else set()
        tally = tally_table(self._original.select(names), self._unmasked.select(names), sensitive)
        return OwnPatterns(tally=tally.ravel().tolist())

    def _answer_rules(self, file: BinaryIO) -> None:
        plan, party = self._plan, self._party
        masked = self._mask.apply(self._dataset.features)
        table = Table({qualified(party, name): cells for name, cells in masked.items()}, plan.rows)
        holds_label = party == plan.label_holder
        when_met = self._class_codes() if holds_label else np.ones(plan.rows, np.uint8)
        reached = (rows for tree in plan.trees.values() for _, rows in tree.reach(table, party))
        for query, rows in zip(plan.rule_queries(), reached, strict=True):
            if holds_label or party in query.others:
                codes = np.zeros(plan.rows, np.uint8)
                codes[rows] = when_met[rows]
                shuffled = self._key.shuffled(query.number, codes)
                file.write((shuffled if holds_label else np.packbits(shuffled)).tobytes())

    def _class_codes(self) -> NDArray[Any]:
        assert self._label is not None
        label = self._label
        codes = np.where(label.missing, 0, 1 + 2 * label.codes + held_out(label, self._test_share))
        return codes[: self._plan.rows].astype(np.uint8)
