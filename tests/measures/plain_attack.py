"""The attack of docs/measures.md in its plainest form. It must import nothing from ppdm."""

import numpy as np
import pandas as pd


def attack(original, released, label=None, targets=1000):
    """(linkage, interval) of a release whose rows are in the original's order."""
    features = original.drop(columns=[label] if label else [])
    numeric = [name for name in features if features[name].dtype.kind in "if"]
    varying = [name for name in numeric if features[name].nunique() > 1]
    textual = [name for name in features if name not in numeric]
    truth = original[varying].to_numpy(float)
    estimates = least_squares(truth, released[varying].to_numpy(float))
    weights = whitening(np.nan_to_num(truth - estimates))
    people, rows = np.nan_to_num(truth) @ weights, np.nan_to_num(estimates) @ weights
    changes = [category_costs(original[name], released[name]) for name in textual]

    seen = features.isna().assign(**{"": original[label] if label else 0})
    crowds = seen.groupby(list(seen), dropna=False).ngroup().to_numpy()
    chosen = np.random.default_rng(99).permutation(len(original))[:targets]
    linked = 0.0
    for person in chosen:
        crowd = np.flatnonzero(crowds == crowds[person])
        cost = ((rows[crowd] - people[person]) ** 2).sum(axis=1) / 2
        for held, shown, costs in changes:
            cost += costs[held[person], shown[crowd]]
        best = crowd[cost <= cost.min() + 1e-6]
        linked += (person in best) / len(best)
    return linked / len(chosen), interval(truth, estimates)


def least_squares(truth, shown):
    shown = np.where(np.isnan(shown), np.nanmean(shown, axis=0), shown)
    shown = (shown - shown.mean(axis=0)) / np.maximum(shown.std(axis=0), 1e-300)
    estimates = np.full(truth.shape, np.nan)
    together = len(truth) >= 10 * truth.shape[1]
    for gaps in {tuple(np.flatnonzero(np.isnan(column))) for column in truth.T}:
        known = np.ones(len(truth), bool)
        known[list(gaps)] = False
        alike = np.flatnonzero((np.isnan(truth) != known[:, None]).all(axis=0))
        for fitted in [alike] if together else alike[:, None]:
            given = np.c_[
                np.ones(known.sum()), shown[known][:, slice(None) if together else fitted]
            ]
            fit = np.linalg.lstsq(given, truth[known][:, fitted])[0]
            estimates[np.ix_(known, fitted)] = given @ fit
    return estimates


def whitening(residuals):
    rows, width = residuals.shape
    scales = 1 / np.maximum(residuals.std(axis=0), 1e-9)
    if rows < 10 * width or not width:
        return np.diag(scales)
    covariance = (residuals * scales).T @ (residuals * scales) / rows
    variances, axes = np.linalg.eigh(covariance)
    return scales[:, None] * axes / np.sqrt(np.maximum(variances, 0) + 1e-9)


def category_costs(original, released):
    """Codes by frequency, and −log of how often a released code came from each original one."""
    held, shown = (
        pd.Index(column.value_counts().index).get_indexer(column) for column in (original, released)
    )
    size = max(held.max(), shown.max()) + 2
    if size**2 <= len(held):
        counts = np.full((size, size), 0.5)
        np.add.at(counts, (held, shown), 1)
        return held, shown, -np.log(counts / counts.sum(axis=0))
    changed = np.clip(np.mean(held != shown), 1e-9, 1 - 1e-9)
    shares = np.bincount(held % size, minlength=size)[:, None] / len(held) + 1e-12
    return held, shown, -np.log(changed * shares + (1 - changed) * np.eye(size))


def spread(values):
    """As docs/measures.md has it: the deviation of the values within 15 median deviations."""
    distances = (values - values.quantile(0.5, interpolation="lower")).abs()
    usual = distances[values.drop_duplicates().index].loc[lambda each: each > 0]
    return values[distances <= 15 * usual.quantile(0.5, interpolation="lower")].std(ddof=0)


def interval(truth, estimates):
    covered = [i for i, column in enumerate(truth.T) if pd.Series(column).nunique() > 10]
    truth, estimates = truth[:, covered], estimates[:, covered]
    spreads, shares = np.array([spread(pd.Series(column).dropna()) for column in truth.T]), []
    for percent in range(1, 11) if covered else ():
        width = spreads * percent / 100
        at_stake = np.abs(truth - np.nanmedian(truth, axis=0)) > width
        hits = (np.abs(truth - estimates) <= width)[at_stake].mean()
        # What other people's estimates would have hit.
        others = (np.roll(estimates, shift, axis=0) for shift in range(1, 20))
        luck = np.mean([(np.abs(truth - each) <= width)[at_stake].mean() for each in others])
        shares.append((hits - luck) / (1 - luck))
    return np.mean(shares) if shares else None
