"""A party's consent to publishing. Its log says whether it stands, and the aggregator is told."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Final

import numpy as np

from ppdm.client.governance.exclusion import excluded, excludes_anyone, opt_outs
from ppdm.client.governance.fingerprints import released_people
from ppdm.client.governance.log import Entry, Ledger
from ppdm.client.governance.policy_files import load_policy
from ppdm.client.governance.pseudonyms import People
from ppdm.client.store.workspace import Workspace
from ppdm.client.transport.connection import Connection, config_of
from ppdm.common.basics import progress
from ppdm.common.basics.errors import InputError, PrivacyRefusal
from ppdm.common.basics.text import counted
from ppdm.common.v1 import federation_pb2 as wire

GIVEN: Final = "consent to publish"
WITHDRAWN: Final = "withdrawal of consent"


def consents_in(entries: Iterable[Entry]) -> dict[str, bool]:
    """By a study's uid, the party's last word, if it has said any."""
    return {e.study_uid: e.sent == GIVEN for e in entries if e.sent in (GIVEN, WITHDRAWN)}


def allow_publishing(connection: Connection, state: wire.StudyState) -> wire.StudyState:
    _check(connection, state)
    _log(connection, state, consents=True)
    return connection.allow_publishing(config_of(state).name, True)


def withdraw_consent(connection: Connection, state: wire.StudyState) -> wire.StudyState:
    try:
        _log(connection, state, consents=False)
    finally:  # A damaged log must not keep the consent alive.
        state = connection.allow_publishing(config_of(state).name, False)
    return state


def settle_consent(connection: Connection, state: wire.StudyState) -> wire.StudyState:
    """Withdraw what may no longer stand, and give again what a restored server has dropped.

    The study's erasures have reached the aggregator by now.
    """
    name, is_known = config_of(state).name, _seat(connection, state).allows_publishing
    if not consents_in(Ledger(connection.home.path).read().entries).get(state.uid):
        return connection.allow_publishing(name, False) if is_known else state
    try:
        _check(connection, state)
    except (PrivacyRefusal, InputError) as reason:
        progress.warn(f"This party's consent to publishing {name} is withdrawn. {reason}")
        return withdraw_consent(connection, state)
    return state if is_known else allow_publishing(connection, state)


def _check(connection: Connection, state: wire.StudyState) -> None:
    home = connection.home.path
    policy, workspace = load_policy(home), Workspace(home, state.uid)
    policy.check_publishing()
    if not _seat(connection, state).release_sha256:
        return
    record = workspace.record if workspace.exists else None
    if record and record.release:
        policy.check_columns([*record.release.kinds, *filter(None, [record.table.label_name])])
    if not excludes_anyone(policy, home):
        return
    listed = opt_outs(policy)
    if record and workspace.copy.has_ids and not record.table.is_numbered:
        ids = workspace.copy.ids(workspace.copy.rows("matched")).drop_null()
        out = int(excluded(policy, home, ids, record.config.id_matching).sum())
    elif record and not len(listed):
        out = 0
    elif record and record.config.id_matching != "digits" and not record.table.is_numbered:
        out = int(np.isin(released_people(workspace), People(home).pseudonyms(listed)).sum())
    else:
        raise PrivacyRefusal(
            "People have opted out or were erased, and without the study's IDs ppdm cannot tell "
            "whether they are in it, so it may not be published."
        )
    if out or record.erasure.is_pending:
        who = counted(out, "person", "people") if out else "Someone"
        raise PrivacyRefusal(
            f"{who} in the study opted out or asked to be erased, so it may not be published. "
            "Erase them with `ppdm-client erase`, then consent with `ppdm-client allow-publish`."
        )


def _seat(connection: Connection, state: wire.StudyState) -> wire.PartyState:
    return next(party for party in state.parties if party.name == connection.home.party)


def _log(connection: Connection, state: wire.StudyState, *, consents: bool) -> None:
    with (log := Ledger(connection.home.path)).lock:
        entries = log.entries()
        if consents != consents_in(entries).get(state.uid):
            name, sent = config_of(state).name, GIVEN if consents else WITHDRAWN
            log.add(Entry(study=name, study_uid=state.uid, sent=sent, round=f"{len(entries)}"))
