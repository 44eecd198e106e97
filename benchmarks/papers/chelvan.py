"""Chelvan and Perumal, "The Effects of Privacy Preserving Data Publishing based on Overlapped
Slicing on Feature Selection Stability and Accuracy"."""

from collections.abc import Iterator
from functools import partial

from benchmarks.papers.beside import beside, mean_of, table
from ppdm.compare.comparison import Comparison

# The Jaccard index, then accuracy with all columns and with the chosen ones.
TABLE_V = {
    ("coil2000", "none"): (None, 74.93, 80.79),
    ("coil2000", "slicing"): (0.88, 67.23, 75.28),
    ("coil2000", "overlapped-slicing"): (0.91, 71.62, 78.86),
    ("census-income", "none"): (None, 72.78, 77.83),
    ("census-income", "slicing"): (0.83, 66.12, 74.12),
    ("census-income", "overlapped-slicing"): (0.86, 68.73, 76.72),
}


def table_v(comparison: Comparison) -> Iterator[str]:
    rows = []
    for (dataset, method), (jaccard, with_all, with_chosen) in TABLE_V.items():
        ours = partial(mean_of, comparison, dataset=dataset, method=method)
        bayes = partial(ours, "accuracy", classifier="naive-bayes")
        cells = [
            beside(ours("selection_stability", selection="cfs"), jaccard, places=2, scale=1),
            beside(ours("selection_agreement", selection="cfs"), places=2, scale=1),
            beside(bayes(selection="none"), with_all),
            beside(bayes(selection="cfs"), with_chosen),
            beside(ours("accuracy", classifier="c45", selection="cfs")),
            beside(ours("majority_rate")),
        ]
        rows.append([dataset, method, *cells])
    headings = ["Jaccard, folds", "Jaccard, original", "Bayes, all", "Bayes, CFS", "C4.5, CFS"]
    yield table("Table V: stability, and accuracy in %", ["", "", *headings, "majority"], rows)


GRIDS = {"chelvan-table-5": table_v}
