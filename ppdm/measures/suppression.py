"""Hide a cross-table's small cells, round the rest, and check that no hidden cell follows.

The check is the audit of Hundepool and others, "Statistical Disclosure Control": an integer
program finds the least and the most that each hidden cell can be, given all that is shown.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
import scipy  # Which loads a submodule when it is first used. Most studies never need these.

from ppdm.common.data.table import Flags, Floats, Positions
from ppdm.common.model.count_answers import ROUNDING, CrossTable, ShownCounts

BandSizes = Mapping[str, tuple[Sequence[int], Sequence[int]]]
"""By column, the least and the most people that a reader can know each band to hold."""


class Inconsistent(ValueError):
    """No people could give these tables."""


def hidden_and_rounded(counts: Positions, hidden_under: int) -> ShownCounts:
    """A zero is hidden too, as it says what nobody in a band has."""
    rounded = (counts + ROUNDING // 2) // ROUNDING * ROUNDING
    return _as_cells(np.where(counts < hidden_under, np.nan, rounded))


def _as_cells(shown: Floats) -> ShownCounts:
    return tuple(tuple(None if np.isnan(cell) else int(cell) for cell in row) for row in shown)


def with_complements_hidden(
    tables: Sequence[CrossTable], people: int, sizes: BandSizes
) -> list[CrossTable]:
    """Where the rounding happens to leave a small cell one possible value, hide a neighbour too."""
    cells = np.concatenate([np.array(table.counts, float).ravel() for table in tables])
    is_small, threshold = np.isnan(cells), tables[0].hidden_under
    low = np.where(is_small, 0, np.maximum(cells - ROUNDING // 2, threshold))
    high = np.where(is_small, threshold - 1, cells + ROUNDING // 2)
    ends = np.cumsum([len(table.levels[0]) * len(table.levels[1]) for table in tables])
    places = [
        flat.reshape(len(table.counts), -1)
        for table, flat in zip(tables, np.split(np.arange(len(cells)), ends[:-1]), strict=True)
    ]
    known, is_open = _what_is_known(tables, places, people, sizes), is_small.copy()
    while (cell := _first_determined(is_open, low, high, known)) is not None:
        own = places[np.searchsorted(ends, cell, "right")]
        (row,), (column,) = np.nonzero(own == cell)
        choices = (np.concatenate([own[row], own[:, column]]), own.ravel(), np.arange(len(cells)))
        shown = next((s for each in choices if len(s := each[~np.isnan(cells[each])])), None)
        if shown is None:  # Nothing is left to hide.
            break
        # Take it that a reader can tell this cell from a small one.
        neighbour = shown[cells[shown].argmin()]
        cells[neighbour], low[neighbour], high[neighbour] = np.nan, threshold, people
    return [
        table.replace(counts=_as_cells(cells[own]))
        for table, own in zip(tables, places, strict=True)
    ]


def _what_is_known(
    tables: Sequence[CrossTable], places: Sequence[Positions], people: int, sizes: BandSizes
) -> scipy.optimize.LinearConstraint:
    """Each table adds up to the people, and a column's bands are one size in every table."""
    sums: list[tuple[Positions, Positions, int, int]] = []  # Cells added, cells taken off, range.
    first_seen: dict[str, Positions] = {}
    nothing = np.arange(0)
    for table, own in zip(tables, places, strict=True):
        sums.append((own.ravel(), nothing, people, people))
        for name, bands in zip(table.columns, (own, own.T), strict=True):
            if name in first_seen:
                sums += [(a, b, 0, 0) for a, b in zip(bands, first_seen[name], strict=True)]
            else:
                first_seen[name] = bands
                sums += [(a, nothing, *ends) for a, *ends in zip(bands, *sizes[name], strict=True)]  # type: ignore[misc]
    matrix = scipy.sparse.lil_array((len(sums), sum(own.size for own in places)))
    for row, (added, taken_off, _, _) in enumerate(sums):
        matrix[row, added], matrix[row, taken_off] = 1, -1
    return scipy.optimize.LinearConstraint(
        matrix.tocsr(), [s[2] for s in sums], [s[3] for s in sums]
    )


def _first_determined(
    is_open: Flags, low: Floats, high: Floats, known: scipy.optimize.LinearConstraint
) -> int | None:
    """A cell with one possible value. Those found to have two are struck from `is_open`."""
    rng, first = np.random.default_rng(0), None
    while is_open.any():
        cell = int(is_open.argmax())
        for direction in (1, -1):
            # Too slight to matter to this cell, the other weights settle many cells at once.
            weights = rng.choice([-0.5, 0.5], len(low)) * is_open / (high[is_open].sum() + 1)
            weights[cell] = direction
            found = scipy.optimize.milp(
                weights,
                constraints=known,
                integrality=np.ones(len(low)),
                bounds=scipy.optimize.Bounds(low, high),
                options={"mip_rel_gap": 0},
            )
            if found.x is None:
                raise Inconsistent
            first = found.x if first is None else first
            is_open &= np.abs(found.x - first) < 0.5
        if is_open[cell]:
            return cell
    return None
