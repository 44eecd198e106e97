"""How near ratios and curves come to statsmodels, and how often their intervals cover the truth.

python -m benchmarks.coverage DATA exact
python -m benchmarks.coverage DATA coverage [DRAWS] [COHORT ...]
"""

import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd

from tests.support import cohorts
from tests.support.cohorts import EXACT, counted, kaplan_meier, logs_of, pooled_fit

# The label, the time, the covariates, those that are also tried as linear, and the curves' column.
PUBLIC = {
    "rotterdam.csv.gz": (
        "death",
        "dtime",
        "age size grade nodes hormon chemo",
        "age nodes",
        "size",
    ),
    "gbsg.csv.gz": (
        "status",
        "rfstime",
        "age meno size grade nodes pgr hormon",
        "age pgr",
        "grade",
    ),
    "nwtco.csv.gz": ("rel", "edrel", "histol stage age study", "age", "stage"),
    "heart-failure.csv": ("DEATH_EVENT", "time", "age ejection_fraction anaemia", "age", "anaemia"),
    "diabetes.csv": ("class", None, "preg plas pres skin insu mass pedi age", "plas", None),
    "credit.csv": ("class", None, "A1 A3 A8 A9 A10 A12 A15", "A3", None),
    "adult.csv.gz": (
        *("income", None, "age education-num marital-status race sex hours-per-week"),
        *("age", None),
    ),
}
SIZES, EPSILONS = (700, 5_000, 50_000), (1, 4)


def exact(data: Path) -> None:
    print("| Cohort | Linear | Odds, SE | Their SEs | Hazards, SE | Curves | CPU s |")
    for file, (label, days, columns, linear, by) in PUBLIC.items():
        frame = pd.read_csv(data / file)
        names = {c: f"{'ab'[place % 2]}.{c}" for place, c in enumerate(columns.split())}
        for straight in ([], linear.split()):
            keys = {"odds_ratios": [*names.values()], "linear": [names[c] for c in straight]}
            if days:
                keys |= {"time": days, "hazard_ratios": keys["odds_ratios"]}
                keys["survival_curves"] = [names[by]]
            started = time.process_time()
            result = counted(frame, label, epsilon=EXACT, **keys).result
            seconds, row = time.process_time() - started, []
            for kind in ("odds", "hazard")[: 1 + bool(days)]:
                found, (expected, errors) = (
                    logs_of(result, kind),
                    pooled_fit(frame, result, kind, label, days),
                )
                row.append(f"{np.nanmax(np.abs(found[:, 0] - expected) / errors):.2f}")
                widths = (found[:, 2] - found[:, 1]) / 3.92 / errors
                row += [f"{np.nanmax(np.abs(widths - 1)):.1%}"] * (kind == "odds")
            if days:
                gaps = [np.abs(c.survival - own) for c, own in _truths(frame, result, label, days)]
                row.append(f"{np.concatenate(gaps).max():.3f}")
            row += [""] * (4 - len(row))
            print(f"| {file} | {' '.join(straight)} | {' | '.join(row)} | {seconds:.1f} |")


def coverage(data: Path, draws: int, chosen: list[str]) -> None:
    """Each study samples a population, whose own fit is the truth."""
    print("| Population | Asked | People | Epsilon | Covered | Least for a ratio | Widening |")
    for name, (population, label, days, keys) in _populations(data).items():
        if chosen and name not in chosen:
            continue
        covariates, by = keys.pop("covariates"), keys.pop("by", None)
        asked = {"odds": {"odds_ratios": covariates}}
        if days:
            asked["hazard"] = {"hazard_ratios": covariates, "time": days}
            asked["curves"] = {"survival_curves": [by], "time": days}
        for kind, own in asked.items():
            own = own | ({"bands": keys["bands"]} if kind == "curves" else keys)
            truth = {}
            if kind != "curves":
                result = counted(population, label, epsilon=100, **own).result
                fit = pooled_fit(population, result, kind, label, days)[0]
                truth = dict(zip(map(_level, result[f"{kind}_ratios"]), fit, strict=True))
            for people, epsilon in ((n, e) for n in SIZES for e in EPSILONS):
                hits, widenings = [], []
                for seed in range(draws if people < SIZES[-1] else draws // 2):
                    sample = population.sample(people, replace=True, random_state=seed)
                    result = counted(sample, label, seed, epsilon=epsilon, **own).result
                    if kind == "curves":
                        for curve, true in _truths(population, result, label, days):
                            low, high = np.transpose(curve.survival_ci)
                            hits += [(curve.level, hit) for hit in (low <= true) & (true <= high)]
                            widenings.append(curve.widening)
                        continue
                    for ratio, (_, low, high) in zip(
                        result[f"{kind}_ratios"], logs_of(result, kind), strict=True
                    ):
                        if _level(ratio) in truth:  # A ratio that is not given counts as a miss.
                            hits.append((str(_level(ratio)), low <= truth[_level(ratio)] <= high))
                    widenings.append(result[f"{kind}_model"].widening or np.nan)
                hit = pd.DataFrame(hits, columns=["level", "hit"])
                least = hit.groupby("level")["hit"].mean().min()
                print(
                    f"| {name} | {kind} | {people:,} | {epsilon} | {hit['hit'].mean():.1%} | "
                    f"{least:.0%} | {np.nanmedian(widenings):.2f} |",
                    flush=True,
                )


def _populations(data: Path) -> dict:
    simulated = {"covariates": cohorts.COVARIATES, "bands": cohorts.BANDS, "by": "b.plan"}
    simulated["reference"] = {"b.plan": "basic", "a.smoker": "no"}
    rotterdam = {
        "covariates": ["a.age", "b.size", "a.nodes", "b.grade", "a.chemo"],
        "bands": {"a.nodes": [1, 4], "b.size": ["<=20", "20-50", ">50"], "b.grade": [3]},
        "reference": {"b.size": "<=20", "b.grade": 2, "a.nodes": 0, "a.chemo": 0},
        "linear": ["a.age"],
        "by": "b.size",
    }
    rotterdam["bands"]["a.chemo"] = [1]
    adult = {
        "covariates": ["a.age", "b.education-num", "a.sex", "b.hours-per-week"],
        "bands": {"a.age": [30, 40, 50], "b.education-num": [10, 13], "b.hours-per-week": [40, 41]},
        "reference": {"a.sex": "Male", "a.age": 35, "b.hours-per-week": 40},
    }
    adult["bands"]["a.sex"] = ["Female", "Male"]
    gbsg = {
        "covariates": ["a.age", "b.meno", "a.size", "b.grade", "a.nodes", "b.pgr", "a.hormon"],
        "bands": {"a.age": [45, 60], "b.meno": [1], "a.size": [21], "b.grade": [2, 3]},
        "reference": {"a.age": 50, "b.grade": 2},
        "by": "a.hormon",
    }
    gbsg["bands"] |= {"a.nodes": [4, 10], "b.pgr": [20], "a.hormon": ["0", "1"]}
    return {
        "gbsg": (pd.read_csv(data / "gbsg.csv.gz"), "status", "rfstime", gbsg),
        "simulated": (cohorts.simulated(30_000), "dead", "days", simulated),
        "rotterdam": (pd.read_csv(data / "rotterdam.csv.gz"), "death", "dtime", rotterdam),
        "adult": (
            pd.read_csv(data / "adult.csv.gz")[["income", *(n[2:] for n in adult["covariates"])]],
            *("income", None, adult),
        ),
    }


def _level(ratio) -> tuple:
    return ratio.column, ratio.level, ratio.reference


def _truths(frame, result, label, days):
    """Each curve, with Kaplan and Meier's at its times."""
    for curve in result.get("survival_curves", ()):
        own = frame[frame[curve.column].astype(str) == curve.level]
        yield curve, kaplan_meier(own[days], own[label], curve.times)


if __name__ == "__main__":
    folder, part, *rest = sys.argv[1:]
    if part == "exact":
        exact(Path(folder))
    else:
        coverage(Path(folder), int(rest[0]) if rest else 200, rest[1:])
