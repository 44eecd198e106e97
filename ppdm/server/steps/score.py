"""Score a batch's matched people."""

from dataclasses import replace

from ppdm.common.basics.errors import StudyFailed
from ppdm.server.steps.masked_predictions import max_people, scoring_handler, store_sums
from ppdm.server.steps.scoring_plans import scoring_plan, why_no_model
from ppdm.server.store.study import Study


def _prepare(study: Study) -> bool:
    if not (plan := scoring_plan(study, study.config.seats[0])).models:
        raise StudyFailed(why_no_model(study.config.model_from or "", plan))
    if study.matched_rows > (most := max_people(study)):
        raise StudyFailed(
            f"These models can score {most:,} people at a time, and {study.matched_rows:,} "
            "matched. Score them in several batches."
        )
    return study.round == 0


HANDLER = replace(
    scoring_handler(lambda study: study.matched_rows),
    prepare=_prepare,
    conclude=lambda study: store_sums(study, study.matched_rows),
)
