"""Score a study's people without a label on their true values, where every party can and will.

Otherwise a plain study keeps the predictions from their released rows, and a joint study has none.
"""

from __future__ import annotations

from dataclasses import replace

from ppdm.common.basics.errors import StudyFailed
from ppdm.common.basics.text import counted
from ppdm.common.model.study_config import SCORECARD
from ppdm.common.protocol.steps import ANSWERS, PARTS
from ppdm.server.steps.masked_predictions import max_people, scoring_handler, store_sums
from ppdm.server.steps.matching.matches import matched_people
from ppdm.server.steps.scoring_plans import scoring_plan
from ppdm.server.store.results import StoredResults
from ppdm.server.store.study import Study


def _people(study: Study) -> int:
    if study.config.kind != "plain":
        return matched_people(study) - study.matched_rows
    return StoredResults.load(study.results_file).report.rows.unlabelled


def _obstacle(study: Study) -> str | None:
    if study.config.row_classifiers and (absent := study.missing(ANSWERS.name)):
        declined = [party for party, each in study.participants.items() if each.declined_audit]
        return f"{', '.join(declined or absent)} did not answer the audit"
    if not (plan := scoring_plan(study, study.config.seats[0])).models:
        reasons = "; ".join(f"{name}: {reason}" for name, reason in plan.left_out.items())
        return f"no model can be applied in that way ({reasons})"
    return "they are too many for one batch" if _people(study) > max_people(study) else None


def _conclude(study: Study) -> None:
    people = _people(study)
    results, obstacle = StoredResults.load(study.results_file), _obstacle(study)
    if not obstacle and (absent := study.missing(PARTS.name)):
        declined = [party for party in absent if study.participants[party].declined_audit]
        obstacle = f"{', '.join(declined or absent)} declined, or missed the deadline"
    if not obstacle:
        try:
            store_sums(study, people)
        except StudyFailed:
            obstacle = "the parties' parts did not add up"
    report, were_released = results.report, study.config.kind == "plain"
    if not were_released:
        rows = report.rows.replace(matched=study.matched_rows + people, unlabelled=people)
        report = report.replace(rows=rows)
    warnings = (*report.warnings, *_warnings(study, people, obstacle))
    report = report.replace(warnings=tuple(dict.fromkeys(warnings)))
    results.replace(report=report, is_scored=not obstacle).save(study.results_file)


def _warnings(study: Study, people: int, obstacle: str | None) -> list[str]:
    were_released = study.config.kind == "plain"
    who = f"{counted(people, 'person', 'people')} without a label"
    instead = "come from noisy rows, which costs accuracy" if were_released else "are missing"
    if obstacle:
        return [
            f"The predictions for {who} {instead}. They were not scored on true values, as "
            f"{obstacle}. See `ppdm-client score`."
        ]
    return [
        f"{name}'s predictions for {who} {instead}. It cannot read true values, as {reason}."
        for name, reason in scoring_plan(study, study.config.seats[0]).left_out.items()
        if name != SCORECARD or not were_released
    ]


def _prepare(study: Study) -> bool:
    if study.round or not study.config.classifiers or not _people(study):
        return False
    if _obstacle(study):
        _conclude(study)
        return False
    return True


HANDLER = replace(
    scoring_handler(_people),
    prepare=_prepare,
    conclude=_conclude,
)
