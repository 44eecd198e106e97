"""How much of the unsanitized baseline's accuracy a study keeps: three parties, default settings.

Each figure is a model's score on the test rows' true values, over that of the baseline model,
which has all the columns. The bound is that of the merged table's linkage.
"""

import argparse
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

import ppdm
from benchmarks.harness import SHARED
from tests.support.pooled import Pooled

BY_ACCURACY = (
    *("diabetes", "heart", "vehicle", "credit", "abalone", "dermatology", "retinopathy"),
    *("heart-failure", "wine-quality", "adult"),
)
BY_AUC = ("coil2000", "bankruptcy")
CEILINGS = (
    *(("max_risk", 0.2), ("max_risk", 0.1)),
    *(("max_joint_risk", 0.2), ("max_joint_risk", 0.09), ("max_joint_risk", 0.05)),
)
MODELS = ("cart", "c45")
MAX_ATTACKED = 5000
"""The attacks hold a number for each pair of people."""


def dealt(name: str) -> tuple[dict[str, pd.DataFrame], str]:
    """The file's columns in order among three parties, each with the label and a row number."""
    frame = ppdm.read_table(next((SHARED / "data").glob(f"{name}.csv*")))
    *columns, label = frame.columns
    cuts = [round(i * len(columns) / 3) for i in range(4)]
    parts = (frame[[*columns[cuts[i] : cuts[i + 1]], label]] for i in range(3))
    return {f"party{i}": part.assign(row=frame.index) for i, part in enumerate(parts, 1)}, label


def measured(
    name: str, seed: int, ceilings: Sequence[tuple[str, float]], out: Path | None
) -> pd.DataFrame:
    """A line for each ceiling. Where a study cannot meet it, the line is empty.

    With a folder to write to, the releases are also attacked by code that is written apart.
    """
    parties, label = dealt(name)
    score, weight = ("auc", "balanced") if name in BY_AUC else ("accuracy", "none")
    baseline, lines = None, []
    for key, ceiling in ceilings:
        line = {"ceiling": f"{key} = {ceiling}", "dataset": name}
        given = {"id": "row", "label": label, "class_weight": weight, "classifiers": MODELS}
        given |= {"max_joint_risk": 1, key: ceiling}
        try:
            # One seed gives one split, and so one baseline.
            report = ppdm.simulate(
                parties, seed=seed, baseline=not baseline, out=out, **given
            ).to_dict()
        except (ppdm.StudyFailed, ppdm.PrivacyRefusal) as error:
            print(f"{name}, {line['ceiling']}, seed {seed}: {error}", flush=True)
            lines.append(line)
            continue
        baseline = baseline or report["baseline"]
        shares = {
            f"{model}{suffix}": report["models"][model][rows][score] / baseline[model][score]
            for rows, suffix in (("on_original", ""), ("on_released", " on released"))
            for model in MODELS
        }
        columns = sum(party["released_columns"] for party in report["parties"].values())
        risk = report["joint_risk"]
        if out and report["rows"]["matched"] <= MAX_ATTACKED:
            folders = {party: out / "parties" / party for party in parties}
            line["Bayes"], line["Sinkhorn"] = Pooled(
                parties, folders, report, "row", label
            ).attacked()
            line["worst excess"] = max(line["Bayes"], line["Sinkhorn"]) - risk["bound"]
        lines.append(
            line | shares | {"columns": columns, "bound": risk["bound"], "attack": risk["linkage"]}
        )
    return pd.DataFrame(lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--datasets", nargs="+", choices=(*BY_ACCURACY, *BY_AUC))
    parser.add_argument("--only", nargs="+", metavar="KEY=VALUE", help="such as max_risk=0.2")
    parser.add_argument("--attack", action="store_true", help="attack the pooled releases too")
    given = parser.parse_args()
    ceilings = [c for c in CEILINGS if not given.only or f"{c[0]}={c[1]}" in given.only]
    if not ceilings:
        parser.error(f"--only takes {', '.join(f'{key}={value}' for key, value in CEILINGS)}")
    if not (SHARED / "data").is_dir():
        print("utility: skipped, as the public datasets are not in ../shared or PPDM_SHARED")
        return
    for score, names in (("accuracy", BY_ACCURACY), ("AUC, with balanced classes", BY_AUC)):
        chosen = [name for name in names if name in (given.datasets or names)]
        with TemporaryDirectory() as folder:
            out, seeds = Path(folder) if given.attack else None, range(given.seeds)
            runs = [measured(name, seed, ceilings, out) for name in chosen for seed in seeds]
        for ceiling, lines in pd.concat(runs).groupby("ceiling", sort=False) if runs else ():
            table = lines.groupby("dataset", sort=False).mean(numeric_only=True)
            table.loc["mean"] = table.mean()
            if "worst excess" in table:
                table["worst excess"] = lines.groupby("dataset")["worst excess"].max()
            print(f"\nShare of the baseline's {score}, at {ceiling}")
            print(table.round(3).to_string(), flush=True)


if __name__ == "__main__":
    main()
