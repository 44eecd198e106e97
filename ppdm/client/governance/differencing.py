"""Warn where a study's counts could be set against an earlier study's, to single people out."""

from __future__ import annotations

from collections.abc import Collection

import numpy as np

from ppdm.client.governance.log import Ledger
from ppdm.client.store.fingerprints import NOBODY, released_people
from ppdm.client.store.workspace import Workspace
from ppdm.common.basics.names import folded, quoted
from ppdm.common.basics.text import counted


def differencing_warnings(workspace: Workspace, columns: Collection[str]) -> list[str]:
    """A study that failed counts too, as the aggregator may have had its tables."""
    earlier = {
        entry.study_uid: entry
        for entry in Ledger(workspace.home).entries()
        if entry.sent == "counts for tables" and entry.study_uid != workspace.uid
    }
    warnings = []
    for uid, entry in earlier.items():
        then = set(map(folded, (*(entry.columns or ()), entry.label or "")))
        shared = [name for name in columns if folded(name) in then]
        if shared and (people := _compared(Workspace(workspace.home, uid), workspace)):
            warnings.append(
                f"The study {entry.study!r} also counted {quoted(shared)}, for {people}. The two "
                "studies' tables could be differenced, which can give away a hidden cell, or the "
                "bands of the people who are in only one. The aggregator sees both exactly."
            )
    return warnings


def _compared(earlier: Workspace, workspace: Workspace) -> str | None:
    """None if the two have nobody in common."""
    if not earlier.exists or not len(then := released_people(earlier)):
        return "people who may be the same"
    if earlier.record.table.is_numbered or workspace.record.table.is_numbered:
        return "people who may be the same"
    if earlier.record.is_optional or workspace.record.is_optional:  # It cannot name those it lacks.
        return "people who may be the same"
    now = released_people(workspace)
    both = int(np.count_nonzero(np.isin(now, then) & (now != NOBODY)))
    if apart := len(now) + len(then) - 2 * both:
        return f"a list that differs by {counted(apart, 'person', 'people')}" if both else None
    return "the same people"
