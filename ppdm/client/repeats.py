"""Refuse to release the same column of the same people twice: the copies can be averaged."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ppdm.client.column_choice import select_columns
from ppdm.client.ledger import Entry, Ledger
from ppdm.client.workspace import Workspace
from ppdm.common.basics.errors import PrivacyRefusal
from ppdm.common.basics.names import folded, quoted
from ppdm.common.data.table import Categories, Column, Positions, Table
from ppdm.readers.tidying import tidy

_ROWS_COMPARED = 1000
# With fewer people, two different columns could hold the same cells by chance.
_MIN_COMPARED = 30


def refuse_repeat(workspace: Workspace, rows: Positions) -> None:
    """For a release that is not in the log yet."""
    releases = [entry for entry in Ledger(workspace.home).entries() if entry.sent == "release"]
    if not releases:
        return
    ids = _loosely(workspace.ids(rows))
    for entry in releases:
        people, columns = _overlap(entry, workspace, rows, ids)
        if columns:
            raise PrivacyRefusal(
                f"The study {entry.study!r} was already sent {quoted(columns)} for {people}. "
                "Two noisy copies can be averaged, so together they expose more than the "
                "ceiling allows. Drop those columns, or give --allow-repeat-release."
            )


def _overlap(
    entry: Entry, workspace: Workspace, rows: Positions, ids: pa.Array
) -> tuple[str, list[str]]:
    """Which people and columns an earlier release shares with this one."""
    released, earlier = entry.columns or (), Workspace(workspace.home, entry.study_uid)
    if earlier.uid == workspace.uid or not earlier.exists or not earlier.record.release:
        names = _features(workspace, rows[:1])
        return "people who may be the same (its copy was deleted)", _among(names, released)
    earlier_rows = earlier.rows("matched")
    places = pc.index_in(ids, _loosely(earlier.ids(earlier_rows))).fill_null(-1).to_numpy()
    again = np.flatnonzero(places >= 0)
    if not len(again):
        return "", []
    then, first = np.unique(earlier_rows[places[again[:_ROWS_COMPARED]]], return_index=True)
    now = _features(workspace, rows[again[first]])
    known = {_fingerprint(column) for column in _features(earlier, then).values()} - {None}
    renamed = [
        name for name in now if len(then) >= _MIN_COMPARED and _fingerprint(now[name]) in known
    ]
    return f"{len(again):,} of these people", list(dict.fromkeys(_among(now, released) + renamed))


def _features(workspace: Workspace, rows: Positions) -> Table:
    return select_columns(workspace.dataset(rows), workspace.record.options).features


def _among(names: Iterable[str], released: Iterable[str]) -> list[str]:
    known = set(map(folded, released))
    return [name for name in names if folded(name) in known]


def _loosely(ids: pa.Array) -> pa.Array:
    """Two studies may match IDs in different ways, so take the most forgiving one."""
    return pc.utf8_ltrim(pc.utf8_lower(tidy(ids)), "0")


def _fingerprint(column: Column) -> bytes | None:
    """None for a column that says too little to be recognised under another name."""
    cells = column.compact().codes if isinstance(column, Categories) else column.values
    commonest = np.unique(cells, return_counts=True)[1].max()
    return cells.tobytes() if len(cells) - commonest >= _MIN_COMPARED // 2 else None
