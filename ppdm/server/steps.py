"""A study's steps at the aggregator, in order. Each is safe to repeat."""

from __future__ import annotations

import time
from collections.abc import Callable

from ppdm.common.basics.errors import StudyFailed
from ppdm.report.notes import notes_for
from ppdm.server import alignment, auditing, modelling
from ppdm.server.results import StoredResults
from ppdm.server.studies import Studies
from ppdm.server.study import UPLOAD_OF_PHASE, Study

Step = Callable[[Studies, Study], None]

# If mining runs up to the deadline, parties that are waiting still get to answer.
_MIN_AUDIT_SECONDS = 10


def next_step(study: Study) -> Step | None:
    """What the aggregator can do now, if anything."""
    deadline = study.config.deadline.timestamp() if study.config.deadline else float("inf")
    if study.phase == "mining":
        return mine
    if study.phase == "auditing":
        declined = any(participant.declined_audit for participant in study.participants.values())
        is_late = time.time() > max(deadline, study.phase_since + _MIN_AUDIT_SECONDS)
        return count_audit if declined or is_late or not study.missing("answers") else None
    if study.has_ended:
        return None
    if not study.missing(UPLOAD_OF_PHASE[study.phase]):
        return align if study.phase == "aligning" else close_releases
    return expire if time.time() > deadline else None


def align(studies: Studies, study: Study) -> None:
    alignment.check_participants(study)
    matched = alignment.align(study)
    warning = alignment.overlap_warning(study, matched)
    studies.move(study, "releasing", matched_rows=matched, warning=warning)


def close_releases(studies: Studies, study: Study) -> None:
    studies.move(study, "mining")


def mine(studies: Studies, study: Study) -> None:
    if study.model_from_uid:
        earlier = StoredResults.load(studies.with_uid(study.model_from_uid).results_file)
        _finish(studies, study, modelling.score_new_people(study, earlier))
    else:
        auditing.prepare(study, modelling.mine(study))
        studies.move(study, "auditing")


def count_audit(studies: Studies, study: Study) -> None:
    _finish(studies, study, auditing.audited(study))


def expire(studies: Studies, study: Study) -> None:
    late = ", ".join(study.missing(UPLOAD_OF_PHASE[study.phase]))
    raise StudyFailed(
        f"The deadline passed while the study waited for {late}. The operator can open a new one."
    )


def _finish(studies: Studies, study: Study, results: StoredResults) -> None:
    report = results.report.replace(notes=notes_for(results.report))
    results.replace(report=report).save(study.results_file)
    studies.move(study, "done")
