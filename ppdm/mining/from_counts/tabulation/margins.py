"""Sums of noisy tables. A variable's totals pool every table that it is in, so all tables agree."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence

import numpy as np

from ppdm.common.data.table import Flags, Floats, Positions
from ppdm.common.model.count_answers import NoisyTable, NoisyTables

_SEEN, _LISTED = 3, 4
"""Standard deviations of noise from which OTHER or MISSING enters a fit, and is listed."""
_MUCH = 0.2


def cells_of(table: NoisyTable, keys: Sequence[str]) -> tuple[Floats, float]:
    """With these axes and summed over the rest, and the variance in one cell."""
    own = list(table.groups)
    cells = np.einsum(
        np.reshape(table.cells, table.shape), [*range(len(own))], [*map(own.index, keys)]
    )
    return cells, max(table.variance, 1e-12) * len(table.cells) / cells.size


def pooled(tables: NoisyTables, keys: Sequence[str]) -> tuple[Floats, float]:
    """From all tables that have these variables in full, each weighted by its precision."""
    widths = {key: len(tables.variables[key].levels) for key in keys}
    found = [
        cells_of(table, keys)
        for table in tables.tables
        if widths.items() <= dict(zip(table.groups, table.shape, strict=True)).items()
    ]
    precision = sum(1 / variance for _, variance in found)
    return np.asarray(sum(cells / variance for cells, variance in found) / precision), 1 / precision


def people_in(tables: NoisyTables) -> float:
    return max(float(pooled(tables, [])[0]), 0) if tables.people is None else tables.people


def totals(tables: NoisyTables, key: str) -> tuple[Floats, float]:
    """Unclipped, and the standard deviation of their noise."""
    if not any(key in table.groups for table in tables.tables):
        return np.zeros(len(tables.variables[key].levels)), 0
    sizes, variance = pooled(tables, [key])
    return sizes, math.sqrt(variance)


def is_listed(tables: NoisyTables, key: str) -> Flags:
    sizes, noise = totals(tables, key)
    is_named = np.arange(len(sizes)) < tables.variables[key].named
    return np.asarray(is_named | (sizes.round() >= max(tables.min_people, _LISTED * noise)))


def without_empty_levels(tables: NoisyTables) -> NoisyTables:
    """Most columns have nobody in OTHER or MISSING, whose cells would only add noise."""
    places = {}
    for key, variable in tables.variables.items():
        sizes, noise = totals(tables, key)
        is_kept = (np.arange(len(sizes)) < variable.named) | (sizes > 0.5 + _SEEN * noise)
        places[key] = np.flatnonzero(is_kept) if is_kept.any() else np.array([sizes.argmax()])
    kept = []
    for table in tables.tables:
        rows = {
            key: np.unique(np.take(groups, places[key]), return_inverse=True)
            for key, groups in table.groups.items()
        }
        cells = np.reshape(table.cells, table.shape)[np.ix_(*(own[0] for own in rows.values()))]
        groups = {key: own[1].tolist() for key, own in rows.items()}
        kept.append(table.replace(groups=groups, cells=cells.ravel().tolist()))
    variables = {
        key: variable.replace(levels=np.take(variable.levels, places[key]).tolist())
        for key, variable in tables.variables.items()
    }
    return tables.replace(variables=variables, tables=kept)


def over(tables: NoisyTables, keys: Collection[str]) -> NoisyTables:
    """All that the tables say of these variables."""
    kept = []
    for table in tables.tables:
        if groups := {key: own for key, own in table.groups.items() if key in keys}:
            cells, variance = cells_of(table, list(groups))
            kept.append(NoisyTable(groups=groups, cells=cells.ravel().tolist(), variance=variance))
    variables = {key: variable for key, variable in tables.variables.items() if key in keys}
    return tables.replace(variables=variables, tables=kept)


def whole_totals(tables: NoisyTables, key: str) -> Positions:
    """To print: none is negative, and they add up to the study's people."""
    people = round(people_in(tables))
    sizes = _lowered(totals(tables, key)[0][None], np.array([people]))[0].clip(0)
    whole = np.floor(sizes).astype(np.intp)
    whole[np.argsort(whole - sizes, kind="stable")[: people - whole.sum()]] += 1
    return np.asarray(whole)


def whole_cells(cells: Floats, rows: Positions, columns: Positions) -> Positions:
    """To print: the nearest table of whole people that has these totals."""
    from scipy import sparse
    from scipy.optimize import linprog

    for _ in range(200):
        cells = _lowered(_lowered(cells, rows).T, columns).T
        if np.abs(cells.clip(0).sum(axis=1) - rows).max() < 0.01:
            break
    # A transport problem, whose best solution is whole. Each cell has three parts: up to its
    # floor, the next person, and any more, which only a table that did not converge needs.
    floor, part = (each.ravel() for each in np.divmod(cells.clip(0), 1))
    sums = sparse.vstack(
        [
            sparse.kron(sparse.eye(len(rows)), np.ones(len(columns))),
            sparse.kron(np.ones(len(rows)), sparse.eye(len(columns))),
        ]
    )
    ones = np.ones(cells.size)
    best = linprog(
        np.concatenate([-2 * ones, -part, ones]),
        A_eq=sparse.hstack([sums] * 3),
        b_eq=np.append(rows, columns),
        bounds=np.c_[np.zeros(3 * cells.size), np.concatenate([floor, ones, np.inf * ones])],
        method="highs-ds",
    )
    return np.asarray(best.x.reshape(3, *cells.shape).sum(axis=0).round(), np.intp)


def naming_warnings(tables: NoisyTables, listed: Collection[str]) -> list[str]:
    warnings = []
    for key, variable in tables.variables.items():
        if key not in listed and (other := variable.bands.other) in variable.levels:
            share = totals(tables, key)[0][variable.levels.index(other)] / max(people_in(tables), 1)
            if share > _MUCH:
                warnings.append(
                    f"About {min(share, 1):.0%} of people have a value of {key!r} that is too rare "
                    "to be named through the noise. A new study can list its values under [bands]."
                )
    return warnings


def _lowered(cells: Floats, sums: Positions) -> Floats:
    """Each row, moved by the one amount after which its positive cells have that row's sum."""
    excess = np.cumsum(-np.sort(-cells), axis=1) - sums[:, None]
    return np.asarray(cells - (excess / np.arange(1, cells.shape[1] + 1)).max(axis=1)[:, None])
