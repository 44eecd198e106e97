import numpy as np
import pytest

from ppdm.common.data.table import Categories, Numbers, Table


@pytest.fixture
def random_table():
    """Features and a label that depends on them, with ties, missing values and rare categories."""

    def make(seed, rows=150, classes=2, categories=6, missing=0.15):
        rng = np.random.default_rng(seed)
        smooth, whole = rng.normal(size=rows), rng.integers(0, 9, rows).astype(float)
        odds = 1 / np.arange(1, categories + 1)
        colour = rng.choice(categories, rows, p=odds / odds.sum()).astype(np.int32)
        side = rng.integers(0, 3, rows).astype(np.int32)
        score = smooth + np.sin(whole) + rng.normal(size=categories)[colour] + (side == 1)
        score += rng.normal(size=rows) / 2
        label = np.searchsorted(np.quantile(score, np.arange(1, classes) / classes), score)
        smooth[rng.random(rows) < missing] = np.nan
        colour[rng.random(rows) < missing] = -1
        features = {
            "smooth": Numbers(smooth),
            "whole": Numbers(whole),
            "colour": Categories(colour, tuple(f"c{code:05}" for code in range(categories))),
            "side": Categories(side, ("left", "middle", "right")),
        }
        names = tuple(f"class {code}" for code in range(classes))
        return Table(features), Categories(label.astype(np.int32), names)

    return make
