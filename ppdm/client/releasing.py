"""Make a party's one release for a study, and log it before it leaves."""

from __future__ import annotations

from dataclasses import replace

from numpy.random import default_rng

from ppdm.client.column_choice import select_columns
from ppdm.client.entering import forget_protection
from ppdm.client.ledger import Entry, Ledger
from ppdm.client.model_from import EarlierStudy
from ppdm.client.repeats import refuse_repeat
from ppdm.client.submission import Approver, Submission
from ppdm.client.workspace import Sent, Workspace
from ppdm.common.basics.errors import InputError, PrivacyRefusal
from ppdm.common.basics.files import replacing, sha256_of
from ppdm.common.data.dataset import Dataset
from ppdm.common.data.table import Positions
from ppdm.common.model.release import Release
from ppdm.common.protocol.release_file import write_release
from ppdm.report.preview import preview_of
from ppdm.sanitizers.protection import protect


def make_release(
    workspace: Workspace, rows: Positions, submission: Submission, approver: Approver
) -> Sent:
    if not submission.allow_repeat_release:  # Checked again when it is logged; this saves the wait.
        refuse_repeat(workspace, rows)
    options = workspace.record.options
    dataset = select_columns(workspace.dataset(rows), options)
    release = _protected(dataset, workspace, submission)
    preview = preview_of(dataset, release, max_hiding_failure=options.max_hiding_failure)
    try:
        approver.approve_release(preview, options)
    except PrivacyRefusal:
        forget_protection(workspace)
        raise
    workspace.store_rows("matched", rows)
    with replacing(workspace.release_file, private=True) as file:
        write_release(file, dataset, release, share_units=options.share_units)
    sent = Sent(sha256=sha256_of(workspace.release_file).hex(), mask=release.mask, preview=preview)
    workspace.update(release=sent)
    return sent


def log_release(workspace: Workspace, sent: Sent, submission: Submission) -> None:
    ledger, preview, metrics = Ledger(workspace.home), sent.preview, sent.preview.metrics
    entry = Entry(
        study=submission.study,
        study_uid=workspace.uid,
        sent="release",
        rows=preview.rows,
        columns=tuple(column.name for column in preview.columns),
        label=preview.label,
        method=metrics.method,
        settings=metrics.settings,
        risk=metrics.risk,
        max_risk=metrics.max_risk,
        shared_units=workspace.record.options.share_units,
        digest=sent.sha256,
    )
    with ledger.lock:  # Another study may have been sent the same people meanwhile.
        if not ledger.has(entry) and not submission.allow_repeat_release:
            refuse_repeat(workspace, workspace.rows("matched"))
        ledger.add(entry)


def _protected(dataset: Dataset, workspace: Workspace, submission: Submission) -> Release:
    record, rng = workspace.record, default_rng(submission.noise_seed)
    protection = record.options.protection
    earlier = EarlierStudy.find(workspace.home, record.model_from_uid, record.config.model_from)
    try:
        if earlier is None:
            return protect(dataset, protection, rng)
        dataset = replace(dataset, reference_sample=earlier.some_rows())
        settings = earlier.sent.preview.metrics.settings
        return protect(dataset, protection, rng, mask=earlier.sent.mask, at_least=settings)
    except (InputError, PrivacyRefusal) as error:
        forget_protection(workspace)
        if earlier is None:
            raise
        raise type(error)(
            f"{error} But with model_from the method and columns are fixed, and settings can only "
            "rise. A few people cannot hide among each other, so score a larger batch in a new "
            "study, or accept a higher --max-risk."
        ) from None
