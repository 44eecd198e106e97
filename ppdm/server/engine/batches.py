"""A party opens the scoring of a batch, with no operator. It is a study of the kind "scoring"."""

from __future__ import annotations

from datetime import UTC, datetime, timedelta

from ppdm.common.basics import limits
from ppdm.common.basics.errors import InputError, OutOfStep
from ppdm.server.steps.scoring_plans import scoring_plan
from ppdm.server.store.home import ServerHome
from ppdm.server.store.studies import RUNNING, Studies
from ppdm.server.store.study import Study


def open_batch(home: ServerHome, trained: Study, batch: str, party: str) -> Study:
    """The batch of this name, which any of the study's parties may be the first to ask for."""
    if trained.phase != "done":
        raise OutOfStep(f"{trained.name!r} is {trained.phase}, so it has no models to score with.")
    if trained.model_from_uid:
        raise InputError(f"{trained.name!r} trained nothing. Use {trained.config.model_from!r}.")
    if not trained.config.classifiers:
        raise InputError(f"{trained.name!r} answered from counts alone, so it has no model.")
    if not (plan := scoring_plan(trained, party)).models:
        reasons = "".join(f" {name}: {reason}." for name, reason in plan.left_out.items())
        raise InputError(
            f"No model of {trained.name!r} can be applied.{reasons} Train cart, c45, id3 or "
            "logistic, with a selection other than pca, kpca and lda."
        )
    deadline = datetime.now(UTC).replace(microsecond=0) + timedelta(days=limits.BATCH_DAYS)
    config, studies = trained.config.for_batch(batch, deadline), Studies(home)
    with home.database.transaction():
        if found := studies.where("name = ?", config.name):
            return found[0]
        waiting = studies.where(f"model_from_uid = ? AND {RUNNING}", trained.uid)
        if len(waiting) >= limits.MAX_OPEN_BATCHES:
            raise InputError(
                f"{len(waiting)} batches of {trained.name!r} are still waiting for a party. Let "
                "them finish, or ask the operator to cancel some."
            )
        opened = studies.open(config, model_from_uid=trained.uid)
        home.database.record("batch requested", study=config.name, party=party)
    return opened
