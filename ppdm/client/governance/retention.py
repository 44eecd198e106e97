"""Delete a study's copy of the table: at once if it failed, and otherwise when its time is up."""

from __future__ import annotations

from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np

from ppdm.client.governance.exclusion import excluded
from ppdm.client.governance.fingerprints import keep_remains
from ppdm.client.governance.policy import Policy
from ppdm.client.governance.policy_files import load_policy
from ppdm.client.store.milestones import Ended, now
from ppdm.client.store.workspace import Workspace
from ppdm.common.basics.errors import PrivacyRefusal

_TIME_TO_FETCH = timedelta(days=1)
"""With retention_days = 0, the report and the predictions still need the copy, once."""


def note_end(workspace: Workspace, phase: str) -> None:
    """The server says that the study has ended. The caller holds the workspace's lock."""
    record = workspace.record
    if record.ended is None or record.ended.phase != phase:
        workspace.update(ended=Ended(phase=phase))
    if phase != "done":
        delete_table(workspace)


def days_kept(workspace: Workspace, policy: Policy | None) -> int | None:
    if policy is None:
        return None
    days = policy.retention_days
    return workspace.record.retention_days if days is None else days


def deletion_time(workspace: Workspace, policy: Policy | None) -> datetime | None:
    record, days = workspace.record, days_kept(workspace, policy)
    if record.ended is None or days is None:
        return None
    kept = timedelta(days=days)
    is_awaited = record.ended.phase == "done" and not record.output_folders
    return record.ended.time + (max(kept, _TIME_TO_FETCH) if is_awaited else kept)


def policy_or_none(home: Path) -> Policy | None:
    """A broken policy is reported where it stops a release, and is no reason to delete."""
    with suppress(PrivacyRefusal):
        return load_policy(home)
    return None


def is_due(workspace: Workspace, policy: Policy | None) -> bool:
    """Whether `apply_retention` would delete something."""
    return _is_time_up(workspace, policy) and workspace.holds_rows


def apply_retention(workspace: Workspace, policy: Policy | None) -> None:
    """The release goes too, which a failed study has kept so far for the next one to reuse."""
    if is_due(workspace, policy):
        delete_table(workspace)
        workspace.delete_release()


def delete_table(workspace: Workspace) -> None:
    if workspace.copy.has_ids:
        if workspace.copy.has_rows("matched"):
            ids = workspace.copy.ids(workspace.copy.rows("matched"))
            is_excluded = np.zeros(len(ids), bool)
            with suppress(PrivacyRefusal):  # A broken policy is no reason to keep the table.
                home, id_matching = workspace.home, workspace.record.config.id_matching
                is_excluded = excluded(load_policy(home), home, ids, id_matching)
            keep_remains(workspace, is_excluded)
        workspace.update(table_deleted=now())
    workspace.delete_table()


def _is_time_up(workspace: Workspace, policy: Policy | None) -> bool:
    time = deletion_time(workspace, policy)
    return time is not None and time <= now()
