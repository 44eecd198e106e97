"""Undo a disguise without knowing it, and leave the noise in.

The release is fitted to the original and that fit is inverted. Fitting the other way round would
shrink the noise away.
"""

import numpy as np

from ppdm.common.data.table import Flags, Floats, Numbers, Table
from ppdm.measures.linkage.category_transitions import CategoryTransitions
from ppdm.measures.linkage.interval import is_extreme
from ppdm.measures.linkage.regression import Regression, Standardised
from ppdm.measures.moments import Summary, summarise

_FITTED_ROWS = 200_000


def undisguised_blindly(original: Table, released: Table) -> Table:
    """The release in real units and names, as far as they can be told without its disguise."""
    shown = released.numbers
    before = [column.values for column in original.numbers.values()]
    after = [shown[name].values for name in original.numbers]
    real = _already_real(before, after)
    undone = (not all(real) and _unmixed(before, after)) or _by_column(before, after, real)
    renamed = released.categories
    numbers = {name: Numbers(values) for name, values in zip(original.numbers, undone, strict=True)}
    categories = {
        name: CategoryTransitions(column, renamed[name]).undisguised()
        for name, column in original.categories.items()
    }
    return released.updated(numbers).updated(categories)


def in_real_units(before: list[Floats], after: list[Floats]) -> list[Floats]:
    """Each released column with any shift and scale of its own undone."""
    usual = [np.where(is_extreme(values), np.nan, values) for values in before]
    return _by_column(usual, after, _already_real(usual, after))


def by_quantiles(original: Floats, released: Floats) -> Floats:
    """For each released value, the original value of the same rank. It undoes any rising map."""
    ordered, known = np.sort(original[~np.isnan(original)]), ~np.isnan(released)
    matched = np.full(len(released), np.nan)
    if len(ordered):
        _, place, counts = np.unique(released[known], return_inverse=True, return_counts=True)
        ranks = (np.cumsum(counts) - counts / 2) / max(counts.sum(), 1)
        matched[known] = ordered[(ranks * len(ordered)).astype(np.intp)][place]
    return matched


def _by_column(before: list[Floats], after: list[Floats], real: list[bool]) -> list[Floats]:
    columns = zip(before, after, real, strict=True)
    return [y if as_it_is else _rescaled(x, y) for x, y, as_it_is in columns]


def _already_real(before: list[Floats], after: list[Floats]) -> list[bool]:
    real = [_looks_real(x, y) for x, y in zip(before, after, strict=True)]
    # A disguise covers the whole table, though heavy noise can hide it in a column or two.
    if 2 * sum(real) < len(real) or (
        _has_printed_disguise(after) and not _has_printed_disguise(before)
    ):
        return [False] * len(real)
    return real


def _both_known(x: Floats, y: Floats) -> tuple[Floats, Floats]:
    known = ~(np.isnan(x) | np.isnan(y))
    return x[known], y[known]


def _correlation(x: Floats, y: Floats, of_x: Summary, of_y: Summary) -> float:
    covariance = (x - of_x.mean) @ (y - of_y.mean) / len(x)
    return float(covariance / np.sqrt(of_x.variance) / np.sqrt(of_y.variance))


def _looks_real(x: Floats, y: Floats) -> bool:
    """Whether a change of units explains little of the difference between the two."""
    x, y = _both_known(x, y)
    if not len(x):
        return True
    error, before, after = summarise(y - x), summarise(x), summarise(y)
    if not before.variance or not after.variance:
        return before.lowest <= after.mean <= before.highest
    left = 1 - _correlation(x, y, before, after) ** 2
    centred = error.mean**2 <= error.variance * (0.5 + 4 / len(x))
    return bool(centred and error.variance <= 3 * left * max(before.variance, after.variance))


def _has_printed_disguise(columns: list[Floats]) -> bool:
    """Whether every column that varies runs from 0 to one and the same ξ."""
    ranges = {(s.lowest, s.highest) for s in map(summarise, columns) if s.variance}
    return len(ranges) == 1 and ranges.pop()[0] == 0


def _rescaled(original: Floats, released: Floats) -> Floats:
    x, y = _both_known(original, released)
    before, after = summarise(x), summarise(y)
    if not before.variance or not after.variance:
        return released - after.mean + before.mean
    correlation = _correlation(x, y, before, after)
    # A slope that cannot be told from 0 is not inverted in full: that would blow the noise up.
    least = min(2 / np.sqrt(len(x)), 0.5)
    slope = np.copysign(max(abs(correlation), least), correlation)
    scale = np.sqrt(before.variance / after.variance) / slope
    return np.asarray((released - after.mean) * scale + before.mean)


def _unmixed(before: list[Floats], after: list[Floats]) -> list[Floats] | None:
    """The columns with a rotation undone, or None where there is none."""
    complete: Flags = np.ones(len(before[0]), bool)
    for values in (*before, *after):
        complete &= ~np.isnan(values)
    rows = np.flatnonzero(complete)[:_FITTED_ROWS]
    if not len(rows):
        return None
    original, released = (Standardised(list(map(Numbers, side)), rows) for side in (before, after))
    fit = Regression(original, released)
    if fit.mixing is None or fit.unexplained(fit.mixing) > fit.unexplained(fit.correlations) / 4:
        return None
    standard = fit.released.at(slice(None)) @ np.linalg.pinv(fit.mixing, rtol=1e-7)
    deviations = fit.original.deviations * fit.original.sample.any(axis=0)
    real = (standard * deviations + fit.original.means).T
    return [np.where(np.isnan(y), np.nan, values) for y, values in zip(after, real, strict=True)]
