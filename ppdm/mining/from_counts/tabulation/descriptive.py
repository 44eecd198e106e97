"""Cross-tables and Table 1. Only here are noisy counts clipped and rounded, to be printed."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np

from ppdm.common.data.cells import moments_of, text_of
from ppdm.common.data.table import Floats, Positions
from ppdm.common.model.count_answers import CrossTable, Described, NoisyTables
from ppdm.common.model.study_config import StudyConfig
from ppdm.mining.from_counts.tabulation import margins
from ppdm.mining.from_counts.tabulation.plan import FINE, LABEL, key_of
from ppdm.mining.from_counts.tabulation.scale import Scale


def cross_tables(tables: NoisyTables, config: StudyConfig, least: int) -> list[CrossTable]:
    return [
        CrossTable(
            columns=pair,
            **_printed(tables, key_of(config, pair[0]), key_of(config, pair[1]), least),
        )
        for pair in config.tables
    ]


def description(
    tables: NoisyTables, names: Sequence[str], scales: Mapping[str, Scale], least: int
) -> list[Described]:
    described = []
    for name in names:
        bands, shown = tables.variables[name].bands, _printed(tables, name, LABEL, least)
        shown["levels"], shown["classes"] = shown["levels"]
        key = FINE + name if bands.is_ordered else name
        cells, variance = _adjusted(tables, key, LABEL)
        fewest = max(least, 3 * math.sqrt(variance * len(cells)))
        scores = np.eye(len(cells))[:, 1:]
        if bands.is_ordered:
            cells, scores = (
                cells[: tables.variables[key].named],
                np.c_[[tables.variables[key].centres]].T,
            )
            shown["quartiles"] = [
                _quartiles(scales[key], own, bands.kind == "date") if own.sum() >= fewest else None
                for own in (*cells.T, cells.sum(axis=1))
            ]
        pairs = combinations([own for own in cells.T if own.sum() >= fewest], 2)
        largest = max((_difference(pair, scores, variance) for pair in pairs), default=None)
        described.append(
            Described(
                party=bands.party, column=bands.column, standardised_difference=largest, **shown
            )
        )
    return described


def _adjusted(tables: NoisyTables, first: str, second: str) -> tuple[Floats, float]:
    """Unclipped, with the second variable's totals as the whole study has them."""
    cells, variance = margins.pooled(tables, [first, second])
    return cells + (margins.whole_totals(tables, second) - cells.sum(axis=0)) / len(cells), variance


def _printed(tables: NoisyTables, first: str, second: str, least: int) -> dict[str, Any]:
    def shown(counts: Positions) -> list[int | None]:
        return [count if count >= least else None for count in counts.tolist()]

    keys = (first, second)
    totals = [margins.whole_totals(tables, key) for key in keys]
    listed = [margins.is_listed(tables, key) for key in keys]
    if first == second:  # The label, as two parties hold it.
        whole, variance = np.diag(totals[0]), margins.totals(tables, first)[1] ** 2
    else:
        cells, variance = margins.pooled(tables, keys)
        whole = margins.whole_cells(cells, *totals)
    return {
        "levels": [
            np.compress(own, np.array(tables.variables[key].names, object)).tolist()
            for key, own in zip(keys, listed, strict=True)
        ],
        "counts": [shown(row) for row in whole[np.ix_(*listed)]],
        "totals": [shown(sizes[own]) for sizes, own in zip(totals, listed, strict=True)],
        "hidden_under": least,
        "people": int(whole.sum()),
        "noise": round(math.sqrt(variance), 1),
    }


def _quartiles(scale: Scale, counts: Floats, is_date: bool) -> list[float | str]:
    values = scale.quantiles(counts, [0.25, 0.5, 0.75])
    if is_date:
        return [text_of(moment) for moment in moments_of(np.floor(values)).tolist()]
    spread = values[2] - values[0]
    digits = 1 - math.floor(math.log10(spread)) if spread > 0 and not scale.unit else 10
    return [round(value, max(digits, 0)) for value in values.tolist()]


def _difference(classes: Sequence[Floats], scores: Floats, variance: float) -> float:
    """Between two classes' means of `scores`, in pooled standard deviations.

    For categories this is Yang and Dalton's distance. What noise adds to its square is taken off.
    """
    shares = [counts / counts.sum() for counts in classes]
    spread = np.zeros((scores.shape[1],) * 2)
    for counts in classes:
        weights = np.maximum(counts, math.sqrt(variance))
        centred = scores - weights @ scores / weights.sum()
        spread += (centred.T * weights) @ centred / weights.sum() / 2
    inverse, gap = np.linalg.pinv(spread), (shares[0] - shares[1]) @ scores
    centred = scores - scores.mean(axis=0)
    noise = np.trace(inverse @ centred.T @ centred) * sum(variance / c.sum() ** 2 for c in classes)
    return round(math.sqrt(max(gap @ inverse @ gap - noise, 0)), 3)
