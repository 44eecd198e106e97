"""Refuse to release the same column of the same people twice: the copies can be averaged."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ppdm.client.column_choice import select_columns
from ppdm.client.id_lists import loosely
from ppdm.client.ledger import Entry, Ledger
from ppdm.client.workspace import Workspace
from ppdm.common.basics.errors import PrivacyRefusal
from ppdm.common.basics.names import folded, quoted
from ppdm.common.data.table import Categories, Column, Positions, Table

_ROWS_COMPARED = 1000
# With fewer people, two different columns could hold the same cells by chance.
_MIN_COMPARED = 30


def refuse_repeat(workspace: Workspace, rows: Positions, features: Sequence[str]) -> None:
    """For a release that is not in the log yet."""
    releases = [entry for entry in Ledger(workspace.home).entries() if entry.sent == "release"]
    if not releases:
        return
    ids, label = loosely(workspace.ids(rows)), workspace.record.table.label_name
    for entry in releases:
        people, columns = _overlap(entry, workspace, rows, ids, features)
        if label in columns:
            raise PrivacyRefusal(
                f"The study {entry.study!r} was sent {label!r} with noise for {people}. As this "
                "study's label it would leave exact, and undo that protection. Drop the column, "
                "or give --allow-repeat-release."
            )
        if columns:
            raise PrivacyRefusal(
                f"The study {entry.study!r} was already sent {quoted(columns)} for {people}. "
                "Two noisy copies can be averaged, so together they expose more than the "
                "ceiling allows. Drop those columns, or give --allow-repeat-release."
            )


def _overlap(
    entry: Entry, workspace: Workspace, rows: Positions, ids: pa.Array, features: Sequence[str]
) -> tuple[str, list[str]]:
    """Which people and columns an earlier release shares with this one."""
    released, earlier = entry.columns or (), Workspace(workspace.home, entry.study_uid)
    if earlier.uid == workspace.uid or not earlier.exists or not earlier.record.release:
        names = _leaving(workspace, rows[:1], features)
        return "people who may be the same (its copy was deleted)", _among(names, released)
    earlier_rows = earlier.rows("matched")
    places = pc.index_in(ids, loosely(earlier.ids(earlier_rows))).fill_null(-1).to_numpy()
    again = np.flatnonzero(places >= 0)
    if not len(again):
        return "", []
    then, first = np.unique(earlier_rows[places[again[:_ROWS_COMPARED]]], return_index=True)
    now = _leaving(workspace, rows[again[first]], features)
    known = {
        _fingerprint(column) for column in earlier.released_original(then).features.values()
    } - {None}
    renamed = [
        name for name in now if len(then) >= _MIN_COMPARED and _fingerprint(now[name]) in known
    ]
    return f"{len(again):,} of these people", list(dict.fromkeys(_among(now, released) + renamed))


def _leaving(workspace: Workspace, rows: Positions, features: Sequence[str]) -> Table:
    dataset = select_columns(workspace.dataset(rows), workspace.record.options)
    return dataset.labelled(dataset.features.select(features))


def _among(names: Iterable[str], released: Iterable[str]) -> list[str]:
    known = set(map(folded, released))
    return [name for name in names if folded(name) in known]


def _fingerprint(column: Column) -> bytes | None:
    """Who has the same cell as whom: that holds under other units, names or types.

    None for a column that says too little to be recognised by it.
    """
    cells = column.codes if isinstance(column, Categories) else column.values
    _, first, place, counts = np.unique(
        cells, return_index=True, return_inverse=True, return_counts=True
    )
    if len(cells) - counts.max() < _MIN_COMPARED // 2:
        return None
    # Where most cells are one of a kind, any two columns would match, so their order is compared.
    return bytes((first[place] if len(counts) <= len(cells) // 2 else place).tobytes())
