"""Make a party's one release for a study."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from numpy.random import Generator, default_rng

from ppdm.client.entry.admission import forget_loosening
from ppdm.client.entry.optional_party import check_hides_absence
from ppdm.client.governance.earlier_risk import EarlierRisk
from ppdm.client.governance.gate import Rows
from ppdm.client.governance.repeats import overlaps, refuse_repeats
from ppdm.client.steps.answering.audited import item_sizes
from ppdm.client.steps.due_step import DueStep
from ppdm.client.steps.failed_releases import FailedRelease, failed_release
from ppdm.client.store.milestones import Approval
from ppdm.client.store.record import Sent
from ppdm.common.basics import limits, progress
from ppdm.common.basics.errors import InputError, PrivacyRefusal
from ppdm.common.basics.files import replacing, sha256_of
from ppdm.common.basics.names import quoted
from ppdm.common.data.dataset import Dataset
from ppdm.common.data.table import Positions
from ppdm.common.model.metrics import JointRisk
from ppdm.common.model.options import Protection
from ppdm.common.model.release import Release
from ppdm.common.protocol.release_file import write_release
from ppdm.common.v1 import federation_pb2 as wire
from ppdm.report.preview import preview_of
from ppdm.sanitizers.tuning.reuse import CannotReuse, EarlierCells

Protect = Callable[[Dataset, Protection, Generator, EarlierCells | None], Release]


def send_release(
    due: DueStep, protect: Protect, only: Sequence[str] | None = None
) -> wire.StudyState:
    """A release is made once. A retry sends the stored bytes, as two copies can be averaged.

    `only` are the columns that a joint study has chosen.
    """
    workspace, rows = due.workspace, due.matched_rows()
    if workspace.record.release is None:
        _make(due, rows, protect, only)
    progress.step("Sending the release")
    return due.gate.send(Rows())


def _make(due: DueStep, rows: Positions, protect: Protect, only: Sequence[str] | None) -> None:
    workspace, options = due.workspace, due.workspace.record.options
    if workspace.record.is_optional:  # A site policy may have changed the method since the entry.
        check_hides_absence(options)
    dataset = workspace.copy.offered(rows, only)
    if only is not None:
        chosen = (name for name in only if name in dataset.features)
        dataset = dataset.releasing_only(chosen)
    rng = default_rng(due.submission.noise_seed)
    release, source, earlier = _reused(due, rows, dataset, protect, rng)
    try:
        alone = release or protect(dataset, options.protection, rng, None)
        release = replace(alone, metrics=earlier.added_to(alone.metrics))
        workspace.record.policy.check_measures(release.metrics)
        preview = preview_of(
            dataset, release, max_hiding_failure=options.max_hiding_failure, places=rows
        )
        due.approver.approve_release(
            preview.replace(joint_risk=_planned_risk(due, earlier)), options
        )
    except (InputError, PrivacyRefusal):
        forget_loosening(workspace)
        raise
    due.gate.check_policy()
    if workspace.record.options != options:
        raise PrivacyRefusal("The site policy changed while the release was made. Submit again.")
    first = np.arange(min(dataset.rows, limits.AUDIT_ROWS))
    audited = dataset.take(first)
    used, items = item_sizes(
        audited, audited.labelled(release.disguise.invert(release.table.take(first)))
    )
    with replacing(workspace.release_file, private=True) as file:
        write_release(
            file,
            dataset,
            release,
            share_units=options.share_units,
            item_widths=used,
            items=items,
            earlier_bounds=earlier.merged,
        )
    sent = Sent(
        sha256=sha256_of(workspace.release_file).hex(),
        disguise=release.disguise,
        metrics=release.metrics,
        column_risks=release.column_risks,
        kinds={name: column.kind for name, column in dataset.features.items()},
        sensitive=dataset.sensitive,
        origins=source.origins if source else {},
        reused_from=source.name if source else None,
        earlier_bounds=earlier.merged,
        risk_alone=alone.metrics.risk if earlier.studies else None,
        is_repeat_allowed=due.submission.allow_repeat_release,
    )
    approval = Approval(what="release", manner=due.approver.manner)
    workspace.update(release=sent, approvals=(*workspace.record.approvals, approval))


def _reused(
    due: DueStep, rows: Positions, dataset: Dataset, protect: Protect, rng: Generator
) -> tuple[Release | None, FailedRelease | None, EarlierRisk]:
    """What a failed study was sent, if that fits. Any other repeat is refused, or counted."""
    workspace, features = due.workspace, list(dataset.features)
    made, advice, protection = None, "", workspace.record.options.protection
    if source := failed_release(workspace, rows, features):
        try:
            made = source.release(
                workspace, rows, dataset, lambda same, cells: protect(same, protection, rng, cells)
            )
        except CannotReuse as reason:
            advice = source.advice(reason)
    found = overlaps(workspace, rows, features, source.origins if source and made else {})
    if not due.submission.allow_repeat_release:  # Checked again in the log; this saves the wait.
        refuse_repeats(workspace, found, advice)
    if (earlier := EarlierRisk.of(found)).studies:
        progress.warn(
            f"These people were released to {quoted(earlier.studies)} before. The linkage and "
            "the merged bound cover all copies, so they may exceed the ceilings."
        )
    if source is None or made is None or earlier.studies:
        return None, None, earlier
    progress.warn(
        f"{source.name!r} failed after it was sent {quoted(source.columns)}. The same noisy cells "
        "are used again, so there is no second copy. They let the aggregator link the two studies' "
        "rows, and the figures here leave out any column that only the failed one had."
    )
    return made, source, earlier


def _planned_risk(due: DueStep, earlier: EarlierRisk) -> JointRisk | None:
    record = due.workspace.record
    if (plan := record.release_plan) is None:
        return None
    bound = min(plan.bound + sum(earlier.merged.values()), 1)
    return JointRisk(bound=bound, max_risk=record.config.max_joint_risk)
