"""Linkage attacks that share no code with ppdm's measures.

The attacker holds the original, and knows the method and its settings but not its random draws. So
it may run the method itself, the only use of ppdm here. Row i of every frame is one person.

Each party's release gives a matrix of log P(released row | person). Parties draw their noise
independently, so the matrices of releases that are pooled side by side add up:

    pooled = sum(log_likelihoods(own[p], released[p], method, settings[p], "y") for p in parties)
    linkage = bayes(pooled).mean(), sinkhorn(pooled).mean()
"""

from itertools import product

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from scipy.stats import multivariate_normal, norm

from ppdm.api.pairing import dataset_of
from ppdm.common.model.options import ColumnRoles
from ppdm.sanitizers.registry import sanitizer_for
from ppdm.sanitizers.tuning.candidates import sanitize_once

IMPOSSIBLE = -1e4


def log_likelihoods(original, released, method, settings, label=None, sensitive=()):
    """By released row and person. Columns that `released` lacks are left out; drop the ID first."""
    if by_class := settings.get("class_strengths"):
        least = (
            original[label].astype(str).str.lower().map({c.lower(): s for c, s in by_class.items()})
        )
        least = least.fillna(0).clip(lower=settings["strength"]).to_numpy()
        scores = np.empty((len(original),) * 2)
        for strength in set(least):
            own = {**settings, "strength": strength, "class_strengths": None}
            found = log_likelihoods(original, released, method, own, label, sensitive)
            scores[least == strength] = found[least == strength]
        return scores
    names = [name for name in original if name in released and name != label]
    original = original[[*names, label] if label in original else names].reset_index(drop=True)
    released = released[names].reset_index(drop=True)
    label = label if label in original else None
    total = _same(original[label]) if label else np.zeros((len(original),) * 2)
    if not names:
        return total

    dataset = dataset_of(original, ColumnRoles(label=label, sensitive=tuple(sensitive)))

    def replay(seed=0, **changes):
        sanitizer = sanitizer_for(method, {**settings, **changes})
        return sanitize_once(dataset, sanitizer, np.random.default_rng(seed))[0]

    if method in ("mondrian", "microaggregation"):
        return total + _same_centre(replay().table, released)
    if method in ("slicing", "overlapped-slicing"):  # A row's values show which bucket it is from.
        return total + _same(replay().groups)

    numbers = [name for name in names if original[name].dtype.kind in "iufM"]
    if method == "rank-swap":
        share = min(settings["window_percent"] / 100, 0.99)
        strengths = dict.fromkeys(names, share / (1 - share))
    else:
        strengths = {name: _strength(settings, name, sensitive) for name in names}
    redrawn = settings.get("redraw_missing") or ()
    for name in names:
        if name not in redrawn:
            total += _same(original[name].isna())
        if name not in numbers:
            total += _category(original[name], released[name], strengths[name], name in redrawn)
    x, y = ({name: _floats(each[name]) for name in numbers} for each in (original, released))
    if method == "rank-swap":
        replays = [replay(1000 + seed).table for seed in range(400)]
        return total + sum(_simulated(x[n], y[n], [t[n].values for t in replays]) for n in numbers)
    if method == "controlled-noise" and settings.get("scale") != "raw":
        exact = {"column_strengths": None, "sensitive_strength": None, "redraw_missing": None}
        levels = replay(strength=1e-9, **exact).table
        return total + sum(
            _on_levels(levels[n].values, y[n], strengths[n], n in redrawn) for n in numbers
        )
    if method == "correlated-noise":
        return total + _correlated(pd.DataFrame(x), pd.DataFrame(y), strengths)
    noise = {"additive-noise": _additive, "multiplicative-noise": _multiplicative}[method]
    return total + sum(np.nan_to_num(noise(x[n], y[n], strengths[n])) for n in numbers)


def bayes(scores):
    """Each row names its likeliest person. Gives each row's share of a right link."""
    best = scores >= scores.max(axis=1, keepdims=True) - 1e-9
    return best.diagonal() / best.sum(axis=1)


def sinkhorn(scores, rounds=60):
    """The same, once the chances are scaled so that every person has exactly one row."""
    scores = scores - scores.max(axis=1, keepdims=True)
    scores = np.maximum(scores - scores.max(axis=0), -200)
    chances, weights = np.exp(scores), np.ones(len(scores))
    for _ in range(rounds):
        weights = 1 / (chances.T @ (1 / (chances @ weights)))
    return bayes(scores + np.log(weights))


def level_transitions(shares, strength):
    """P(released level | true level), by summing over where in its level a person's rank falls."""
    edges = np.r_[0, np.cumsum(shares)].clip(0, 1)
    edges[-1] = 1
    ranks = edges[:-1, None] + np.outer(shares, (np.arange(100) + 0.5) / 100)
    # The noisy score (z + s·e) / √(1 + s²) is under an edge c where e < (c·√(1 + s²) − z) / s.
    reach = norm.ppf(edges) * np.hypot(1, strength) - norm.ppf(ranks)[..., None]
    return np.diff(norm.cdf(reach / strength).mean(axis=1), axis=1)


def _strength(settings, name, sensitive):
    raised = settings.get("sensitive_strength") if name in sensitive else None
    return max(
        settings["strength"], raised or 0, (settings.get("column_strengths") or {}).get(name, 0)
    )


def _floats(column):
    if column.dtype.kind == "M":
        column = (column - pd.Timestamp(0)) / pd.Timedelta(days=1)
    return column.to_numpy(float, na_value=np.nan)


def _log(chances):
    return np.log(chances, out=np.full(chances.shape, IMPOSSIBLE), where=chances > 0)


def _same(values):
    codes = pd.factorize(pd.Series(values))[0]
    return np.where(codes[:, None] == codes, 0, IMPOSSIBLE)


def _same_centre(replayed, released):
    total = np.zeros((len(released),) * 2)
    for name, column in replayed.items():
        if hasattr(column, "values"):
            same = np.isclose(_floats(released[name])[:, None], column.values, 1e-12, 0, True)
        else:
            same = pd.Index(column.names).get_indexer(released[name])[:, None] == column.codes
        total += np.where(same, 0, IMPOSSIBLE)
    return total


def _through(matrix, held, shown, strength, missing_is_redrawn):
    """Look up a transition matrix between known values. Code −1 is a missing one."""
    matrix = np.pad(matrix, (0, 1))
    matrix[-1, -1] = 1
    if missing_is_redrawn:
        shares = np.bincount(held % len(matrix), minlength=len(matrix)) / len(held)
        matrix = (matrix + strength * shares) / (1 + strength)
    return _log(matrix).T[shown][:, held]


def _on_levels(levels, released, strength, missing_is_redrawn):
    values, counts = np.unique(levels[~np.isnan(levels)], return_counts=True)
    if not len(values):
        return 0
    held = np.where(np.isnan(levels), -1, np.searchsorted(values, levels))
    matrix = level_transitions(counts / counts.sum(), strength)
    return _through(matrix, held, _level_of(released, values), strength, missing_is_redrawn)


def _level_of(released, values):
    """Undo the disguise, which is linear. The highest or lowest levels may not have been drawn."""
    low, high = np.nanmin(released), np.nanmax(released)
    unit = np.nan_to_num((released - low) / ((high - low) or 1))
    ends = (pair for pair in product(values[:3], values[::-1][:3]) if pair[0] < pair[1])
    errors = (np.abs((a + unit * (b - a))[:, None] - values) for a, b in ends)
    best = min(errors, key=lambda each: each.min(axis=1).sum(), default=np.zeros((len(unit), 1)))
    return np.where(np.isnan(released), -1, best.argmin(axis=1))


def _category(original, released, strength, missing_is_redrawn):
    original, released = (each.astype("string") for each in (original, released))
    rare = original.map(original.value_counts()).fillna(5) < 5
    held, names = pd.factorize(original.mask(rare, "(rare)"))
    shown, codes = pd.factorize(released)
    if not len(codes):
        return 0
    shares = np.bincount(held[held >= 0]) / (held >= 0).sum()
    matrix = (np.eye(len(names)) + strength * shares) / (1 + strength)
    meanings = names.get_indexer(codes)
    if (meanings < 0).any():  # Renamed, so take the likeliest renaming.
        counts = np.zeros((len(codes) + 1, len(names) + 1))
        np.add.at(counts, (shown, held), 1)
        meanings = linear_sum_assignment(counts[:-1, :-1] @ _log(matrix), maximize=True)[1]
    return _through(matrix, held, np.append(meanings, -1)[shown], strength, missing_is_redrawn)


def _additive(x, y, strength):
    return -(((y[:, None] - x) / (strength * np.nanstd(x) or 1)) ** 2) / 2


def _multiplicative(x, y, strength):
    """The factor's deviation moves the column by `strength` of its own. A zero stays a zero."""
    relative = strength * np.nanstd(x) / (np.sqrt(np.nanmean(x**2)) or 1) or 1
    scores = norm.logpdf(y[:, None], x, relative * np.abs(np.where(x == 0, 1, x)))
    return np.maximum(scores, IMPOSSIBLE) + _same(x == 0)


def _correlated(x, y, strengths):
    varying = x.columns[x.nunique() > 1]
    x, y = x[varying], y[varying]
    scales = x.std(ddof=0) * pd.Series(strengths)[varying]
    correlations = ((x - x.mean()).fillna(0)).corr().to_numpy()
    x, y = (x / scales).to_numpy(), (y / scales).to_numpy()
    scores = np.zeros((len(x), len(x)))
    for row, values in enumerate(y):
        if (known := ~np.isnan(values)).any():
            covariance = correlations[np.ix_(known, known)] + 1e-6 * np.eye(known.sum())
            errors = np.nan_to_num(x[:, known] - values[known])
            scores[row] = multivariate_normal(cov=covariance).logpdf(errors)
    return scores


def _simulated(x, y, replays):
    """The transitions between 60 quantile bins, counted over many other runs of the method."""
    known = ~np.isnan(x)
    if not known.any():
        return 0
    values = np.unique(np.quantile(x[known], np.linspace(0, 1, 61), method="lower"))

    def binned(cells):  # A value that is a quantile has a bin of its own, as many may share it.
        return np.searchsorted(values, cells) + np.searchsorted(values, cells, "right")

    counts = np.full((2 * len(values) + 1,) * 2, 0.02)
    for replayed in replays:
        np.add.at(counts, (binned(x), binned(replayed)), 1)
    return np.log(counts / counts.sum(axis=1, keepdims=True)).T[binned(y)][:, binned(x)]
