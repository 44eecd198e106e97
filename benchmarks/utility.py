"""How much of the unsanitized baseline's accuracy a study keeps: three parties, default settings.

Each figure is a model's score on the test rows' true values, over the baseline model's.
"""

import argparse

import numpy as np
import pandas as pd

import ppdm
from benchmarks.harness import SHARED

BY_ACCURACY = (
    *("diabetes", "heart", "vehicle", "credit", "abalone", "dermatology", "retinopathy"),
    *("heart-failure", "wine-quality", "adult"),
)
BY_AUC = ("coil2000", "bankruptcy")
CEILINGS = (0.2, 0.1)
MODELS = ("cart", "c45")


def dealt(name: str) -> tuple[dict[str, pd.DataFrame], str]:
    """The file's columns in order among three parties, each with the label and a row number."""
    frame = ppdm.read_table(next((SHARED / "data").glob(f"{name}.csv*")))
    *columns, label = frame.columns
    cuts = [round(i * len(columns) / 3) for i in range(4)]
    parts = (frame[[*columns[cuts[i] : cuts[i + 1]], label]] for i in range(3))
    return {f"party{i}": part.assign(row=frame.index) for i, part in enumerate(parts, 1)}, label


def kept(name: str, seeds: int) -> pd.Series:
    """The mean share over the seeds, by ceiling, rows scored and model."""
    parties, label = dealt(name)
    score, weight = ("auc", "balanced") if name in BY_AUC else ("accuracy", "none")
    shares = {}
    for ceiling in CEILINGS:
        given = {"id": "row", "label": label, "max_risk": ceiling, "class_weight": weight}
        reports = [ppdm.simulate(parties, seed=seed, **given).to_dict() for seed in range(seeds)]
        for rows in ("on_original", "on_released"):
            for model in MODELS:
                ratios = [
                    r["models"][model][rows][score] / r["baseline"][model][score] for r in reports
                ]
                shares[rows, ceiling, model] = np.mean(ratios)
    return pd.Series(shares).sort_index()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    seeds = parser.parse_args().seeds
    if not (SHARED / "data").is_dir():
        print("utility: skipped, as the public datasets are not in ../shared or PPDM_SHARED")
        return
    for score, names in (("accuracy", BY_ACCURACY), ("AUC, with balanced classes", BY_AUC)):
        table = pd.DataFrame({name: kept(name, seeds) for name in names}).T
        table.loc["mean"] = table.mean()
        print(
            f"Share of the baseline's {score}, by ceiling\n{table.round(3).to_string()}", flush=True
        )


if __name__ == "__main__":
    main()
