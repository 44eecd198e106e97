"""A party opens the scoring of a batch, with no operator. It is a study of the kind "scoring"."""

from __future__ import annotations

from datetime import UTC, datetime, timedelta

from ppdm.common.basics import limits
from ppdm.common.basics.errors import InputError
from ppdm.common.protocol.scoring import why_nothing_scores
from ppdm.server.steps.scoring_plans import scoring_plan, why_no_model
from ppdm.server.store.home import ServerHome
from ppdm.server.store.studies import RUNNING, Studies
from ppdm.server.store.study import Study


def open_batch(home: ServerHome, trained: Study, batch: str, seat: str) -> Study:
    """The batch of this name, which any of the study's parties may be the first to ask for."""
    if obstacle := why_nothing_scores(trained.config, trained.phase):
        raise obstacle
    if not (plan := scoring_plan(trained, seat)).models:
        raise InputError(why_no_model(trained.name, plan))
    holder = seat if seat in plan.label_holders else plan.label_holders[0]
    needed = {*plan.parties, trained.config.party_of(holder)}
    deadline = datetime.now(UTC).replace(microsecond=0) + timedelta(days=limits.BATCH_DAYS)
    config, studies = trained.config.for_batch(batch, deadline, needed), Studies(home)
    with home.database.transaction():
        found = studies.where("name = ?", config.name)
        if seat not in (found[0].config if found else config).seats:
            raise InputError(
                f"No model reads {seat}'s columns, so it is no part of the batch {batch!r}. A "
                "holder of the label gets predictions of its own under another --batch."
            )
        if found:
            return found[0]
        waiting = studies.where(f"model_from_uid = ? AND {RUNNING}", trained.uid)
        if len(waiting) >= limits.MAX_OPEN_BATCHES:
            raise InputError(
                f"{len(waiting)} batches of {trained.name!r} are still waiting for a party. Let "
                "them finish, or ask the operator to cancel some."
            )
        opened = studies.open(config, model_from_uid=trained.uid)
        home.database.record("batch requested", study=config.name, party=seat)
    return opened
