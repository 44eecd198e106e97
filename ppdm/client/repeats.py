"""Refuse to release the same column of the same people twice: the copies can be averaged."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ppdm.client.ledger import Entry, Ledger
from ppdm.client.workspace import Workspace
from ppdm.common.errors import PrivacyRefusal
from ppdm.common.holding import Holding
from ppdm.common.names import find_column, quoted
from ppdm.common.reading.tidying import tidy
from ppdm.common.table import Categories, Column, Positions, Table

_ROWS_COMPARED = 1000
# With fewer people, two different columns could hold the same cells by chance.
_FEWEST_COMPARED = 30


def refuse_repeat(home: Path, workspace: Workspace, rows: Positions, holding: Holding) -> None:
    for entry in Ledger(home).entries():
        if entry.sent == "release" and entry.study_uid != workspace.uid:
            earlier = Workspace(home, entry.study_uid)
            people, columns = _overlap(entry, earlier, workspace.ids(rows), holding.features)
            if columns:
                raise PrivacyRefusal(
                    f"The study {entry.study!r} was already sent {quoted(columns)} for {people}. "
                    "Two noisy copies can be averaged, so together they expose more than the "
                    "ceiling allows. Drop those columns, or give --allow-repeat-release."
                )


def _overlap(
    entry: Entry, earlier: Workspace, ids: pa.Array, features: Table
) -> tuple[str, list[str]]:
    released = entry.columns or ()
    same_name = [name for name in features if any(find_column(name, [old]) for old in released)]
    if not earlier.exists:
        return "people who may be the same (its copy was deleted)", same_name
    earlier_rows = earlier.rows("matched")
    found = pc.index_in(_loosely(ids), _loosely(earlier.ids(earlier_rows)))
    places = found.fill_null(-1).to_numpy()
    again = np.flatnonzero(places >= 0)
    if not len(again):
        return "", []
    renamed = []
    if len(again) >= _FEWEST_COMPARED:
        then, first = np.unique(earlier_rows[places[again[:_ROWS_COMPARED]]], return_index=True)
        before = earlier.holding(then).features
        known = {_fingerprint(before[name]) for name in released if name in before} - {None}
        renamed = [
            name for name, now in features.take(again[first]).items() if _fingerprint(now) in known
        ]
    return f"{len(again):,} of these people", list(dict.fromkeys(same_name + renamed))


def _loosely(ids: pa.Array) -> pa.Array:
    """Two studies may match IDs in different ways, so take the most forgiving one."""
    return pc.utf8_ltrim(pc.utf8_lower(tidy(ids)), "0")


def _fingerprint(column: Column) -> bytes | None:
    """None for a column that says too little to be recognised under another name."""
    cells = column.compact().codes if isinstance(column, Categories) else column.values
    commonest = np.unique(cells, return_counts=True)[1].max()
    return cells.tobytes() if len(cells) - commonest >= _FEWEST_COMPARED // 2 else None
