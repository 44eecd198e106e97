"""Refuse to release the same column of the same people twice: the copies can be averaged."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ppdm.client.governance.fingerprints import (
    MIN_COMPARED,
    ROWS_COMPARED,
    Remains,
    blocks,
    fingerprint,
    fingerprints,
    released_people,
)
from ppdm.client.governance.id_lists import loosely
from ppdm.client.governance.log import LOST, Ledger
from ppdm.client.governance.pseudonyms import People
from ppdm.client.store.selection import select_columns
from ppdm.client.store.workspace import Workspace
from ppdm.common.basics.errors import PrivacyRefusal
from ppdm.common.basics.names import folded, quoted
from ppdm.common.data.cells import flags
from ppdm.common.data.table import Positions, Table

_BLOCKS_COMPARED = 3


@dataclass(frozen=True)
class Overlap:
    """An earlier release of some of the same people."""

    study: str
    earlier: Workspace
    shared: int | None
    """How many, or None where that cannot be told."""
    columns: list[str]
    """Those that would leave again, by their names here."""


def overlaps(
    workspace: Workspace,
    rows: Positions,
    features: Sequence[str],
    origins: Mapping[str, str] | None = None,
) -> list[Overlap]:
    """For a release that is not in the log yet.

    `origins` gives, for each column whose noisy cells are reused, the study that drew them.
    """
    found = []
    for study, earlier, released in earlier_releases(workspace):
        drawn_anew = [n for n in features if not _is_same_copy(earlier, n, origins or {})]
        found.append(
            Overlap(study, earlier, *_overlap(earlier, released, workspace, rows, drawn_anew))
        )
    return [each for each in found if each.shared != 0]


def refuse_repeats(workspace: Workspace, found: Iterable[Overlap], advice: str = "") -> None:
    label = workspace.record.table.label_name
    for each in found:
        people = "people who may be the same (without both copies' IDs, that cannot be told)"
        people = f"{each.shared:,} of these people" if each.shared else people
        if label in each.columns:
            raise PrivacyRefusal(
                f"The study {each.study!r} was sent {label!r} with noise for {people}. As this "
                "study's label it would leave exact, and undo that protection. Drop the column, "
                "or give --allow-repeat-release."
            )
        if each.columns:
            raise PrivacyRefusal(
                f"The study {each.study!r} was already sent {quoted(each.columns)} for {people}. "
                f"{advice}Each noisy copy adds to their risk. Drop those columns or people, ask "
                "for a private study, or accept the added risk with --allow-repeat-release."
            )


def earlier_releases(workspace: Workspace) -> Iterator[tuple[str, Workspace, Sequence[str]]]:
    """Each one's study and columns: from the log, and from folders that it has forgotten."""
    entries = Ledger(workspace.home).entries()
    for entry in entries:
        if entry.sent == "release":
            yield entry.study, Workspace(workspace.home, entry.study_uid), entry.columns or ()
    lost = {entry.study_uid for entry in entries if entry.sent == LOST}
    known = (e.study_uid for e in entries if e.sent == "release" or e.study_uid not in lost)
    logged = {workspace.uid, *known}
    for other in Workspace.all_in(workspace.home):
        if other.uid not in logged and other.exists and other.record.release:
            yield other.record.config.name, other, list(other.record.release.kinds)


def rows_in(workspace: Workspace, earlier: Workspace) -> Positions:
    """For each person matched in an earlier study, their row in this study's copy, or −1."""
    if earlier.copy.has_ids:
        rows = earlier.copy.rows("matched")
        places = pc.index_in(loosely(earlier.copy.ids(rows)), loosely(workspace.copy.ids()))
        return np.where(earlier.copy.is_present(rows), places.fill_null(-1).to_numpy(), -1)
    own = People(workspace.home).pseudonyms(workspace.copy.ids())
    places = pc.index_in(pa.array(released_people(earlier)), pa.array(own))
    return np.asarray(places.fill_null(-1).to_numpy(), np.intp)


def _is_same_copy(earlier: Workspace, column: str, origins: Mapping[str, str]) -> bool:
    """A study that failed was sent the very cells that are to leave again."""
    if column not in origins or not earlier.exists or not earlier.record.has_failed:
        return False
    sent = earlier.record.release
    return sent is not None and sent.origins.get(column, earlier.uid) == origins[column]


def _overlap(
    earlier: Workspace,
    released: Sequence[str],
    workspace: Workspace,
    rows: Positions,
    features: Sequence[str],
) -> tuple[int | None, list[str]]:
    """How many people and which columns an earlier release shares with this one."""
    named = _among(_leaving(workspace, rows[:1], features), released)
    if earlier.uid == workspace.uid or not earlier.exists or not earlier.record.release:
        return None, named
    if earlier.record.table.is_numbered or workspace.record.table.is_numbered:
        return None, named
    own = rows_in(workspace, earlier)
    # Forms of two IDs can coincide, and the first row that has one then stands for both.
    is_leaving = pc.is_in(loosely(workspace.copy.ids()), loosely(workspace.copy.ids(rows)))
    again = np.flatnonzero((own >= 0) & flags(is_leaving)[own])
    if not len(again):
        return 0, []
    renamed = []
    for compared, known in islice(_comparisons(earlier, own, again), _BLOCKS_COMPARED):
        now = _leaving(workspace, compared, features)
        renamed += [name for name in now if fingerprint(now[name]) in known]
    return len(again), list(dict.fromkeys(named + renamed))


def _comparisons(
    earlier: Workspace, own: Positions, again: Positions
) -> Iterator[tuple[Positions, Collection[str]]]:
    """Rows of this study's copy, and the fingerprints that the earlier columns had on them."""
    if earlier.copy.is_whole:
        compared, first = np.unique(own[again[:ROWS_COMPARED]], return_index=True)
        if len(compared) >= MIN_COMPARED:
            then = earlier.copy.released_original(earlier.copy.rows("matched")[again[first]])
            yield compared, fingerprints(then.features)
        return
    for block, known in zip(blocks(len(own)), Remains.load(earlier).fingerprints, strict=True):
        if own[block].min() >= 0 and len(np.unique(own[block])) == len(block):
            yield own[block], known


def _leaving(workspace: Workspace, rows: Positions, features: Sequence[str]) -> Table:
    dataset = select_columns(workspace.copy.dataset(rows), workspace.record.options)
    return dataset.labelled(dataset.features.select(features))


def _among(names: Iterable[str], released: Iterable[str]) -> list[str]:
    known = set(map(folded, released))
    return [name for name in names if folded(name) in known]
