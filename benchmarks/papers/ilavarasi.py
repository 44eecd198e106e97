"""Ilavarasi, Jeniffa and Sathiyabhama, "Post Anonymization Techniques in Privacy Preserved Data
Mining". It prints 79% to 91% for single trees and 96.15% boosted, on data that it does not name."""

from collections.abc import Iterator
from functools import partial

from benchmarks.papers.beside import beside, mean_of, table
from ppdm.compare.comparison import Comparison

VARIANTS = {
    "original": "none",
    "k 5": "mondrian k=5 spread=true",
    "k 5, t 0.278": "mondrian k=5 spread=true t=0.278",
    "k 20": "mondrian k=20 spread=true",
    "k 20, t 0.278": "mondrian k=20 spread=true t=0.278",
}
CLASSIFIERS = ("id3", "boosted-id3")


def section_4(comparison: Comparison) -> Iterator[str]:
    rows = []
    for dataset in comparison.grid.datasets:
        for label, variant in VARIANTS.items():
            ours = partial(mean_of, comparison, dataset=dataset, variant=variant)
            times = (ours("fit_seconds", classifier=name) for name in CLASSIFIERS)
            cells = [
                *(beside(ours("accuracy", classifier=name)) for name in CLASSIFIERS),
                " / ".join(beside(seconds, places=0, scale=1000) for seconds in times),
                beside(ours("average_group_size"), scale=1),
                beside(ours("discernibility"), places=0, scale=1),
            ]
            rows.append([dataset, label, *cells])
    headings = ["", "", "ID3, %", "boosted, %", "ms to fit", "group size", "discernibility"]
    yield table("Section 4", headings, rows)


GRIDS = {"ilavarasi": section_4}
