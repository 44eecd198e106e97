"""The one way out of a party. It checks a value, stores it, logs it and sends it.

A step hands over one of four values, and has no argument with which to skip a check.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ppdm.client.governance.earlier_risk import EarlierRisk
from ppdm.client.governance.enforcement import enforce, policy_for
from ppdm.client.governance.exclusion import count_scoring
from ppdm.client.governance.held_back import held_back
from ppdm.client.governance.log import LOST, Entry, Ledger, entries_of
from ppdm.client.governance.noisy_answers import Answers
from ppdm.client.governance.policy import BeyondPolicy
from ppdm.client.governance.query_checks import check_queries, columns_read
from ppdm.client.governance.repeats import overlaps, refuse_repeats
from ppdm.client.governance.spending import check_total, planned_rho
from ppdm.client.governance.trust import pin_keys
from ppdm.client.store.workspace import Workspace
from ppdm.client.submission import Submission
from ppdm.client.transport.connection import Connection
from ppdm.common.basics.errors import PrivacyRefusal
from ppdm.common.basics.files import replacing, sha256_of
from ppdm.common.basics.names import quoted
from ppdm.common.data.table import Positions
from ppdm.common.protocol.alignment import Entrance
from ppdm.common.protocol.notes import write_note
from ppdm.common.protocol.steps import RELEASE, Step
from ppdm.common.v1 import federation_pb2 as wire
from ppdm.secure.accounting import FURTHER_DELTA
from ppdm.secure.budget import Spending, count_budget, is_within
from ppdm.secure.masked_sum import MaskedSum

START_AGAIN = "Ask the operator to open a new study."
_SENT_IN = {
    "count": "noisy counts",
    "screen": "counts",
    "calibrate": "masked scores",
    "audit": "audit answers",
}


@dataclass(frozen=True, eq=False)
class Tokens:
    people: int
    arrays: Iterable[bytes]
    """Keyed hashes, as common/protocol/alignment.py lays them out."""
    entrance: Entrance


class Rows:
    """The study's stored release. It is made once, as two copies could be averaged."""


@dataclass(frozen=True, eq=False)
class PredictionParts:
    rows: Positions
    columns: Sequence[str]
    goes_to: Sequence[str]
    request: str
    shape: str
    """What all parties' views of the models have in common. The masks depend on it."""
    blocks: Callable[[], Iterable[NDArray[np.uint64]]]
    """The party's words, unmasked."""


@dataclass(frozen=True)
class Gate:
    server: Connection
    workspace: Workspace
    submission: Submission
    state: wire.StudyState
    step: Step

    def send(self, value: Tokens | Rows | Answers | PredictionParts) -> wire.StudyState:
        self.check_policy()
        sent = {entry.sent for entry in entries_of(self.workspace)}
        if LOST in sent or not (sent or isinstance(value, Tokens)):
            raise PrivacyRefusal(
                "The log has lost this study, so ppdm cannot tell what it has been sent. Restore "
                f"the log from a backup. Failing that: {START_AGAIN}"
            )
        match value:
            case Tokens():
                return self._send_tokens(value)
            case Rows():
                return self._send_rows()
            case Answers():
                return self._send_answers(value)
            case PredictionParts():
                return self._send_parts(value)

    def check_policy(self) -> None:
        pin_keys(self.server.home, self.state)
        try:
            enforce(self.workspace, self.state, self.submission)
        except BeyondPolicy as refusal:
            advice = " With --no-audit, the study finishes without this party's answers."
            raise BeyondPolicy(f"{refusal}{advice * self.step.optional}") from None

    def check(self, answers: Answers) -> None:
        """Refuse queries that the party has not agreed to, or that its budgets cannot pay for."""
        check_queries(answers, self.step)
        config, people = self.workspace.record.config, answers.plan.people
        total = self._spent_before() + answers.plan.cost
        if total.exact_counts > count_budget(people):
            raise PrivacyRefusal(
                f"The server asks for {total.exact_counts:,} exact counts about "
                f"{count_budget(people):,} people, "
                "from which rows could be rebuilt. The limit is one for each person."
            )
        if not is_within(total.rho, config.epsilon) or total.delta > FURTHER_DELTA:
            raise PrivacyRefusal(
                f"The server asks for more than the epsilon of {config.epsilon:g} "
                "that this party agreed to."
            )
        if answers.plan.cost.rho:
            self._check_total(total.rho)

    def _send_tokens(self, tokens: Tokens) -> wire.StudyState:
        record = self.workspace.record
        if record.config.kind == "private" and tokens.entrance.has_label_checks:
            raise PrivacyRefusal("A private study sends no check of anyone's label.")

        if record.config.batch and not record.approvals:
            raise PrivacyRefusal("This party has not agreed to the batch.")

        def write(file: BinaryIO) -> None:
            file.writelines(tokens.arrays)
            write_note(file, tokens.entrance)

        path, rho = self._written(write), planned_rho(record.config, record.options)
        entry = self._entry(path, "tokens", rows=tokens.people, reserved_rho=rho or None)
        with (log := Ledger(self.workspace.home)).lock:
            self._check_total(rho)
            if most := self.submission.monthly_people:
                entry = entry.replace(asked_about=record.asked_about)
                check_month(log.entries(), entry, most)
            log.add(entry)
        holds_label, key = record.table.label_name is not None, record.key
        return self._upload(
            path, entry, holds_label=holds_label, key_id=key.id, key_check=key.check
        )

    def _send_rows(self) -> wire.StudyState:
        workspace, record = self.workspace, self.workspace.record
        sent, rows = record.release, workspace.copy.rows("matched")
        assert sent is not None and record.config.row_classifiers
        entry = Entry(
            study=record.config.name,
            study_uid=workspace.uid,
            sent="release",
            round=RELEASE.name,
            rows=len(rows),
            columns=tuple(sent.kinds),
            label=record.table.label_name,
            method=sent.metrics.method,
            settings=sent.metrics.settings,
            risk=sent.metrics.risk,
            max_risk=sent.metrics.max_risk,
            shared_units=record.options.share_units,
            reused_from=(sent.reused_from,) if sent.reused_from else None,
            digest=sent.sha256,
        )
        with (
            log := Ledger(workspace.home)
        ).lock:  # Another study may have been sent the same people meanwhile.
            if not log.has(entry):
                found = overlaps(workspace, rows, list(sent.kinds), sent.origins)
                if not self.submission.allow_repeat_release:
                    refuse_repeats(workspace, found)
                if not EarlierRisk.of(found).merged.keys() <= sent.earlier_bounds.keys():
                    raise PrivacyRefusal(
                        "Another study has been sent these columns since this release was made, "
                        f"so its figures no longer cover all copies. {START_AGAIN}"
                    )
            log.add(entry)
        commit = wire.Commit(rows=len(rows), sha256=bytes.fromhex(sent.sha256))
        return self.server.upload(entry.study, RELEASE.kind, workspace.release_file, commit)

    def _send_answers(self, answers: Answers) -> wire.StudyState:
        self.check(answers)
        path, cost = self._written_once(answers.write, answers.request), answers.plan.cost
        before, (columns, label) = self._spent_before(), columns_read(answers)
        entry = self._entry(
            path,
            _SENT_IN[self.step.name],
            request=answers.request,
            rho=(before + cost).rho - before.rho,
            cost=cost,
            rows=answers.plan.people,
            columns=columns,
            label=label,
            exact_counts=cost.exact_counts or None,
            audit_queries=sum(len(q.sums) for q in answers.queries) if self.step.optional else None,
        )
        with (log := Ledger(self.workspace.home)).lock:  # Or two studies could spend one budget.
            if cost.rho:
                self._check_total((before + cost).rho)
            log.add(entry)
        return self._upload(path, entry)

    def _send_parts(self, parts: PredictionParts) -> wire.StudyState:
        workspace, record, party = self.workspace, self.workspace.record, self.server.home.party

        def write(file: BinaryIO) -> None:
            for block, words in enumerate(parts.blocks()):
                name = f"{self._round} {parts.shape} {len(parts.rows)} {block}"
                masked = MaskedSum(record.key, name, record.config.seats, party).masked(words)
                file.write(masked.astype("<u8", copy=False).tobytes())

        policy = policy_for(workspace.home, self.submission)
        group = record.config.party_of(party)
        if set(map(record.config.party_of, parts.goes_to)) != {group}:
            if held := held_back(workspace.trained, policy, parts.columns, group):
                raise PrivacyRefusal(
                    f"The models read {quoted(held)}, which would give a sensitive column away "
                    "beyond this party's --max-disclosure. A new batch leaves those models out."
                )
            policy = policy.for_others()
        count_scoring(policy, workspace.home, workspace.uid, workspace.copy.ids(parts.rows))
        path = self._written_once(write, parts.request)
        entry = self._entry(
            path,
            "parts of predictions",
            request=parts.request,
            rows=len(parts.rows),
            columns=parts.columns,
            purpose=record.config.purpose,
            goes_to=parts.goes_to,
        )
        Ledger(workspace.home).add(entry)
        return self._upload(path, entry)

    @property
    def _round(self) -> str:
        assert self.step.upload is not None
        return self.step.upload.key(self.state.round)

    def _spent_before(self) -> Spending:
        """A round that is sent again is charged once."""
        others = (e.cost for e in entries_of(self.workspace) if e.cost and e.round != self._round)
        return sum(others, Spending())

    def _check_total(self, rho: float) -> None:
        workspace, record = self.workspace, self.workspace.record

        def ids() -> pa.Array | None:
            rows = workspace.copy.rows("matched") if workspace.copy.has_rows("matched") else None
            return None if record.table.is_numbered else workspace.copy.ids(rows)

        check_total(workspace, rho, record.table.id_name, ids, record.options)

    def _written(self, write: Callable[[BinaryIO], None]) -> Path:
        with replacing(
            path := self.workspace.folder / self._round, private=True, kept=False
        ) as file:
            write(file)
        self.check_policy()  # That may have taken long.
        return path

    def _written_once(self, write: Callable[[BinaryIO], None], request: str) -> Path:
        """One mask on two different values would show their difference, as would one noise."""
        logged = next((e for e in entries_of(self.workspace) if e.round == self._round), None)
        if logged is None:
            return self._written(write)
        if logged.request != request:
            raise PrivacyRefusal(
                "The server's request is not the one that this party has answered."
            )
        path = self.workspace.folder / self._round
        if not path.exists() or sha256_of(path).hex() != logged.digest:
            path = self._written(write)
        if sha256_of(path).hex() != logged.digest:
            raise PrivacyRefusal(
                f"The server asks again for this party's {logged.sent}, which would now come out "
                "differently under the same masks. Submit with the options and the version of ppdm "
                f"that you had then. Failing that: {START_AGAIN}"
            )
        return path

    def _entry(self, path: Path, sent: str, **details: Any) -> Entry:
        study, digest = self.workspace.record.config.name, sha256_of(path).hex()
        return Entry(
            study=study,
            study_uid=self.workspace.uid,
            sent=sent,
            round=self._round,
            digest=digest,
            **details,
        )

    def _upload(self, path: Path, entry: Entry, **details: Any) -> wire.StudyState:
        assert self.step.upload is not None and entry.digest is not None
        commit = wire.Commit(rows=entry.rows, sha256=bytes.fromhex(entry.digest), **details)
        state = self.server.upload(
            entry.study, self.step.upload.kind, path, commit, self.state.round
        )
        path.unlink()
        return state


def check_month(earlier: Iterable[Entry], entry: Entry, most: int) -> None:
    """Whoever opens a batch learns which of its IDs this party holds, scored or not."""

    def month(each: Entry) -> tuple[str, int, int]:
        return each.study.partition("/")[0], each.time.year, each.time.month

    asked = {
        e.study_uid: e.asked_about or 0
        for e in (*earlier, entry)
        if e.sent == "tokens" and month(e) == month(entry)
    }
    if (total := sum(asked.values())) > most:
        raise PrivacyRefusal(
            f"This month's batches would ask about {total:,} people, and max_people_per_month is "
            f"{most:,}."
        )
