"""Meet a repeated release before anything is counted: before the tokens, and once they matched."""

from __future__ import annotations

import numpy as np

from ppdm.client.governance.repeats import Overlap, earlier_releases, overlaps, refuse_repeats
from ppdm.client.governance.retention import delete_table
from ppdm.client.steps.failed_releases import failed_release
from ppdm.client.store.workspace import Workspace
from ppdm.common.basics import progress
from ppdm.common.basics.errors import PrivacyRefusal
from ppdm.common.basics.names import find_column, quoted, unqualified
from ppdm.sanitizers.tuning.reuse import CannotReuse


def check_on_entry(workspace: Workspace, party: str, *, is_allowed: bool) -> None:
    """Nobody is matched yet, so only an earlier release whose people will recur is refused."""
    if is_allowed or (features := _candidates(workspace, party)) is None:
        return
    record = workspace.record
    found = overlaps(workspace, np.arange(record.table.rows), features)
    recurring = [each for each in found if _will_recur(workspace, each)]
    try:
        _withheld(workspace, features, recurring, "")
    except PrivacyRefusal:
        delete_table(workspace)  # So that the next submit reads a file from which they are gone.
        raise


def check_matched(workspace: Workspace, party: str, *, is_allowed: bool) -> None:
    """A joint study goes on without the columns that have left before."""
    if (features := _candidates(workspace, party)) is None:
        return
    rows, origins, advice = workspace.copy.rows("matched"), {}, ""
    if source := failed_release(workspace, rows, features):
        try:
            source.check_fits(workspace, rows)
            origins = source.origins
        except CannotReuse as reason:
            advice = source.advice(reason)
    found = overlaps(workspace, rows, features, origins)
    withheld = () if is_allowed else _withheld(workspace, features, found, advice)
    if withheld and withheld != workspace.record.withheld:
        progress.warn(
            f"An earlier study was sent {quoted(withheld)} for some of these people, so this one "
            f"chooses its rows among the other columns. {advice}".strip()
        )
    workspace.update(withheld=withheld)


def _candidates(workspace: Workspace, party: str) -> list[str] | None:
    """The features that might leave in rows, or None if no repeat is possible."""
    config = workspace.record.config
    if config.batch or not config.row_classifiers or not any(earlier_releases(workspace)):
        return None
    features = list(workspace.copy.offered(np.arange(1)).features)
    if config.kind != "joint" or not config.predictors:
        return features
    own = [name for at, name in map(unqualified, config.predictors) if at == party]
    return [name for name in features if find_column(name, own)]


def _withheld(
    workspace: Workspace, features: list[str], found: list[Overlap], advice: str
) -> tuple[str, ...]:
    repeated = {name for each in found for name in each.columns}
    if workspace.record.config.kind == "joint" and repeated < set(features):
        return tuple(name for name in features if name in repeated)
    refuse_repeats(workspace, found, advice)
    return ()


def _will_recur(workspace: Workspace, overlap: Overlap) -> bool:
    """With a party that the earlier study lacked, the matched people may all be others."""
    if not overlap.earlier.exists or overlap.shared is None:
        return True
    if overlap.earlier.record.has_failed:  # Its cells may be used again; the matching shows.
        return False
    record, before = workspace.record, overlap.earlier.record.config.parties
    is_everyone = overlap.shared == record.table.rows
    return is_everyone or set(record.config.required_parties) <= set(before)
