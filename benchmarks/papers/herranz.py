"""Herranz, Matwin, Nin and Torra, "Classifying Data from Protected Statistical Datasets"."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from benchmarks.papers.beside import beside, mean_of, table
from ppdm.compare.comparison import Comparison
from ppdm.measures.linkage.herranz import disclosure_risk
from ppdm.measures.utility.loss import information_loss
from ppdm.sanitizers.protection import sanitize_once
from ppdm.sanitizers.registry import sanitizer_for

CLASSIFIERS = ("c45", "naive-bayes", "knn", "svm")
_CBFS = "microaggregation algorithm=cbfs"
VARIANTS = {
    "original": "none",
    "noise, α 3": "additive-noise strength=0.173",
    "noise, α 10": "additive-noise strength=0.316",
    "noise, α 100": "additive-noise strength=1",
    "noise, α 3 as s 0.03": "additive-noise strength=0.03",
    "noise, α 10 as s 0.1": "additive-noise strength=0.1",
    "multiplicative, α 5": "multiplicative-noise strength=0.224",
    "multiplicative, α 10": "multiplicative-noise strength=0.316",
    "multiplicative, α 100": "multiplicative-noise strength=1",
    **{
        f"rank swap, p {p}": f"rank-swap variant=p-distribution window_percent={p}"
        for p in (2, 10, 50)
    },
    **{f"CBFS, k {k}": f"{_CBFS} k={k}" for k in (5, 25, 100)},
    **{f"CBFS, {p}-sensitive": f"{_CBFS} k=25 p={p}" for p in (2, 3)},
    **{f"CBFS, {n}-diverse": f"{_CBFS} k=25 l={n}" for n in (2, 3)},
    **{f"IPSO, g {g}": f"ipso g={g}" for g in (2, 3, 4, 9)},
    **{f"rotation, p {p}": f"rotation p={p}" for p in (0.05, 0.1, 0.15, 0.2)},
}

# PIL, DR, then accuracy and AUC for each classifier. Table 5's rows for p = 0.15 are illegible.
ABALONE = {
    "original": (0, 100, 54.22, 54.78, 53.93, 54.56, 71.6, 73.3, 71.6, 70.3),
    "noise, α 3": (7.9, 74.56, 54.39, 51.81, 53.36, 54.49, 73.09, 73.41, 71.48, 70.5),
    "noise, α 10": (24.65, 38.95, 53.67, 51.88, 51.62, 54.37, 73.24, 73.42, 70.55, 70.49),
    "noise, α 100": (73.94, 4.1, 51.04, 52.21, 48.17, 53.2, 72.06, 73.98, 66.47, 69.5),
    "multiplicative, α 5": (13.5, 50.81, 54.44, 51.9, 52.36, 54.39, 73.51, 73.42, 71.22, 70.5),
    "multiplicative, α 10": (24.81, 24.75, 54.2, 51.76, 54.2, 54.32, 73.15, 73.42, 72.67, 70.41),
    "multiplicative, α 100": (74.29, 0, 50.73, 52.12, 50.9, 53.27, 71, 73.9, 68.1, 69.52),
    "rank swap, p 2": (22.12, 51.12, 53.19, 51.23, 53.99, 54.37, 70.95, 73.24, 74.15, 70.57),
    "rank swap, p 10": (29, 23.49, 53.55, 51.85, 54.35, 54.18, 71.84, 73.52, 73.17, 70.4),
    "rank swap, p 50": (39.96, 7.8, 40.63, 50.56, 37.32, 53.2, 59.24, 73.17, 57.75, 69.5),
    "CBFS, k 5": (39.05, 13.73, 54.56, 51.64, 54.01, 54.54, 74.1, 73.29, 73.26, 70.62),
    "CBFS, k 25": (58.08, 6.65, 53.31, 51.95, 53.05, 54.01, 73.48, 73.1, 74.22, 70.23),
    "CBFS, k 100": (63.55, 4.32, 51.3, 51.59, 53.53, 54.1, 71.16, 73.24, 74.56, 70.31),
    "CBFS, 2-sensitive": (58.08, 0.55, 53.31, 52, 53.05, 54.13, 73.44, 73.1, 74.22, 70.3),
    "CBFS, 3-sensitive": (73, 0, 45, 42, 43, 41, 62, 61, 63, 60),
    "CBFS, 2-diverse": (61.55, 0.4, 52.72, 51.57, 52.84, 54.37, 72.13, 73.24, 73.09, 70.36),
    "CBFS, 3-diverse": (86, 0, 38, 39, 38, 40, 60, 61, 62, 63),
    "IPSO, g 2": (65.09, 1.66, 52.81, 51.52, 50.11, 53.39, 72.36, 73.61, 68.06, 69.66),
    "IPSO, g 3": (58.93, 4.93, 51.45, 51.09, 49.87, 52.41, 69.58, 73.22, 68.24, 68.81),
    "IPSO, g 4": (58.56, 1.81, 52.05, 51.23, 50.68, 52.52, 70.41, 73.22, 68.52, 69),
    "rotation, p 0.05": (86.12, 9.15, 54.95, 52.94, 52.94, 54.05, 63.56, 64.47, 63.18, 63.05),
    "rotation, p 0.1": (87.46, 8.59, 54.7, 52.17, 52.1, 54.06, 64.49, 64.08, 62.55, 62.77),
    "rotation, p 0.2": (89.43, 7.93, 52.77, 52.8, 52.02, 54.07, 63.21, 64.02, 62.16, 62.37),
}
VEHICLE = {
    "original": (0, 100, 71.98, 44.79, 71.93, 73.35, 87.5, 76.75, 89.75, 87.25),
    "noise, α 3": (21.16, 84.65, 68.67, 44.43, 70.57, 73.51, 86.53, 77.42, 89.76, 86.42),
    "noise, α 10": (30.82, 65.02, 68.67, 43.96, 70.34, 73.16, 86.57, 77.27, 90.15, 86.35),
    "noise, α 100": (80.15, 5.62, 45.28, 41.47, 50.24, 63.82, 72.15, 76.6, 76.95, 80.73),
    "multiplicative, α 5": (23.55, 89.41, 68.15, 44.95, 71.27, 73.74, 84.35, 76.12, 89.25, 86.48),
    "multiplicative, α 10": (30.62, 82.07, 67.73, 45.02, 70.63, 73.12, 83.71, 73.47, 89.08, 86.23),
    "multiplicative, α 100": (80.26, 2.24, 44.88, 39.68, 50.36, 62.47, 71.32, 73.85, 76.21, 86.12),
    "rank swap, p 2": (21.14, 69.03, 68.79, 45.25, 70.93, 73.29, 84.95, 75.99, 89.74, 85.95),
    "rank swap, p 10": (34.44, 41.18, 66.77, 45.03, 62.89, 66.69, 85.74, 75.64, 85.53, 82.36),
    "rank swap, p 50": (47.49, 6.69, 42.42, 41.59, 36.54, 47.52, 65.53, 72.97, 65.04, 72.63),
    "CBFS, k 5": (53.25, 14.56, 62.76, 44.43, 65.94, 71.75, 83.07, 75.8, 87.3, 85.77),
    "CBFS, k 25": (69.82, 5.63, 49.64, 42.3, 54.13, 64.43, 73.02, 72.02, 82, 81.36),
    "CBFS, k 100": (76.39, 2.75, 28.6, 32.72, 42.44, 29.66, 55.08, 58.58, 70.48, 59.48),
    "CBFS, 2-sensitive": (70.02, 1.14, 51.05, 42.06, 54.24, 65.26, 72.6, 71.92, 82.04, 81.63),
    "CBFS, 3-sensitive": (70.48, 1.13, 51.18, 42.89, 53.42, 64.43, 74.13, 71.77, 81.7, 81.43),
    "CBFS, 2-diverse": (70.83, 1.08, 48.11, 40.65, 55.07, 63.48, 69.33, 70.22, 81.25, 80.82),
    "CBFS, 3-diverse": (74.14, 1.01, 42.79, 38.76, 54.74, 58.53, 69.88, 69.9, 79.21, 79.81),
    "IPSO, g 2": (62.49, 4.28, 46.34, 36.64, 37.23, 41.72, 66.21, 59.21, 64.63, 65.27),
    "IPSO, g 3": (57.69, 4.19, 53.43, 37.93, 44.21, 54.25, 71.3, 64.06, 69.34, 70.7),
    "IPSO, g 9": (37.35, 9.77, 58.05, 38.99, 60.65, 64.31, 80.13, 71.03, 84.3, 81.16),
    "rotation, p 0.05": (91.88, 5.67, 62.67, 42.94, 72.02, 73.75, 72.14, 71.98, 83.09, 78.24),
    "rotation, p 0.1": (91.63, 5.9, 63.33, 42.39, 70.04, 73.23, 72.28, 71.36, 82.01, 77.66),
    "rotation, p 0.2": (92.37, 6.55, 62.86, 41.37, 70.12, 72.39, 69.01, 71.31, 80.42, 76.31),
}


def tables(comparison: Comparison) -> Iterator[str]:
    yield _table(comparison, "Tables 2 and 5: abalone, %", "abalone", ABALONE)
    yield _table(comparison, "Tables 4 and 5: vehicle, %", "vehicle", VEHICLE)
    yield _still_rotated(comparison)


def _still_rotated(comparison: Comparison) -> str:
    """A comparison undoes a rotation before it measures. The paper does not."""
    rows = []
    for results, printed in zip(comparison.by_dataset, (ABALONE, VEHICLE), strict=True):
        data, rng = results.dataset.sample.data, np.random.default_rng(0)
        perturbed, disguise = sanitize_once(data, sanitizer_for("rotation", {"p": 0.05}), rng)
        tables = (
            disguise.replace(rotation=None).apply(data.features),
            disguise.apply(perturbed.table),
        )
        ours = information_loss(*tables), disclosure_risk(*tables)
        pairs = zip(ours, printed["rotation, p 0.05"][:2], strict=True)
        rows.append([results.dataset.name, *(beside(*pair, places=0) for pair in pairs)])
    return table("Table 5, measured without undoing the rotation, %", ["", "PIL", "DR"], rows)


def _table(comparison: Comparison, title: str, dataset: str, printed: dict) -> str:
    summary, rows = comparison.summary, []
    for label, variant in VARIANTS.items():
        if not ((summary["dataset"] == dataset) & (summary["variant"] == variant)).any():
            continue
        ours = partial(mean_of, comparison, dataset=dataset, variant=variant)
        metrics = [ours("information_loss"), ours("disclosure_risk")]
        metrics += [*(ours("accuracy", classifier=name) for name in CLASSIFIERS), ours("auc")]
        theirs = printed.get(label.partition(" as ")[0])
        theirs = [*theirs[:6], sum(theirs[6:]) / 4] if theirs else [None] * len(metrics)
        cells = [beside(*pair, places=0) for pair in zip(metrics, theirs, strict=True)]
        rows.append([label, *cells, beside(ours("risk"), places=0)])
    return table(title, ["", "PIL", "DR", *CLASSIFIERS, "mean AUC", "our risk"], rows)


GRIDS = {"herranz-tables-2-4-5": tables}
