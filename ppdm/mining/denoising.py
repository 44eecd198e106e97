"""Posterior samples of the true rows, from released ones whose noise is known.

A tree grown on noisy rows puts its cuts where they suit noisy rows. Grown on these samples, it puts
them where they suit true ones. Only the release and its strengths are used.

Numbers are taken to be a Gaussian copula within each class, so that columns which go together
average out each other's noise. That only orders the samples. Their values come from the class's
own distribution, deconvolved through the column's transition matrix, which is seldom normal.
The constants were chosen on other datasets than those of benchmarks/utility.py.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy.special import ndtr, ndtri

from ppdm.common.data.searching import places_among
from ppdm.common.data.table import Categories, Codes, Column, Floats, Numbers, Positions, Table
from ppdm.common.model.release import LevelNoise
from ppdm.measures.levels import MAX_LEVELS, redrawn_share, released_states, transition_matrix

Noise = LevelNoise | float
"""A number is the strength of noise on the raw scale."""

_POOLED_ROWS_PER_COLUMN = 6
"""The shrinkage of a class's covariances toward those of all classes."""
_MIN_SIGNAL_VARIANCE = 0.02
_SCATTER = 0.75
"""Of the posterior's own deviation. All of it would blur what a normal model cannot describe."""
_RAW_LEVELS = 128
_COLUMN_ROUNDS, _CLASS_ROUNDS = 100, 4
"""Of EM. A class has few rows and starts from the copula's guess, so it stops early."""


@dataclass(frozen=True, eq=False)
class _NoisyLevels:
    codes: Codes
    """Each row's released level, or MISSING."""
    values: Floats
    matrix: Floats
    """P(released level | true level)."""
    true_shares: Floats

    def scores(self) -> Floats:
        """Normal scores, scaled so that they are a true score plus noise of variance 1."""
        released_shares = self.true_shares @ self.matrix
        true, released = _normal_scores(self.true_shares), _normal_scores(released_shares)
        correlation = min(float((self.true_shares * true) @ self.matrix @ released), 0.999)
        return np.asarray(np.append(released, 0)[self.codes] / np.sqrt(1 - correlation**2))


def strength_of(noise: Noise) -> float:
    return noise.strength if isinstance(noise, LevelNoise) else noise


def posterior_samples(
    released: Table, label: Categories, noise: Mapping[str, Noise], copies: int
) -> Table:
    """Each row `copies` times, copy after copy. Missing and exact cells are only repeated."""
    rng = np.random.default_rng(0)
    repeated = released.take(np.tile(np.arange(released.rows), copies))
    classes = [np.flatnonzero(label.codes == code) for code in np.unique(label.codes)]
    drawn: dict[str, Column] = {}
    numbers = {
        name: levels
        for name, column in released.numbers.items()
        if name in noise and (levels := _noisy_levels(column, noise[name]))
    }
    if numbers:
        scores = np.stack([levels.scores() for levels in numbers.values()], axis=1)
        samples = _normal_samples(scores, classes, copies, rng)
        for i, (name, levels) in enumerate(numbers.items()):
            drawn[name] = released.numbers[name].with_values(
                _on_true_levels(samples[:, :, i], levels, classes)
            )
    for name, cells in repeated.categories.items():
        if name in noise and not cells.missing.all():
            redrawn = redrawn_share(strength_of(noise[name]))
            drawn[name] = _category_samples(cells, label.codes, redrawn, copies, rng)
    return repeated.updated(drawn)


def _noisy_levels(column: Numbers, noise: Noise) -> _NoisyLevels | None:
    """None where the column is constant, or is not on the levels that its party says."""
    known = column.values[~column.missing]
    values = np.unique(known)
    if len(values) < 2 or (isinstance(noise, LevelNoise) and len(values) > MAX_LEVELS):
        return None
    if isinstance(noise, LevelNoise):  # This noise keeps the column's distribution.
        codes, counts = released_states(column)
        matrix = transition_matrix(counts, noise)[:-1, :-1]
        matrix /= matrix.sum(axis=1, keepdims=True)
        return _NoisyLevels(codes, values, matrix, counts[:-1] / len(known))
    values = np.unique(np.quantile(known, (np.arange(_RAW_LEVELS) + 0.5) / _RAW_LEVELS))
    if len(values) < 2:
        return None
    edges = values[:-1] / 2 + values[1:] / 2
    codes = np.where(column.missing, -1, np.searchsorted(edges, column.values)).astype(np.int32)
    deviation = known.std() * noise / np.hypot(1, noise)
    matrix = np.diff(ndtr((edges - values[:, None]) / deviation), prepend=0, append=1)
    seen = np.bincount(codes[codes >= 0], minlength=len(values))
    return _NoisyLevels(codes, values, matrix, _deconvolved(seen.astype(float) + 0.1, seen, matrix))


def _normal_scores(shares: Floats) -> Floats:
    """The mean of a standard normal within each level, scaled to variance 1."""
    edges = ndtri(np.cumsum(shares)[:-1].clip(0, 1))
    means = -np.diff(np.exp(-(edges**2) / 2), prepend=0, append=0) / np.maximum(shares, 1e-9)
    return np.asarray(means / np.sqrt(max(shares @ means**2, 1e-12)))


def _deconvolved(
    start: Floats, seen: Positions, matrix: Floats, rounds: int = _COLUMN_ROUNDS
) -> Floats:
    """Shares of the true levels that the matrix turns into the counts seen, by EM."""
    shares = start / start.sum()
    for _ in range(rounds):
        shares *= matrix @ (seen / (shares @ matrix + 1e-300))
        shares /= shares.sum()
    return np.asarray(shares)


def _normal_samples(
    scores: Floats, classes: list[Positions], copies: int, rng: Generator
) -> Floats:
    """By copy, row and column, if each class is normal. The noise in `scores` has variance 1."""
    rows, width = scores.shape
    centred = scores.copy()
    for own in classes:
        centred[own] -= scores[own].mean(axis=0)
    pooled = centred.T @ centred / max(rows - len(classes), 1)
    borrowed = _POOLED_ROWS_PER_COLUMN * width
    samples = np.tile(scores - centred, (copies, 1, 1))
    for own in classes:
        scatter = centred[own].T @ centred[own] + borrowed * pooled
        variances, axes = np.linalg.eigh(scatter / (len(own) - 1 + borrowed))
        signal = np.maximum(variances - 1, _MIN_SIGNAL_VARIANCE)
        # With noise of variance 1, the shrinkage is also the posterior variance.
        shrinkage = signal / (1 + signal)
        deviations = _SCATTER * np.sqrt(shrinkage) * rng.standard_normal((copies, len(own), width))
        samples[:, own] += (centred[own] @ axes * shrinkage + deviations) @ axes.T
    return samples


def _on_true_levels(samples: Floats, levels: _NoisyLevels, classes: list[Positions]) -> Floats:
    """The samples in their own order, but with each class's true distribution."""
    is_known, width = levels.codes >= 0, len(levels.values)
    cuts = np.quantile(samples[:, is_known], np.cumsum(levels.true_shares)[:-1].clip(0, 1))
    values = np.full(samples.shape, np.nan)
    for own in (own[is_known[own]] for own in classes):
        if not len(own):
            continue
        drawn = samples[:, own].ravel()
        guess = np.bincount(places_among(cuts, drawn), minlength=width) / len(samples)
        seen = np.bincount(levels.codes[own], minlength=width)
        shares = _deconvolved(guess + levels.true_shares, seen, levels.matrix, _CLASS_ROUNDS)
        ranks = (np.arange(len(drawn)) + 0.5) / len(drawn)
        drawn[np.argsort(drawn)] = levels.values[np.searchsorted(np.cumsum(shares)[:-1], ranks)]
        values[:, own] = drawn.reshape(len(samples), -1)
    return values.ravel()


def _category_samples(
    column: Categories, label: Codes, redrawn: float, copies: int, rng: Generator
) -> Categories:
    """Keep each cell with the chance that it is true, and otherwise draw it from its class."""
    classes, known = np.tile(label, copies), ~column.missing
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
