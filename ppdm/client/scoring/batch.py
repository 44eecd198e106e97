"""Take part in the scoring of a batch: open it, enter it with a table, and take its steps."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from filelock import FileLock

from ppdm.client.entry.identifying import numbered
from ppdm.client.governance.enforcement import policy_for
from ppdm.client.scoring import batch_table
from ppdm.client.scoring.own_models import check_plan, needed_columns
from ppdm.client.scoring.scored import Scored
from ppdm.client.scoring.trained import TrainedStudy
from ppdm.client.store.milestones import Approval
from ppdm.client.store.record import Copy, Record
from ppdm.client.store.workspace import Workspace
from ppdm.client.study import Participation, first_state
from ppdm.client.submission import ScoringApprover, ScoringRequest, Submission
from ppdm.client.transport.connection import Connection, config_of
from ppdm.common.basics.documents import parse_document
from ppdm.common.basics.errors import InputError, PrivacyRefusal
from ppdm.common.basics.files import private_folder
from ppdm.common.model.study_config import StudyConfig
from ppdm.common.protocol.scoring import ScoringPlan
from ppdm.common.v1 import federation_pb2 as wire

_ATTENDED = "attended"


def score_batch(
    connection: Connection, submission: Submission, batch: str, approver: ScoringApprover
) -> wire.StudyState:
    """Score `submission`'s table with its study's models, up to the state in which that is done."""
    first_state(connection, submission)
    home = connection.home.path
    # Or this party's own service could get in first, and score everyone in its source.
    with FileLock(home / "opening.lock"):
        state = connection.open_batch(submission.study, batch)
        attended = private_folder(private_folder(home / "studies") / state.uid) / _ATTENDED
        if not submission.is_unattended:
            attended.touch()
        elif attended.exists():
            raise PrivacyRefusal("A person at this party has taken it up.")
    name = config_of(state).name
    scoring = _Scoring(connection, replace(submission, study=name), approver, state)
    with scoring.workspace.locked():
        return scoring.run()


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

    def _enter(self) -> None:
        workspace, config = self.workspace, config_of(self._state)
        earlier = TrainedStudy.find(workspace.home, self._state.model_from_uid, config)
        assert earlier is not None and config.batch is not None
        if config != earlier.workspace.record.config.for_batch(config.batch, config.deadline):
            raise PrivacyRefusal("The batch's terms are not those of the study that it names.")
        # From the moment that its tokens are made, the batch is bound to its copy of the table.
        if workspace.has_rows("token_order") or Scored.is_stored(workspace):
            batch_table.check_unchanged(workspace, self._submission, earlier)
        elif wire.UPLOAD_KIND_TOKENS in self._me.committed:
            raise InputError(
                f"This party entered the batch from a folder other than {workspace.home}, or its "
                "copy was deleted. Use that --home, or score the people under another --batch."
            )
        else:
            self._take_copy(earlier)

    def _take_copy(self, earlier: TrainedStudy) -> None:
        workspace, submission, party = self.workspace, self._submission, self._home.party
        config, trained = config_of(self._state), earlier.workspace.record
        policy = policy_for(workspace.home, submission)
        policy.check_study(trained.config)
        document = self._server.fetch(trained.config.name, wire.DOWNLOAD_KIND_SCORING_PLAN)
        plan = parse_document(ScoringPlan, document, "The server's models")
        check_plan(plan, party, earlier.workspace)
        columns = needed_columns(plan, party, earlier.sent.disguise)
        policy.check_columns(columns)

        dataset = batch_table.read(submission, earlier, columns, policy)
        gets_predictions = trained.table.label_name is not None
        digest = batch_table.digest_of(dataset) if gets_predictions else None
        dataset = batch_table.admit(dataset, policy, workspace.home, config)
        self._approver.approve_scoring(ScoringRequest.of(config, plan, columns, dataset.rows))
        is_numbered, dataset = dataset.ids is None, numbered(dataset, config.name)
        workspace.store_table(dataset)
        copy = Copy(
            is_numbered=is_numbered,
            rows=dataset.rows,
            id_name=dataset.id_name,
            label_name=None,
            all_columns=tuple(columns),
            file_stamp=None,
        )
        record = Record(
            config=config,
            given_options=submission.options.given(),
            table=copy,
            is_optional=trained.is_optional,
            model_from_uid=earlier.workspace.uid,
            predicts_everyone=gets_predictions,
            secret=trained.secret,
            approvals=(Approval(what="terms", manner=self._approver.manner),),
        )
        if digest:
            batch_table.keep_digest(workspace, digest)
        workspace.save(record)
