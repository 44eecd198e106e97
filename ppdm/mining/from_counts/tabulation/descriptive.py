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

_ASTRAY = 0.1
_BALANCED = 0.1
"""A smaller standardised difference reads as balance, which more noise than this cannot show."""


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
        scores, noise = np.eye(len(cells))[:, 1:], variance * np.eye(len(cells))
        if bands.is_ordered:
            scores = np.c_[[tables.variables[key].centres]].T
            cells, noise = _agreeing(tables, name, scales[key], cells[: len(scores)], variance)
        if bands.is_ordered and len(scores) > 2:  # The counts say all about a column of 0 and 1.
            shown["quartiles"] = [
                _quartiles(scales[key], own, bands.kind == "date") if own.sum() >= fewest else None
                for own in (*cells.T, cells.sum(axis=1))
            ]
        pairs = combinations([own for own in cells.T if own.sum() >= fewest], 2)
        differences = (_difference(pair, scores, noise) for pair in pairs)
        largest = max((each for each in differences if each is not None), default=None)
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


def _agreeing(
    tables: NoisyTables, name: str, scale: Scale, fine: Floats, variance: float
) -> tuple[Floats, Floats]:
    """A number's fine cells, moved toward its printed bands' by least squares, so that a median
    does not contradict them. Gives the covariance of the noise that is left, too."""
    shown, noise = tables.variables[name], variance * np.eye(len(fine))
    if shown.bands.cuts is None or shown.named < 2:
        return fine, noise
    coarse, own_variance = _adjusted(tables, name, LABEL)
    cuts = np.take(shown.bands.cuts, shown.levels[: shown.named - 1])
    widths = np.maximum(scale.highs - scale.lows + scale.unit, 1e-12)
    below = ((cuts[:, None] - scale.lows).clip(0, widths)) / widths
    shares = np.diff(below, axis=0, prepend=0, append=1)
    # Where a cut splits a fine band, how many of its people lie on each side is a guess.
    split = fine.mean(axis=1)[np.searchsorted(scale.cuts, cuts)] * ~np.isin(cuts, scale.cuts)
    astray = np.diff(np.diag(_ASTRAY * split), axis=0, prepend=0, append=0)
    doubt = shares @ noise @ shares.T + own_variance * np.eye(len(shares)) + astray @ astray.T
    gain = noise @ shares.T @ np.linalg.pinv(doubt, hermitian=True)
    return fine + gain @ (coarse[: shown.named] - shares @ fine), noise - gain @ shares @ noise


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


def _difference(classes: Sequence[Floats], scores: Floats, noise: Floats) -> float | None:
    """Between two classes' means of `scores`, in pooled standard deviations.

    For categories this is Yang and Dalton's distance. What noise adds to its square is taken off.
    """
    shares = [counts / counts.sum() for counts in classes]
    spread = np.zeros((scores.shape[1],) * 2)
    for counts in classes:
        weights = np.maximum(counts, np.sqrt(noise.diagonal().clip(0)))
        centred = scores - weights @ scores / weights.sum()
        spread += (centred.T * weights) @ centred / weights.sum() / 2
    inverse, gap = np.linalg.pinv(spread), (shares[0] - shares[1]) @ scores
    centred = scores - scores.mean(axis=0)
    added = np.trace(inverse @ centred.T @ noise @ centred) * sum(c.sum() ** -2 for c in classes)
    found = math.sqrt(max(gap @ inverse @ gap - added, 0))
    return round(found, 3) if added <= max(found, _BALANCED) ** 2 else None
