"""Reported linkage beside attacks that are written apart, for every tunable method.

Each dataset is cut to a sample of rows and one party's third of the columns. "Blind" is
`ppdm.assess`, which is not told the method.
"""

import argparse
import math

import numpy as np
import pandas as pd

import ppdm
from benchmarks.harness import SHARED
from benchmarks.utility import dealt
from ppdm.measures.linkage.attack import with_matching_gain
from tests.support.attacks import bayes, log_likelihoods, sinkhorn

DATASETS = ("diabetes", "heart", "credit", "dermatology", "adult")
METHODS = (
    *("controlled-noise", "additive-noise", "correlated-noise", "multiplicative-noise"),
    *("rank-swap", "microaggregation", "mondrian", "slicing", "overlapped-slicing"),
)
CEILINGS = (0.2, 0.09)


def attacked(frame: pd.DataFrame, label: str, method: str, ceiling: float) -> dict[str, float]:
    try:
        release = ppdm.sanitize(frame, method, label=label, max_risk=ceiling, seed=0)
    except ppdm.PrivacyRefusal:
        return {"refused": 1}
    scores = log_likelihoods(frame, release.table, method, release.settings, label)
    alone, matched = bayes(scores).mean(), sinkhorn(scores).mean()
    assert release.linkage is not None
    error = math.sqrt(ceiling * (1 - ceiling) / len(frame))
    return {
        "refused": 0,
        "reported": release.linkage,
        "Bayes": alone,
        "Sinkhorn": matched,
        "blind": ppdm.assess(frame, release.table, label=label).linkage or 0.0,
        "Bayes + gain": with_matching_gain(alone),
        "worst excess": (max(alone, matched) - release.linkage) / error,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1000)
    parser.add_argument("--datasets", nargs="+", default=DATASETS)
    parser.add_argument("--methods", nargs="+", default=METHODS)
    given = parser.parse_args()
    if not (SHARED / "data").is_dir():
        print("attacks: skipped, as the public datasets are not in ../shared or PPDM_SHARED")
        return
    results = []
    for name in given.datasets:
        parties, label = dealt(name)
        frame = parties["party1"].drop(columns="row")
        frame = frame.iloc[np.random.default_rng(0).permutation(len(frame))[: given.rows]]
        results += [
            {"ceiling": ceiling, "method": method, **attacked(frame, label, method, ceiling)}
            for ceiling in CEILINGS
            for method in given.methods
        ]
    table = pd.DataFrame(results).set_index(["ceiling", "method"])
    how = dict.fromkeys(table, "mean") | {"refused": "sum", "worst excess": "max"}
    print("Means over the datasets. An attack's excess over the report is in standard errors.")
    print(table.groupby(["ceiling", "method"], sort=False).agg(how).round(3).to_string())


if __name__ == "__main__":
    main()
