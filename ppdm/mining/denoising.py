"""Plausible true rows, drawn from released ones whose noise is known.

A tree grown on noisy rows puts its cuts where they suit noisy rows. Grown on these draws, it puts
them where they suit true ones. Only the release and its strengths are used.
"""

from collections.abc import Mapping

import numpy as np
from numpy.random import Generator

from ppdm.common.data.table import Categories, Codes, Column, Floats, Table
from ppdm.measures.moments import summarise

_POOLED_ROWS_PER_COLUMN = 3
"""How strongly a class's covariances lean toward those of all classes."""
_MIN_SIGNAL = 0.02
_SCATTER = 0.7
"""Of the posterior's own. Full scatter would blur what a normal model cannot describe."""
_MAX_GRID_POINTS = 200
_ROUNDS = 100


def plausible_rows(
    released: Table, label: Categories, noise: Mapping[str, float], copies: int
) -> Table:
    """Each row `copies` times, copy after copy. Gaps, and columns without noise, are repeated."""
    rng = np.random.default_rng(0)
    repeated = released.take(np.tile(np.arange(released.rows), copies))
    drawn: dict[str, Column] = {}
    numbers = {
        name: column
        for name, column in released.numbers.items()
        if name in noise and summarise(column.values).variance
    }
    if numbers:
        strengths = np.array([noise[name] for name in numbers])
        shares = strengths / np.hypot(1, strengths)
        scores = np.stack([_standard(column.values) for column in numbers.values()], axis=1)
        draws = _normal_draws(np.nan_to_num(scores) / shares, label.codes, copies, rng)
        for i, (name, column) in enumerate(numbers.items()):
            order = np.where(repeated[name].missing, np.nan, draws[:, i])
            drawn[name] = column.with_values(_reshaped(order, column.values, shares[i]))
    classes = np.tile(label.codes, copies)
    for name, cells in repeated.categories.items():
        if name in noise and not cells.missing.all():
            drawn[name] = _category_draws(cells, classes, noise[name], copies, rng)
    return repeated.updated(drawn)


def _standard(values: Floats) -> Floats:
    summary = summarise(values)
    return np.asarray((values - summary.mean) / np.sqrt(summary.variance))


def _normal_draws(scores: Floats, classes: Codes, copies: int, rng: Generator) -> Floats:
    """Draws from the posterior if each class is normal. The noise in `scores` has variance 1."""
    rows, width = scores.shape
    members = [np.flatnonzero(classes == code) for code in np.unique(classes)]
    centred = scores.copy()
    for own in members:
        centred[own] -= scores[own].mean(axis=0)
    pooled = centred.T @ centred / max(rows - len(members), 1)
    borrowed = _POOLED_ROWS_PER_COLUMN * width
    draws = np.tile(scores - centred, (copies, 1, 1))
    for own in members:
        scatter = centred[own].T @ centred[own] + borrowed * pooled
        variances, axes = np.linalg.eigh(scatter / (len(own) - 1 + borrowed))
        signal = np.maximum(variances - 1, _MIN_SIGNAL)
        trust = signal / (1 + signal)
        doubt = _SCATTER * np.sqrt(trust) * rng.standard_normal((copies, len(own), width))
        draws[:, own] += centred[own] @ (axes * trust @ axes.T)
        draws[:, own] += doubt @ axes.T
    return draws.reshape(-1, width)


def _reshaped(draws: Floats, released: Floats, share: float) -> Floats:
    """The draws in their own order, but with the distribution that the column had before noise.

    That is seldom normal: a count or a code has a few values, and cuts belong between them.
    """
    known = released[~np.isnan(released)]
    edges, masses = _deconvolved(known, share * known.std())
    places = np.argsort(draws, kind="stable")[: np.count_nonzero(~np.isnan(draws))]
    levels = (np.arange(len(places)) + 0.5) / len(places)
    values = np.full(len(draws), np.nan)
    values[places] = np.interp(levels, np.append(0, np.cumsum(masses)), edges)
    return values


def _deconvolved(values: Floats, blur: float) -> tuple[Floats, Floats]:
    """A histogram that normal noise of this deviation turns into that of the values, by EM."""
    points = int(np.clip(3 * np.ptp(values) / blur, 16, _MAX_GRID_POINTS))
    grid, step = np.linspace(values.min(), values.max(), points, retstep=True)
    seen = np.bincount(np.rint((values - grid[0]) / step).astype(np.intp), minlength=points)
    spreading = np.exp(-0.5 * np.square((grid[:, None] - grid) / blur))
    masses = seen / len(values) + 1e-3 / points
    for _ in range(_ROUNDS):
        masses *= spreading @ (seen / (spreading @ masses + 1e-300)) / len(values)
    return np.append(grid - step / 2, grid[-1] + step / 2), masses / masses.sum()


def _category_draws(
    column: Categories, classes: Codes, strength: float, copies: int, rng: Generator
) -> Categories:
    """Keep each cell with the chance that it is true, and otherwise draw it from its class."""
    redrawn, known = strength / (1 + strength), ~column.missing
    overall = column.counts() / np.count_nonzero(known)
    codes = column.codes.copy()
    for code in np.unique(classes[known]):
        own = np.flatnonzero(known & (classes == code))
        counts = np.bincount(codes[own], minlength=len(overall)) / copies
        counts += 2 * np.count_nonzero(overall) * overall
        true = np.maximum(counts / counts.sum() - redrawn * overall, 0)
        stays = rng.random(len(own)) * (true + redrawn * overall)[codes[own]] < true[codes[own]]
        codes[own[~stays]] = rng.choice(len(true), np.count_nonzero(~stays), p=true / true.sum())
    return column.with_codes(codes)
