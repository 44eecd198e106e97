"""What the operator does to studies, whether or not the server is running."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ppdm.common.basics.errors import InputError, StillWaiting, StudyFailed
from ppdm.common.model.study_config import StudyConfig
from ppdm.common.model.study_names import check_study_name
from ppdm.common.protocol.status import StudyStatus
from ppdm.server.engine.state import state_of
from ppdm.server.membership.members import Members
from ppdm.server.store.home import ServerHome
from ppdm.server.store.studies import Studies
from ppdm.server.store.study import Study

if TYPE_CHECKING:
    from ppdm.server.store.results import StoredResults


def open_study(home: ServerHome, config: StudyConfig) -> Study:
    check_study_name(config.name)
    for party in config.seats:
        Members(home).refuse_near_miss(party)
    return Studies(home).open(config)


def status_of(home: ServerHome, study: Study) -> StudyStatus:
    return StudyStatus.of(state_of(study, Members(home)))


def results_of(home: ServerHome, name: str) -> StoredResults:
    from ppdm.server.store.results import (
        StoredResults,  # Here, so that `status` does not load Arrow.
    )

    if (study := finished(home, name)).config.batch:
        raise InputError(f"{name!r} is a batch. It has no report, and only parties can read it.")
    return StoredResults.load(study.results_file)


def finished(home: ServerHome, name: str) -> Study:
    study = Studies(home).named(name)
    if not study.has_ended:
        raise StillWaiting(f"{name!r} has not finished. {status_of(home, study).summary}")
    if study.phase != "done":
        raise StudyFailed(study.failure)
    return study
