"""Move a study along its list of steps."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import replace

from ppdm.common.basics.errors import StudyFailed
from ppdm.common.protocol.steps import KINDS
from ppdm.server.steps.base import Columns, handler_of
from ppdm.server.store.studies import Studies
from ppdm.server.store.study import Study

# If mining runs up to the deadline, parties that are waiting still get to answer the audit.
_MIN_OPTIONAL_SECONDS = 10


def is_due(study: Study) -> bool:
    """Whether the aggregator has something to do now."""
    step = study.step
    if step is None:
        return False
    if any(participant.must_resend for participant in study.participants.values()):
        return study.is_overdue
    if not _late_parties(study):
        return True
    deadline = study.config.deadline.timestamp() if study.config.deadline else float("inf")
    if step.optional:
        if any(participant.declined_audit for participant in study.participants.values()):
            return True
        if study.phase_since <= time.time():  # Else the clock has been put back since.
            deadline = max(deadline, study.phase_since + _MIN_OPTIONAL_SECONDS)
    return time.time() > deadline


def advance(studies: Studies, study: Study, run: Callable[[Study], Columns]) -> None:
    """Conclude the round that is due, and start the next. `run` gives the result of `work`."""
    step = study.step
    assert step is not None
    if (late := _late_parties(study)) and not step.optional:
        raise StudyFailed(
            f"The deadline passed while the study waited for {', '.join(late)}. The operator can "
            "open a new one."
        )
    columns = run(study)
    phases = [*(each.phase for each in KINDS[study.config.kind]), "done"]
    following = replace(study, round=study.round + 1, **columns)
    while following.step and not handler_of(following.step).prepare(following):
        following = replace(following, phase=phases[phases.index(following.phase) + 1], round=0)
    studies.move(study, following.phase, following.round, **columns)


def work(study: Study) -> Columns:
    """The aggregator's part of the round. It needs no database, so another process can do it."""
    assert study.step is not None
    return handler_of(study.step).conclude(study) or {}


def _late_parties(study: Study) -> list[str]:
    return study.missing(study.due_upload) if study.due_upload else []
