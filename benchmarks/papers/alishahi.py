"""Alishahi and Zannone, "Not a Free Lunch, But a Cheap One: On Classifiers Performance on
Anonymized Datasets". Its recall equals its accuracy throughout, so its averages are weighted."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from benchmarks.papers.beside import beside, mean_of, table
from ppdm.compare.comparison import Comparison
from ppdm.compare.significance import Contest, contest
from ppdm.compare.verdict import p_value

CLASSIFIERS = {
    **{"cart": "DT", "naive-bayes": "NB", "knn": "kNN", "svm": "SVM"},
    **{"random-forest": "RF", "logistic": "LR", "adaboost": "AB", "bagging": "BG"},
}
VARIANTS = {
    "original": "none",
    "k 3": "mondrian k=3",
    "l 2": "mondrian k=2 l=2",
    "t 0.2": "mondrian k=2 t=0.2",
}
METRICS = {
    "accuracy": "accuracy",
    "precision": "weighted_precision",
    "recall": "accuracy",
    "F1": "weighted_f1",
}

TABLE_2 = {
    ("k 3", "accuracy"): (0.93, 0.90, 1.00, 1.03, 0.85, 0.91, 1.10, 0.84),
    ("k 3", "precision"): (0.88, 0.89, 1.04, 1.09, 0.90, 0.90, 1.20, 0.86),
    ("k 3", "F1"): (0.87, 0.81, 1.03, 1.11, 0.87, 0.90, 1.22, 0.85),
    ("l 2", "accuracy"): (0.83, 0.86, 0.93, 0.93, 0.75, 0.86, 1.05, 0.75),
    ("l 2", "precision"): (0.77, 0.86, 0.95, 0.96, 0.77, 0.85, 1.08, 0.75),
    ("l 2", "F1"): (0.77, 0.79, 0.95, 0.99, 0.76, 0.85, 1.15, 0.75),
    ("t 0.2", "accuracy"): (0.71, 0.61, 0.70, 0.71, 0.62, 0.68, 0.77, 0.62),
    ("t 0.2", "precision"): (0.55, 0.54, 0.66, 0.68, 0.54, 0.61, 0.71, 0.54),
    ("t 0.2", "F1"): (0.59, 0.57, 0.69, 0.72, 0.58, 0.63, 0.76, 0.58),
}
TABLE_3 = {
    ("original", "accuracy"): (82.61, 65.73, 72.06, 71.87, 85.73, 80.03, 65.40, 85.47),
    ("original", "precision"): (82.60, 81.45, 68.39, 71.72, 83.74, 77.25, 58.89, 84.14),
    ("original", "F1"): (82.95, 71.76, 68.38, 67.00, 84.25, 77.21, 59.67, 84.41),
    ("k 3", "accuracy"): (73.03, 59.23, 71.10, 73.30, 73.28, 72.10, 67.61, 72.04),
    ("k 3", "precision"): (71.48, 70.94, 68.03, 71.94, 72.65, 68.76, 64.08, 71.56),
    ("k 3", "F1"): (71.38, 58.80, 68.01, 71.79, 72.39, 68.77, 62.96, 71.27),
    ("l 2", "accuracy"): (64.27, 56.71, 65.28, 66.04, 64.75, 68.11, 64.36, 63.80),
    ("l 2", "precision"): (62.34, 68.63, 62.04, 64.34, 63.81, 65.15, 58.70, 62.76),
    ("l 2", "F1"): (62.47, 56.30, 62.18, 64.21, 63.82, 64.85, 60.12, 62.81),
    ("t 0.2", "accuracy"): (50.97, 37.99, 49.74, 51.44, 50.41, 52.93, 51.76, 50.41),
    ("t 0.2", "precision"): (41.96, 46.12, 43.94, 41.44, 41.95, 44.85, 42.97, 42.71),
    ("t 0.2", "F1"): (45.72, 36.20, 45.89, 45.60, 45.57, 46.14, 46.24, 45.74),
}
TABLE_4 = {
    "original": ("BG", "BG", "BG", "LR"),
    "k 3": ("LR", "RF", "LR", "LR"),
    "l 2": ("LR", "NB", "LR", "LR"),
    "t 0.2": ("LR", "NB", "LR", "LR"),
}
TABLES_5_TO_8 = {
    ("original", "accuracy"): (4.15, 2.83, 3.51, 2.92, 5.66, 4.02, 3.97, 5.80),
    ("k 3", "accuracy"): (4.06, 3.33, 3.79, 3.97, 4.34, 5.34, 4.47, 3.56),
    ("l 2", "accuracy"): (3.10, 4.70, 4.79, 4.15, 3.38, 5.20, 4.11, 3.42),
    ("t 0.2", "accuracy"): (3.61, 3.33, 3.79, 4.93, 3.38, 5.25, 4.93, 3.65),
    ("original", "precision"): (4.66, 3.93, 3.29, 2.15, 5.75, 3.74, 3.15, 6.21),
    ("k 3", "precision"): (3.83, 5.11, 2.88, 3.65, 5.16, 4.11, 3.65, 4.47),
    ("l 2", "precision"): (2.92, 5.66, 4.43, 3.61, 4.02, 4.75, 4.02, 3.47),
    ("t 0.2", "precision"): (3.79, 5.75, 3.97, 3.01, 3.01, 5.39, 3.93, 4.02),
    ("original", "recall"): (4.38, 3.63, 3.38, 3.29, 5.07, 3.70, 4.02, 5.39),
    ("k 3", "recall"): (4.52, 3.33, 3.79, 3.97, 4.34, 5.34, 4.47, 3.56),
    ("l 2", "recall"): (3.10, 4.70, 4.79, 4.15, 3.38, 5.20, 4.11, 3.42),
    ("t 0.2", "recall"): (3.61, 3.33, 3.79, 4.93, 3.38, 5.25, 4.93, 3.65),
    ("original", "F1"): (3.83, 4.38, 4.43, 3.38, 4.29, 5.11, 3.70, 3.74),
    ("k 3", "F1"): (4.02, 3.88, 3.97, 3.56, 4.70, 4.84, 4.02, 3.88),
    ("l 2", "F1"): (2.83, 4.47, 4.83, 3.65, 4.11, 4.84, 4.20, 3.93),
    ("t 0.2", "F1"): (4.02, 4.47, 4.56, 3.51, 3.83, 4.66, 4.52, 3.29),
}
SWEEPS = {
    **{f"k {k}": f"mondrian k={k}" for k in (3, 4, 5, 6)},
    **{f"l {n}": f"mondrian k=2 l={n}" for n in (2, 3, 4, 5)},
    **{f"t {t}": f"mondrian k=2 t={t}" for t in (0.2, 0.3, 0.4, 0.5)},
}


def tables(comparison: Comparison) -> Iterator[str]:
    scores = partial(_scores, comparison)

    def ratios(level: str, metric: str) -> pd.DataFrame:
        return scores(level, metric) / scores("original", metric)

    title = "Table 2: score over the original's, mean of the datasets"
    yield _table(title, TABLE_2, lambda *key: ratios(*key).mean(), places=2, scale=1)
    yield _table("Table 3: mean score, %", TABLE_3, lambda *key: scores(*key).mean(), places=0)
    title = "Tables 5 to 8: Holm scores"
    yield _table(title, TABLES_5_TO_8, lambda *key: _holm_scores(scores(*key)), scale=1)

    rows = []
    for level, printed in TABLE_4.items():
        contests = [_contest(scores(level, metric)) for metric in METRICS]
        pairs = zip(contests, printed, strict=True)
        cells = [f"{CLASSIFIERS[own.best_ranked]} ({best})" for own, best in pairs]
        rows.append([level, *cells, p_value(contests[0].friedman.f.p)])
    yield table("Table 4: the best ranked", ["", *METRICS, "Friedman's p, accuracy"], rows)

    pooled = _contest(pd.concat([ratios(level, "accuracy") for level in list(VARIANTS)[1:]]))
    others = [name for name in CLASSIFIERS if name != "adaboost"]
    cells = [p_value(pooled.between("adaboost", name).p) for name in others]
    title = "Figure 2: Wilcoxon's p for AdaBoost's accuracy ratio against each other's"
    yield table(title, [CLASSIFIERS[name] for name in others], [cells])
    yield _by_classes(comparison)


def sweeps(comparison: Comparison) -> Iterator[str]:
    rows = []
    for name in comparison.grid.datasets:
        accuracy = partial(mean_of, comparison, "accuracy", dataset=name)
        variants = ["none", *SWEEPS.values()]
        rows.append([name, *(beside(accuracy(variant=own), places=0) for own in variants)])
    title = "Figures 5 to 16: mean accuracy of the eight classifiers, %"
    yield table(title, ["", "original", *SWEEPS], rows)

    rows = []
    for name, own in comparison.summary.groupby("dataset", sort=False):
        scores, cells = own.pivot(index="classifier", columns="variant", values="accuracy"), []
        for setting in "klt":
            swept = [v for level, v in SWEEPS.items() if level[0] == setting and v in scores]
            pairs = scores[swept].corr("spearman").to_numpy()[np.triu_indices(len(swept), 1)]
            cells.append(beside(pd.Series(pairs, dtype=float).mean(), places=2, scale=1))
        rows.append([name, *cells])
    title = "Rank correlation of the classifiers' order between two values of a setting, mean"
    yield table(title, ["", *"klt"], rows)


def _scores(comparison: Comparison, level: str, metric: str) -> pd.DataFrame:
    """A row for each dataset and a column for each classifier."""
    rows = comparison.summary[comparison.summary["variant"] == VARIANTS[level]]
    scores = rows.pivot(index="dataset", columns="classifier", values=METRICS[metric])
    return scores[list(CLASSIFIERS)]


def _contest(scores: pd.DataFrame) -> Contest:
    return contest(scores.dropna(), "classifier", "", "")


def _holm_scores(scores: pd.DataFrame) -> np.ndarray:
    """The paper's "Holm score" is a mean rank, highest best, over its standard error."""
    friedman = _contest(scores).friedman
    return (len(CLASSIFIERS) + 1 - friedman.mean_ranks) / friedman.rank_error


def _table(title: str, printed: dict, ours, **units: int) -> str:
    rows = [
        [*key, *(beside(*pair, **units) for pair in zip(ours(*key), theirs, strict=True))]
        for key, theirs in printed.items()
    ]
    return table(title, ["", "", *CLASSIFIERS.values()], rows)


def _by_classes(comparison: Comparison) -> str:
    classes = {
        own.dataset.name: len(own.dataset.sample.label.names) for own in comparison.by_dataset
    }
    is_binary = pd.Series(classes) == 2
    rows = []
    for title, chosen in (("two classes", is_binary), ("more", ~is_binary)):
        means = (_scores(comparison, level, "accuracy").mean(axis=1) for level in VARIANTS)
        rows.append([f"{title} ({chosen.sum()})", *(beside(own[chosen].mean()) for own in means)])
    return table("Figure 4: mean accuracy by the number of classes, %", ["", *VARIANTS], rows)


GRIDS = {"alishahi-tables-2-8": tables, "alishahi-sweeps": sweeps}
