"""Score a batch of new people: open it, enter it with a table, agree to it, and get its result."""

from __future__ import annotations

import time
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from filelock import FileLock

from ppdm.client.entry.identifying import check_identifiable, numbered
from ppdm.client.governance.enforcement import policy_for
from ppdm.client.governance.exclusion import admitted
from ppdm.client.governance.held_back import held_back
from ppdm.client.governance.log import entries_of
from ppdm.client.governance.output_folders import remember_folder
from ppdm.client.governance.retention import apply_retention, delete_table, policy_or_none
from ppdm.client.scoring import batch_table
from ppdm.client.scoring.predictions import Scored, write_predictions_file
from ppdm.client.scoring.trained import TrainedStudy
from ppdm.client.scoring.validation import read_labels, write_validation
from ppdm.client.store.milestones import Approval
from ppdm.client.store.record import Copy, Record
from ppdm.client.store.workspace import Workspace
from ppdm.client.study import Participation, first_state
from ppdm.client.submission import ScoringApprover, ScoringRequest, Submission
from ppdm.client.transport.connection import Connection, config_of
from ppdm.common.basics import progress
from ppdm.common.basics.documents import parse_document
from ppdm.common.basics.errors import InputError, PrivacyRefusal, StillWaiting
from ppdm.common.basics.files import private_folder
from ppdm.common.basics.text import counted
from ppdm.common.model.study_config import StudyConfig
from ppdm.common.protocol.scoring import ScoringPlan, asked_about, why_nothing_scores
from ppdm.common.protocol.steps import phase_of
from ppdm.common.v1 import federation_pb2 as wire
from ppdm.report.formatting import listed

_ATTENDED = "attended"
_tidied_in: dict[Path, float] = {}
"""Housekeeping reads every earlier batch, so a program that scores often does it once a minute."""


@dataclass(frozen=True, eq=False)
class BatchResult:
    predictions: pd.DataFrame | None
    remarks: list[str]
    """What calls for attention."""
    lines: list[str]
    """The whole summary."""


def score_batch(
    connection: Connection,
    submission: Submission,
    batch: str,
    approver: ScoringApprover,
    out: Path | None = None,
    by: str | None = None,
) -> BatchResult:
    """With `out`, a label holder's predictions.csv is written, and any validation `by` subgroup."""
    home, minute = connection.home, time.monotonic() // 60
    study = first_state(connection, submission, tidies=_tidied_in.get(home.path) != minute)
    _tidied_in[home.path] = minute
    if obstacle := why_nothing_scores(config_of(study), phase_of(study)):
        raise obstacle
    document = connection.fetch(submission.study, wire.DOWNLOAD_KIND_SCORING_PLAN)
    plan = parse_document(ScoringPlan, document, "The server's models")
    is_holder = home.party in plan.label_holders
    if plan.models and not is_holder and config_of(study).party_of(home.party) not in plan.parties:
        idle = "No model reads this party's columns, so it is not needed. Nothing was sent."
        return BatchResult(None, [idle], [idle])
    if by and not (is_holder and out):
        raise InputError("--by is for a holder of the label, who gives a folder with --out.")
    trained = TrainedStudy.at(Workspace(home.path, study.uid), submission.study, home.party)
    labelled = read_labels(submission, trained, by) if is_holder and out else None
    # Or this party's own service could get in first, and score everyone in its source.
    with FileLock(home.path / "opening.lock"):
        state = connection.open_batch(submission.study, batch)
        attended = private_folder(private_folder(home.path / "studies") / state.uid) / _ATTENDED
        if not submission.is_unattended:
            attended.touch()
        elif attended.exists():
            raise PrivacyRefusal("A person at this party has taken it up.")
    scoring = _Scoring(
        connection, replace(submission, study=config_of(state).name), approver, state
    )
    workspace = scoring.workspace
    with workspace.locked():  # To the end, or an erasure could miss what is being written.
        result = _result(connection, scoring.run_with(trained, plan), workspace, out)
        if out and (frame := result.predictions) is not None:
            result.lines.extend(write_validation(out, labelled, trained, plan, frame, batch))
        # Else a service would keep its whole table again for each person scored.
        if submission.is_unattended or not workspace.record.predicts_everyone:
            delete_table(workspace)
        apply_retention(workspace, policy_or_none(home.path))
    return result


def unfinished_batches(home: Path) -> dict[str, StudyConfig]:
    """By uid, those that this party's service has entered, and has not seen to their end."""
    workspaces = (Workspace(home, path.parent.name) for path in home.glob("studies/*/table.arrows"))
    return {
        each.uid: each.record.config
        for each in workspaces
        if each.exists and each.record.config.batch and not (each.folder / _ATTENDED).exists()
    }


class _Scoring(Participation):
    _approver: ScoringApprover

    def run_with(self, trained: TrainedStudy, plan: ScoringPlan) -> wire.StudyState:
        holders = [seat for seat in plan.label_holders if seat in config_of(self._state).seats]
        self._trained, self._plan = trained, plan.replace(label_holders=holders)
        # A service offers its whole source, so it waits to see how many people are asked about.
        awaited = set() if self._home.party in holders else set(holders)
        is_counted = self._asked_about() is not None and awaited <= self._people().keys()
        if (
            self._submission.is_unattended
            and phase_of(self._state) == "aligning"
            and not is_counted
        ):
            raise StillWaiting("Nobody has said yet how many people the batch is about.")
        try:
            return self.run()
        except PrivacyRefusal:
            if not entries_of(self.workspace):  # Whoever goes on takes a new copy.
                self.workspace.delete_table()
            raise

    def _people(self) -> dict[str, int]:
        return {party.name: party.people for party in self._state.parties if party.people}

    def _asked_about(self) -> int | None:
        return asked_about(config_of(self._state), self._home.party, self._people())

    def _enter(self) -> None:
        workspace, config = self.workspace, config_of(self._state)
        # From the moment that its tokens leave, the batch is bound to its copy of the table.
        if (scored := Scored.load(workspace)) or entries_of(workspace):
            if config != workspace.record.config and phase_of(self._state) != "done":
                raise PrivacyRefusal("The batch's terms are not those that this party agreed to.")
            is_delivered = bool(scored and scored.is_delivered)
            batch_table.check_unchanged(
                workspace, self._submission, self._trained, self._plan, is_delivered
            )
        elif wire.UPLOAD_KIND_TOKENS in self._me.committed:
            raise InputError(
                f"This party entered the batch from a folder other than {workspace.home}, or its "
                "copy was deleted. Use that --home, or score the people under another --batch."
            )
        else:
            self._take_copy(config)

    def _take_copy(self, config: StudyConfig) -> None:
        workspace, submission, trained = self.workspace, self._submission, self._trained
        study, policy = trained.workspace.record, policy_for(workspace.home, submission)
        if config != study.config.for_batch(config.batch or "", config.deadline, config.parties):
            raise PrivacyRefusal("The batch's terms are not those of the study that it names.")
        policy.check_study(study.config)
        trained.check(self._plan)
        columns, holders = trained.columns(self._plan), self._plan.label_holders
        held = held_back(trained.workspace, policy, columns, trained.party, holders)
        held += trained.rotated if set(held) & set(trained.rotated) else ()
        plan = self._plan.without({trained.party: held})
        policy.check_columns(trained.columns(plan))

        dataset = batch_table.read(submission, trained, plan, policy)
        is_holder = self._home.party in holders
        digest = batch_table.digest_of(dataset) if is_holder else None
        dataset = admitted(policy, workspace.home, dataset, config.id_matching)
        check_identifiable(dataset, config, policy)
        is_numbered, dataset = dataset.ids is None, numbered(dataset, config.name)
        workspace.copy.store(dataset)
        copy = Copy(
            is_numbered=is_numbered,
            rows=dataset.rows,
            id_name=dataset.id_name,
            label_name=None,
            all_columns=tuple(dataset.features),
            file_stamp=None,
        )
        record = Record(
            config=config,
            given_options=submission.options.given(),
            table=copy,
            is_optional=study.is_optional,
            model_from_uid=trained.workspace.uid,
            predicts_everyone=is_holder,
            held_back=held,
            secret=study.secret,
        )
        if digest:
            batch_table.keep_digest(workspace, digest)
        workspace.save(record)

    def _act(self) -> wire.StudyState | None:
        if not self.workspace.record.approvals:
            self._agree()
        return super()._act()

    def _agree(self) -> None:
        """Before this party's tokens leave, and so before anyone learns who matches."""
        record, trained, asked = self.workspace.record, self._trained, self._asked_about()
        plan = self._plan.without({trained.party: record.held_back})
        is_seen = set(map(record.config.party_of, plan.label_holders)) != {trained.party}
        own = (plan.columns_in(model, trained.party) for model in plan.models if is_seen)
        request = ScoringRequest(
            study=trained.workspace.record.config.name,
            batch=record.config.batch or "",
            purpose=record.config.purpose,
            label=record.config.label,
            models=plan.models,
            columns=tuple(trained.columns(plan)),
            lone_columns=tuple({next(iter(each)): 0 for each in own if len(each) == 1}),
            label_holders=plan.label_holders,
            listed=record.table.rows,
            asked=asked,
        )
        self._approver.approve_scoring(request)
        approval = Approval(what="terms", manner=self._approver.manner)
        self.workspace.update(approvals=(approval,), asked_about=asked)


def _result(
    connection: Connection, state: wire.StudyState, workspace: Workspace, out: Path | None
) -> BatchResult:
    record, scored, rows = workspace.record, Scored.load(workspace), workspace.copy.rows("matched")
    assert scored is not None
    plan, predictions, closing = scored.plan, None, []
    remarks = [f"{name} cannot be applied: {reason}." for name, reason in plan.left_out.items()]
    if not record.predicts_everyone:
        people = len(rows) - state.erased_rows
        remarks += scored.unseen_remarks()
        closing = [f"The predictions go to {listed(list(plan.label_holders))} alone."]
    elif state.purged or not workspace.copy.has_ids:
        gone = "purged by the operator" if state.purged else "deleted here with its IDs"
        raise InputError(f"This batch's predictions were {gone}. Score under a new --batch.")
    else:
        progress.step("Reading the predictions")
        predictions, unseen = scored.fetch(
            connection, workspace, rows, np.arange(record.table.rows)
        )
        people, remarks = int(predictions.iloc[:, 1].count()), remarks + unseen
        if out is not None:
            out.mkdir(parents=True, exist_ok=True)
            remember_folder(workspace, out)
            write_predictions_file(predictions, out / "predictions.csv")
            closing = [f"The predictions are in {out / 'predictions.csv'}."]
        scored.replace(is_delivered=True).save(workspace)
    is_unmatched = ~np.isin(np.arange(record.table.rows), rows)
    if unmatched := int(
        (is_unmatched & (not workspace.copy.has_ids or workspace.copy.is_present())).sum()
    ):
        remarks.append(f"{counted(unmatched, 'person', 'people')} in your table did not match.")
    opening = f"Scored {counted(people, 'person', 'people')} with {listed(list(plan.models))}."
    return BatchResult(predictions, remarks, [opening, *remarks, *closing])
