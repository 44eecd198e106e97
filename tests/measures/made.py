"""Small tables for the tests of risk and loss."""

import numpy as np
import pandas as pd


def numbers(rows=400, columns=4, seed=0):
    """Correlated columns on very different scales, and a label."""
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(rows, columns)) + rng.normal(size=(rows, 1))
    frame = pd.DataFrame(values * 10.0 ** (np.arange(columns) % 4) + 50).add_prefix("x")
    return frame.assign(y=np.where(values[:, 0] + rng.normal(size=rows) > 0, "yes", "no"))


def mixed(rows=600, seed=0):
    """With categories, gaps and a constant column as well."""
    rng = np.random.default_rng(seed + 1)
    frame = numbers(rows, 3, seed)
    frame["colour"] = rng.choice(["red", "green", "blue", None], rows, p=[0.5, 0.3, 0.15, 0.05])
    frame["size"] = np.where(frame["x1"] > 50, "large", "small")
    frame.loc[rng.random(rows) < 0.1, "x2"] = np.nan
    return frame.assign(constant=0.1)


def shuffled(frame):
    return frame.sample(frac=1, random_state=0)
