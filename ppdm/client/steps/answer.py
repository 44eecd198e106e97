"""Answer a round of queries, whichever step it belongs to."""

from __future__ import annotations

from ppdm.client.governance.log import entries_of
from ppdm.client.governance.noisy_answers import Answers
from ppdm.client.steps.answering.true_values import PartyValues
from ppdm.client.steps.due_step import DueStep
from ppdm.client.store.milestones import Approval
from ppdm.client.submission import CountsRequest
from ppdm.common.basics import progress
from ppdm.common.basics.errors import InputError, PrivacyRefusal
from ppdm.common.basics.names import unqualified
from ppdm.common.basics.threads import one_blas_thread
from ppdm.common.data.cells import text_of
from ppdm.common.model.queries import Banding
from ppdm.common.model.rounds import Round
from ppdm.common.protocol import certificates
from ppdm.common.v1 import federation_pb2 as wire
from ppdm.secure.keystream import derived
from ppdm.secure.round_plan import RoundPlan


@one_blas_thread
def take(due: DueStep) -> wire.StudyState:
    progress.step(f"Answering the aggregator, which is {due.step.phase}")
    workspace, rows = due.workspace, due.matched_rows()
    assert due.step.upload is not None
    try:
        asked, digest = due.request(wire.DOWNLOAD_KIND_ROUND, Round)
        plan = RoundPlan(
            asked, due.step.upload.key(due.state.round), workspace.record.config, len(rows)
        )
        true = PartyValues(workspace, due.party, plan, rows)
        answers = Answers(workspace, due.party, plan, digest, true, _own_secret(due))
        due.gate.check(answers)
    except (InputError, PrivacyRefusal) as error:
        if not due.step.optional:
            raise
        progress.warn(f"{error} This party declines the audit.")
        return due.server.decline_audit(due.study)
    if due.step.name == "count":
        _get_approval(due, answers)
    return due.gate.send(answers)


def _own_secret(due: DueStep) -> bytes:
    """From the party's private key, so that a folder from a backup draws the same noise."""
    seed = due.submission.noise_seed
    own = certificates.key_pem(due.server.home.key) if seed is None else str(seed).encode()
    return derived(own, "noise at home", due.workspace.record.key.check)


def _get_approval(due: DueStep, answers: Answers) -> None:
    """Before the first count, and before any band's name. A study with rows asks for those."""
    workspace, record = due.workspace, due.workspace.record
    config, party = record.config, record.config.party_of(due.party)
    if any(entry.round == answers.plan.name for entry in entries_of(workspace)):
        return
    shown = [q for q in answers.queries if isinstance(q.query, Banding) and q.query.is_shown]
    if not shown and (due.state.round or (config.row_classifiers and not config.counted_columns)):
        return
    bands = {answers.bands[q.name].column: answers.bands[q.name].names[:-2] for q in shown}
    for name in config.bands.keys() & set(config.counted_columns):
        if unqualified(name)[0] == party and not due.state.round:
            bands[unqualified(name)[1]] = tuple(map(text_of, config.bands[name]))
    label = record.table.label_name if answers.plan.round.label_holder == party else None
    due.approver.approve_counts(CountsRequest.of(config, answers.plan.people, bands, label))
    approval = Approval(what="counts", manner=due.approver.manner)
    workspace.update(approvals=(*record.approvals, approval))
