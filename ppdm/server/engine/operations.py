"""What the operator does to studies, whether or not the server is running."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ppdm.common.basics.errors import InputError, StillWaiting, StudyFailed
from ppdm.common.model.study_config import StudyConfig, check_study_name
from ppdm.common.protocol.status import StudyStatus
from ppdm.server.engine.state import state_of
from ppdm.server.membership.members import Members
from ppdm.server.store.home import ServerHome
from ppdm.server.store.studies import Studies
from ppdm.server.store.study import Study

if TYPE_CHECKING:
    from ppdm.server.store.results import StoredResults


def open_study(home: ServerHome, config: StudyConfig) -> Study:
    studies, members = Studies(home), Members(home)
    check_study_name(config.name)
    for party in config.parties:
        members.refuse_near_miss(party)
    if config.model_from is None:
        return studies.open(config)
    earlier = studies.named(config.model_from)
    if earlier.phase != "done":
        raise InputError(
            f"model_from needs a finished study, and {earlier.name!r} is {earlier.phase}."
        )
    if earlier.config.model_from:
        raise InputError(
            f"{earlier.name!r} trained nothing. Set model_from to {earlier.config.model_from!r}."
        )
    if set(config.parties) != set(earlier.config.parties) or config.label != earlier.config.label:
        raise InputError(
            f"A study with model_from has the label and the parties of {earlier.name!r}: "
            f"{earlier.config.label!r}, and {', '.join(earlier.config.parties)}."
        )
    if not results_of(home, earlier.name).trees:
        raise InputError(
            f"{earlier.name!r} has no tree over the parties' own columns, and model_from applies "
            "nothing else. Train cart or c45, with a selection other than pca, kpca and lda. "
            "`ppdm-client score` also applies a logistic model."
        )
    return studies.open(config, model_from_uid=earlier.uid)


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
