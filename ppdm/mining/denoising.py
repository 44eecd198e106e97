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

from ppdm.common.basics.threads import one_blas_thread
from ppdm.common.data.packing import MISSING_BYTE, PackedNumbers, packed, unpacked
from ppdm.common.data.table import Categories, Codes, Column, Floats, Numbers, Positions, Table
from ppdm.common.model.release import LevelNoise
from ppdm.measures.levels import redrawn_share, transition_matrix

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
    released: PackedNumbers
    matrix: Floats
    """P(released level | true level)."""
    true_shares: Floats

    def scores(self) -> Floats:
        """Each level's normal score, scaled so that it is a true score plus noise of variance 1."""
        released_shares = self.true_shares @ self.matrix
        true, released = _normal_scores(self.true_shares), _normal_scores(released_shares)
        correlation = min(float((self.true_shares * true) @ self.matrix @ released), 0.999)
        return np.asarray(released / np.sqrt(1 - correlation**2))


def strength_of(noise: Noise) -> float:
    return noise.strength if isinstance(noise, LevelNoise) else noise


@one_blas_thread
def posterior_samples(
    released: Table, label: Categories, noise: Mapping[str, Noise], copies: int
) -> Table:
    """Each row `copies` times, copy after copy. Missing and exact cells are only repeated."""
    rng = np.random.default_rng(0)
    classes = [np.flatnonzero(label.codes == code) for code in np.flatnonzero(label.counts())]
    drawn: dict[str, Column] = {}
    numbers = {
        name: levels
        for name, column in released.numbers.items()
        if name in noise and (levels := _noisy_levels(column, noise[name]))
    }
    if numbers:
        by_level = [(each.released.cells, each.scores()) for each in numbers.values()]
        scores = [
            np.stack([unpacked(cells[own], values, 0, np.float64) for cells, values in by_level])
            for own in classes
        ]
        samples = _normal_samples(scores, copies, rng)
        for i, (name, levels) in enumerate(numbers.items()):
            drawn[name] = _on_true_levels([own[:, i] for own in samples], levels, classes)
    again = np.tile(np.arange(released.rows), copies)
    for name, column in released.items():
        if isinstance(column, Categories) and name in noise and not column.missing.all():
            redrawn = redrawn_share(strength_of(noise[name]))
            drawn[name] = _category_samples(column.take(again), label.codes, redrawn, copies, rng)
        elif name not in drawn:
            drawn[name] = column.take(again)
    return Table(drawn, len(again)).select(released)


def _noisy_levels(column: Numbers, noise: Noise) -> _NoisyLevels | None:
    """None where the column is constant, or is not on the levels that its party says."""
    if isinstance(noise, LevelNoise):
        released = packed(column)
        if released is None or len(released.levels) < 2:
            return None
        # This noise keeps the column's distribution, so the release gives its transition matrix.
        counts = released.counts
        matrix = transition_matrix(np.append(counts, len(column) - counts.sum()), noise)[:-1, :-1]
        matrix /= matrix.sum(axis=1, keepdims=True)
        return _NoisyLevels(released, matrix, counts / counts.sum())
    known = column.values[~column.missing]
    shares = (np.arange(_RAW_LEVELS) + 0.5) / _RAW_LEVELS
    if not len(known) or len(values := np.unique(np.quantile(known, shares))) < 2:
        return None
    edges = values[:-1] / 2 + values[1:] / 2
    cells = np.where(column.missing, MISSING_BYTE, np.searchsorted(edges, column.values))
    released = PackedNumbers(cells.astype(np.uint8), values, column.is_date)
    deviation = known.std() * noise / np.hypot(1, noise)
    matrix = np.diff(ndtr((edges - values[:, None]) / deviation), prepend=0, append=1)
    seen = released.counts.astype(float)
    return _NoisyLevels(released, matrix, _deconvolved(seen + 0.1, seen, matrix))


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


def _normal_samples(scores: list[Floats], copies: int, rng: Generator) -> list[Floats]:
    """For each class, by copy, column and row, if the class is normal.

    Its `scores` are by column and row, have noise of variance 1, and are used up.
    """
    means = [own.mean(axis=1, keepdims=True) for own in scores]
    for own, mean in zip(scores, means, strict=True):
        own -= mean
    scatters, rows = [own @ own.T for own in scores], sum(own.shape[1] for own in scores)
    pooled = sum(scatters) / max(rows - len(scores), 1)
    samples = []
    for mean, scatter in zip(means, scatters, strict=True):
        centred = scores.pop(0)
        width, size = centred.shape
        borrowed = _POOLED_ROWS_PER_COLUMN * width
        variances, axes = np.linalg.eigh((scatter + borrowed * pooled) / (size - 1 + borrowed))
        signal = np.maximum(variances - 1, _MIN_SIGNAL_VARIANCE)
        # With noise of variance 1, the shrinkage is also the posterior variance.
        shrinkage = signal / (1 + signal)
        deviations = axes * (_SCATTER * np.sqrt(shrinkage))
        drawn = deviations @ rng.standard_normal((copies, size, width)).transpose(0, 2, 1)
        drawn += axes * shrinkage @ axes.T @ centred
        drawn += mean
        samples.append(drawn)
    return samples


def _on_true_levels(
    samples: list[Floats], levels: _NoisyLevels, classes: list[Positions]
) -> PackedNumbers:
    """Each class's samples, by copy and row, in their own order but with its true distribution."""
    released, copies = levels.released, len(samples[0])
    is_known, cells = ~released.missing, np.full((copies, len(released)), MISSING_BYTE, np.uint8)
    known = [is_known[own] for own in classes]
    if not is_known.all():
        samples = [drawn[:, kept] for drawn, kept in zip(samples, known, strict=True)]
        classes = [own[kept] for own, kept in zip(classes, known, strict=True)]
    rising = [np.sort(drawn, axis=None) for drawn in samples]
    every = np.sort(np.concatenate(rising))
    places = np.cumsum(levels.true_shares)[:-1] * (len(every) - 1)
    cuts = np.interp(places, np.arange(len(every)), every)
    for own, drawn, ordered in zip(classes, samples, rising, strict=True):
        if not len(own):
            continue
        guess = (
            np.diff(ordered.searchsorted(cuts, "right"), prepend=0, append=len(ordered)) / copies
        )
        seen = released.take(own).counts
        shares = _deconvolved(guess + levels.true_shares, seen, levels.matrix, _CLASS_ROUNDS)
        reached = np.floor(np.cumsum(shares)[:-1] * len(ordered) + 0.5).astype(np.intp)
        highest = np.where(reached > 0, ordered.take(reached - 1, mode="clip"), -np.inf)
        cells[:, own] = np.searchsorted(highest, drawn.ravel()).reshape(copies, -1)
    return PackedNumbers(cells.ravel(), released.levels, released.is_date)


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
