"""Probabilistic information loss, which Herranz and others take from Mateo-Sanz and others.

A statistic's loss is the chance that a random sample of the original would miss it by less than
the release does. Five kinds of statistic count equally.
"""

import math

import numpy as np
from scipy.special import erf

from ppdm.common.data.table import Categories, Column, Floats, Numbers, Table
from ppdm.measures.moments import sample_rows, summarise

MAX_ROWS = 50_000
MAX_PAIRED_COLUMNS = 200
_LEVELS = np.arange(1, 20) / 20
_HALF_STEP = 0.025
_ROUNDING = 1e-8


def information_loss(original: Table, undisguised: Table) -> float | None:
    """From 0 to 1, over the numeric columns that vary. None where there are none."""
    sample, shown = sample_rows(original.rows, MAX_ROWS), undisguised.numbers
    pairs = []
    for name, column in original.numbers.items():
        x, y = column.at(sample), shown[name].at(sample)
        summary = summarise(x)
        if summary.variance:
            scale = math.sqrt(summary.variance)
            pairs.append(((x - summary.mean) / scale, (y - summary.mean) / scale))
    if not pairs:
        return None
    kinds = list(np.mean([_column_losses(x, y) for x, y in pairs], axis=0))
    paired = [pairs[i] for i in sample_rows(len(pairs), MAX_PAIRED_COLUMNS)]
    kinds += _pair_losses(np.stack([x for x, _ in paired]), np.stack([y for _, y in paired]))
    return float(np.mean(kinds))


def unchanged_columns(original: Table, released: Table) -> float | None:
    """The share of columns that leave exactly as they are. Both tables include the label."""
    same = sum(is_unchanged(column, released[name]) for name, column in original.items())
    return same / len(original) if original else None


def is_unchanged(before: Column, after: Column) -> bool:
    if isinstance(before, Numbers) and isinstance(after, Numbers):
        # The first rows settle it for nearly every column that changed.
        return all(
            np.allclose(before.at(rows), after.at(rows), 1e-14, 0, equal_nan=True)
            for rows in (slice(100), slice(None))
        )
    if isinstance(before, Categories) and isinstance(after, Categories):
        return np.array_equal(before.codes, after.codes_in(before.names, absent=-2))
    return False


def _column_losses(x: Floats, y: Floats) -> tuple[float, float, float]:
    """Of the mean, the variance and the quantiles. `x` has mean 0 and variance 1."""
    x, y = np.sort(x[~np.isnan(x)]), np.sort(y[~np.isnan(y)])
    if not len(y):
        return 1.0, 1.0, 1.0
    sparsity = (_quantiles(x, _HALF_STEP) - _quantiles(x, -_HALF_STEP)) / (2 * _HALF_STEP)
    return (
        _loss(y.mean(), 1 / len(x)),
        _loss(y.var() - 1, (np.square(x * x).mean() - 1) / len(x)),
        _loss(_quantiles(y) - _quantiles(x), _LEVELS * (1 - _LEVELS) * sparsity**2 / len(x)),
    )


def _quantiles(ordered: Floats, shift: float = 0.0) -> Floats:
    return np.interp((_LEVELS + shift) * (len(ordered) - 1), np.arange(len(ordered)), ordered)


def _pair_losses(x: Floats, y: Floats) -> list[float]:
    """Of the covariances and the correlations. The tables are by column and row."""
    if len(x) < 2:
        return []
    rows, upper = x.shape[1], np.triu_indices(len(x), 1)
    (x, x_deviations), (y, y_deviations) = _standard(x), _standard(y)
    before, after = x @ x.T / rows, y @ y.T / rows
    squares = x * x
    m22, m31 = squares @ squares.T / rows, (squares * x) @ x.T / rows
    m40 = np.diag(m22)
    of_correlation = m22 + before**2 / 4 * (m40[:, None] + m40 + 2 * m22) - before * (m31 + m31.T)
    growth = np.outer(y_deviations / x_deviations, y_deviations / x_deviations)
    return [
        _loss((after * growth - before)[upper], (m22 - before**2)[upper] / rows),
        _loss((after - before)[upper], of_correlation[upper] / rows),
    ]


def _standard(table: Floats) -> tuple[Floats, Floats]:
    """Each column about its mean, which a missing value takes, and divided by its deviation."""
    centred = table - np.array([summarise(column).mean for column in table])[:, None]
    centred[np.isnan(centred)] = 0
    deviations = np.sqrt(np.einsum("ij,ij->i", centred, centred) / table.shape[1])
    return centred / np.maximum(deviations, _ROUNDING)[:, None], deviations


def _loss(errors: Floats | float, variances: Floats | float) -> float:
    beyond_rounding = np.maximum(np.abs(errors) - _ROUNDING, 0)
    return float(np.mean(erf(beyond_rounding / np.sqrt(2 * np.maximum(variances, 1e-30)))))
