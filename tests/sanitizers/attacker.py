"""An attacker who shares no code with the bound: it learns the noise from the two tables."""

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from scipy.stats import norm


def linked(original, released, label="y"):
    """Whose row is found, by Bayes' rule and by one-to-one matching. Row i is person i."""
    found = np.zeros((len(original), 2))
    columns = [name for name in released if name != label]
    scores = [_normal_scores(frame[columns]) for frame in (original, released)]
    for rows in original.groupby(label).indices.values():
        true, shown = (frame.iloc[rows] for frame in scores)
        costs = sum(_costs(true[name], shown[name]) for name in columns)
        costs = costs + 1e-6 * np.random.default_rng(0).random(costs.shape)
        found[rows, 0] = costs.argmin(axis=1) == np.arange(len(rows))
        found[rows, 1] = linear_sum_assignment(costs)[1] == np.arange(len(rows))
    return pd.DataFrame(found, original.index, ["bayes", "matched"])


def _normal_scores(frame):
    numbers = frame.select_dtypes("number")
    ranks = numbers.rank() / (numbers.count() + 1)
    return frame.assign(**{name: norm.ppf(ranks[name]) for name in numbers})


def _costs(true, shown):
    """−log P(released cell | person), by row and person."""
    if true.dtype.kind == "f":
        gaps = shown.isna().to_numpy()[:, None] != true.isna().to_numpy()
        slope = np.nan_to_num((true * shown).mean() / (true**2).mean())
        errors = shown.to_numpy()[:, None] - slope * true.to_numpy()
        distances = np.nan_to_num(errors**2 / (2 * np.nanmean(errors.diagonal() ** 2) + 1e-9))
        return distances - gaps * np.log(gaps.diagonal().mean() + 1e-9)
    # Categories may be renamed, so the attacker counts what each became.
    before, after = (pd.factorize(each, use_na_sentinel=False)[0] for each in (true, shown))
    moves = pd.crosstab(before, after).to_numpy() + np.bincount(after) / len(after)
    return -np.log(moves / moves.sum(axis=1, keepdims=True))[before][:, after].T
