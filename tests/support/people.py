"""Made-up tables for three parties, with partly overlapping IDs in different orders."""

import numpy as np
import pandas as pd

PARTIES = ("hospital", "insurer", "pharmacy")


def population(rows=400, seed=0):
    rng = np.random.default_rng(seed)
    frailty = rng.normal(size=rows)

    def related(weight):
        return weight * frailty + rng.normal(size=rows)

    frame = pd.DataFrame(
        {
            "id": [f"person-{seed}-{number:05}" for number in range(rows)],
            "age": (55 + 8 * related(1.5)).round(),
            "ward": np.array(["north", "south", "west"])[np.digitize(related(1), [-0.6, 0.6])],
            "claims": (900 + 150 * related(1.2)).round(2),
            "plan": np.where(related(0.8) > 0, "gold", "basic"),
            "doses": (20 + 3 * related(1)).round(1),
            "visits": rng.integers(0, 40, rows).astype(float),
            "outcome": np.where(related(3) > 0, "readmitted", "well"),
        }
    )
    frame.loc[rng.random(rows) < 0.05, "doses"] = np.nan
    frame.loc[rng.random(rows) < 0.05, "plan"] = None
    return frame


def split(frame, absent=10):
    """Each party lacks `absent` people of its own, and only the hospital holds the label."""
    columns = (["age", "ward", "outcome"], ["claims", "plan"], ["doses", "visits"])
    return {
        party: frame.drop(frame.index[i * absent : (i + 1) * absent])
        .filter(["id", *own])
        .sample(frac=1, random_state=i)
        for i, (party, own) in enumerate(zip(PARTIES, columns, strict=True))
    }
