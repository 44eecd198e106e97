"""Rathi and Rajavat, "Investigations and Design of Privacy-Preserving Data Mining Technique for
Secure Data Publishing"."""

from collections.abc import Iterator
from functools import partial

from benchmarks.papers.beside import beside, mean_of, table
from ppdm.compare.comparison import Comparison

AS_PRINTED, TUNED = "controlled-noise strength=0", "controlled-noise (tuned)"
RANDOM = "additive-noise distribution=uniform (tuned)"
TREES = ("cart", "c45")

SELECTIONS = ("pca", "kpca", "correlation", "lda")
TABLE_2 = {
    "diabetes": (74.4, 88.34, 97.21, 89.28),
    "iris": (73.01, 86.39, 95.39, 87.69),
    "heart": (74.01, 87.85, 96.71, 88.81),
    "wine": (65.62, 71.5, 85.75, 78.75),
    "vehicle": (74.4, 82.57, 97.21, 89.27),
}

CLASSIFIERS = (*TREES, "svm", "naive-bayes")
# For each classifier: no noise, random noise, controlled noise.
TABLE_8 = {
    "diabetes": ((77.9, 77.1, 77.2), (76.5, 75.6, 64.1), (78.1, 78.0, 63.9), (74.2, 73.3, 56.2)),
    "heart": ((83.6, 76.9, 83.6), (85.2, 81.7, 53.8), (72.6, 72.4, 54.5), (84.3, 73.4, 67.9)),
    "iris": ((95.2, 95.2, 95.0), (95.7, 95.1, 34.8), (97.5, 95.7, 35.2), (95.4, 91.4, 85.4)),
    "vehicle": ((79.8, 80.5, 79.8), (81.0, 81.3, 53.2), (71.6, 71.1, 53.1), (49.8, 49.3, 39.1)),
    "forestfires": ((99.8, None, 99.8), (99.8, None, 99.8), (99.9, None, 99.7), (99.9, None, 75.9)),
}

# For CART and C4.5, each on the original and the modified data.
ACCURACY = {
    "vehicle": ((99.84, 99.78), (99.88, 99.78)),
    "diabetes": ((99.74, 99.75), (99.73, 99.75)),
    "kddcup": ((100, 100), (100, 100)),
    "student": ((99.54, 99.15), (99.82, 99.54)),
    "credit": ((99.92, 99.66), (99.94, 99.74)),
}
F1 = {
    "vehicle": ((82.6, 75.9), (88.4, 75.5)),
    "diabetes": ((69.3, 69.9), (73.5, 71.1)),
    "kddcup": ((33.3, 50), (33.3, 50)),
    "student": ((29.1, 2), (69.6, 35.8)),
    "credit": ((92.5, 66.4), (94.8, 74.2)),
}
MILLISECONDS = {
    "vehicle": ((4477, 159), (3838, 73)),
    "diabetes": ((2309, 156), (2122, 34)),
    "kddcup": ((5492, 2619), (2831, 401)),
    "student": ((7968, 2327), (4919, 374)),
    "credit": ((3025, 484), (2883, 117)),
}
ARTIFACTUAL = {
    "vehicle": ((0, 41.3), (0, 0)),
    "diabetes": ((0, 0), (0, 32)),
    "kddcup": ((0, 0), (0, 0)),
    "student": ((0, 38.7), (0, 0)),
    "credit": ((0, 76.9), (0, 0)),
}
HIDING_FAILURE = {
    "vehicle": (0.143, 0.143, 0.143),
    "diabetes": (0.25, 0.33, 0.25),
    "kddcup": (0.067, 0.071, 0.067),
    "student": (0.083, 0.091, 0.083),
    "credit": (0.167, 0.167, 0.167),
}


def table_2(comparison: Comparison) -> Iterator[str]:
    rows = []
    for name, printed in TABLE_2.items():
        accuracy = partial(mean_of, comparison, "accuracy", dataset=name)
        cells = [beside(accuracy(selection=s), p) for s, p in zip(SELECTIONS, printed, strict=True)]
        rows.append([name, *cells, beside(accuracy(selection="none"))])
    for title, figure, scale in (
        ("ms to select", "select_seconds", 1000),
        ("MB", "peak_memory_mb", 1),
    ):
        means = (mean_of(comparison, figure, selection=name) for name in (*SELECTIONS, "none"))
        rows.append([title, *(beside(mean, places=0, scale=scale) for mean in means)])
    yield table("Table 2: accuracy of kNN, %", ["", *SELECTIONS, "all columns"], rows)


def table_8(comparison: Comparison) -> Iterator[str]:
    rows = []
    for name, by_classifier in TABLE_8.items():
        for classifier, printed in zip(CLASSIFIERS, by_classifier, strict=True):
            ours = partial(mean_of, comparison, "accuracy", dataset=name, classifier=classifier)
            pairs = zip(("none", RANDOM, AS_PRINTED, TUNED), (*printed, None), strict=True)
            rows.append([name, classifier, *(beside(ours(variant=v), p) for v, p in pairs)])
    headings = ["", "", "no noise", "random, tuned", "controlled, as printed", "controlled, tuned"]
    yield table("Table 8: accuracy, %", headings, rows)
    risk = partial(mean_of, comparison, "risk", variant=AS_PRINTED)
    cells = [beside(risk(dataset=name)) for name in TABLE_8]
    yield table("Risk of the printed algorithm, %", list(TABLE_8), [cells])


def tables_9_and_10(comparison: Comparison) -> Iterator[str]:
    yield _by_tree(comparison, "Table 9: accuracy, %", "accuracy", ACCURACY)
    yield _by_tree(comparison, "Table 9: F1, %", "f1", F1, places=0)
    title = "First Table 10: ms to fit"
    yield _by_tree(comparison, title, "fit_seconds", MILLISECONDS, places=0, scale=1000)
    memory = partial(mean_of, comparison, "peak_memory_mb")
    cells = [
        beside(memory(variant=name), places=0, scale=1) for name in ("none", AS_PRINTED, TUNED)
    ]
    yield table("First Table 10: peak MB", ["original", "as printed", "tuned"], [cells])
    title = "Second Table 10: a tree's artifactual patterns, %"
    yield _by_tree(comparison, title, "tree_artifactual_patterns", ARTIFACTUAL, places=0)
    yield _by_party(comparison)


def _by_tree(comparison: Comparison, title: str, figure: str, printed: dict, **units: int) -> str:
    rows = []
    for name, by_tree in printed.items():
        rows.append([name])
        for tree, pair in zip(TREES, by_tree, strict=True):
            ours = partial(mean_of, comparison, figure, dataset=name, classifier=tree)
            pairs = zip(("none", AS_PRINTED, TUNED), (*pair, None), strict=True)
            rows[-1] += [beside(ours(variant=variant), p, **units) for variant, p in pairs]
    headings = [f"{tree}{form}" for tree in TREES for form in ("", ", as printed", ", tuned")]
    return table(title, ["", *headings], rows)


def _by_party(comparison: Comparison) -> str:
    rows, parties = [], comparison.parties
    for name, printed in HIDING_FAILURE.items():
        own = parties[(parties["dataset"] == name) & (parties["variant"] == AS_PRINTED)]
        pairs = zip(own["unchanged_columns"], printed, strict=False)
        rows.append([name, *(beside(ours, p, places=3, scale=1) for ours, p in pairs)])
        for variant in (AS_PRINTED, TUNED):
            ours = partial(mean_of, comparison, dataset=name, variant=variant)
            metrics = ("hiding_failure", "misses_cost", "joint_linkage")
            rows[-1].append(" / ".join(beside(ours(figure), places=0) for figure in metrics))
    title = (
        "Second Table 10: each party's unchanged columns beside its printed hiding failure, then "
        "the joined table's hiding failure / misses cost / linkage, %"
    )
    return table(title, ["", "party 1", "party 2", "party 3", "as printed", "tuned"], rows)


GRIDS = {"rathi-table-2": table_2, "rathi-table-8": table_8, "rathi-tables-9-10": tables_9_and_10}
