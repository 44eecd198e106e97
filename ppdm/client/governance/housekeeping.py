"""Bring a party's stored studies up to date: their ends, retention, erasures and consents.

Nothing runs in the background, so the commands do this as they start.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ppdm.client.governance import erasure, retention
from ppdm.client.governance.consent import consents_in, settle_consent
from ppdm.client.governance.log import Ledger
from ppdm.client.governance.record_page import refresh_records
from ppdm.client.store.workspace import Busy, Workspace
from ppdm.client.transport.connection import Connection
from ppdm.common.basics import progress
from ppdm.common.basics.errors import NotAccepted, PpdmError
from ppdm.common.protocol.steps import ENDED, phase_of
from ppdm.common.v1 import federation_pb2 as wire


def tidy_up(connection: Connection, but: str | None = None) -> None:
    """All studies `but` the one of this name. A fault in one is no reason to stop the command."""
    tidy_folder(connection.home.path, but)
    consents = consents_in(Ledger(connection.home.path).read().entries)
    studies = _studies(connection.home.path, but)
    unsettled = [w for w in studies if w.uid in consents or _needs_the_server(w)]
    if not unsettled:
        return
    try:
        states = states_of(connection, unsettled)
    except PpdmError:  # The command itself will say so.
        return
    for workspace in unsettled:
        with _warning_of_faults(workspace):
            state = states.get(workspace.uid)
            if state and (workspace.uid in consents or _has_news(workspace, state)):
                with workspace.locked(seconds=0):
                    settle(connection, workspace, state)


def states_of(connection: Connection, workspaces: list[Workspace]) -> dict[str, wire.StudyState]:
    """By uid. The server's list leaves out the batches that have ended, which can be many."""
    states = {state.uid: state for state in connection.studies()}
    for workspace in workspaces:
        if workspace.uid not in states and workspace.record.config.batch:
            with suppress(NotAccepted):
                state = connection.study(workspace.record.config.name)
                states[state.uid] = state
    return states


def tidy_folder(home: Path, but: str | None = None) -> None:
    """What needs no server."""
    policy = retention.policy_or_none(home)
    for workspace in _studies(home, but):
        with _warning_of_faults(workspace):
            if erasure.is_behind(workspace) or retention.is_due(workspace, policy):
                with workspace.locked(seconds=0):
                    if erasure.is_behind(workspace):
                        erasure.erase_here(workspace)
                    retention.apply_retention(workspace, policy)
                    refresh_records(workspace)


def settle(connection: Connection, workspace: Workspace, state: wire.StudyState) -> wire.StudyState:
    """One study, whose lock the caller holds. The result is its state afterwards."""
    if erasure.is_behind(workspace):
        erasure.erase_here(workspace)
    if erasure.must_tell(workspace, state):
        state = erasure.erase_at_server(connection, workspace, state)
    if phase_of(state) in ENDED:
        retention.note_end(workspace, phase_of(state))
    elif workspace.record.ended:  # The server has gone back to a backup.
        workspace.update(ended=None)
    if state.published and not workspace.record.is_published:
        workspace.update(is_published=True)
    if not workspace.record.has_failed:
        state = settle_consent(connection, state)
    refresh_records(workspace)
    return state


def _needs_the_server(workspace: Workspace) -> bool:
    record = workspace.record
    if record.has_failed:
        return workspace.copy.file.exists() or record.erasure.is_pending
    return record.ended is None or bool(record.erasure.places)


def _has_news(workspace: Workspace, state: wire.StudyState) -> bool:
    ended = workspace.record.ended
    is_settled = phase_of(state) == "done" and ended is not None and ended.phase == "done"
    return erasure.must_tell(workspace, state) or (phase_of(state) in ENDED and not is_settled)


def _studies(home: Path, but: str | None) -> list[Workspace]:
    found = []
    for workspace in Workspace.all_in(home):
        with _warning_of_faults(workspace):
            if workspace.exists and workspace.record.config.name != but:
                found.append(workspace)
    return found


@contextmanager
def _warning_of_faults(workspace: Workspace) -> Iterator[None]:
    try:
        yield
    except Busy:  # The command that is at work on it does the same.
        pass
    except (PpdmError, OSError) as error:
        progress.warn(f"{workspace.folder} could not be brought up to date. {error}")
