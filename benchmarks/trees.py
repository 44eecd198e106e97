"""CART beside scikit-learn, C4.5 beside Weka's J48, and a study's two trees as rows grow.

python -m benchmarks.trees [cart] [c45] [study] [growth]
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from sklearn.datasets import make_classification
from sklearn.tree import DecisionTreeClassifier

from benchmarks.harness import Timing, show, timed
from ppdm import C45Classifier, CARTClassifier
from ppdm.common.data.table import Categories, Numbers, Table
from ppdm.mining.trees.study import grow_study_tree

WEKA = Path(os.environ.get("WEKA_JAR", "/usr/share/java/weka.jar"))


def made_up(rows: int) -> tuple[np.ndarray, np.ndarray]:
    return make_classification(rows, 30, n_informative=10, n_redundant=5, random_state=0)


def cart(rows: int = 1_000_000) -> None:
    X, y = made_up(rows + 100_000)
    CARTClassifier().fit(X[:500], y[:500])
    ours = timed(lambda: CARTClassifier(max_depth=12).fit(X[:rows], y[:rows]))
    peer = timed(lambda: DecisionTreeClassifier(max_depth=12).fit(X[:rows], y[:rows]))
    show(f"CART, {rows:,} × 30, depth 12", ours, "scikit-learn", peer)
    scores = (timing.result.score(X[rows:], y[rows:]) for timing in (ours, peer))
    print("  accuracy on new rows: {:.4f} and {:.4f}".format(*scores))


def c45(rows: int = 100_000) -> None:
    X, y = made_up(rows)
    C45Classifier().fit(X[:500], y[:500])
    ours, peer = timed(lambda: C45Classifier().fit(X, y)), j48(X, y)
    show(f"C4.5, {rows:,} × 30", ours, "Weka's J48", peer)
    print(f"  leaves: {ours.result.get_n_leaves():,}" + (f" and {peer.result:,}" if peer else ""))


def j48(X: np.ndarray, y: np.ndarray) -> Timing | None:
    """Only the time that Weka reports for building the tree, without reading the file."""
    if not (WEKA.exists() and shutil.which("java")):
        return None
    attributes = "".join(f"@attribute x{index} numeric\n" for index in range(X.shape[1]))
    header = f"@relation made-up\n{attributes}@attribute class {{0,1}}\n@data"
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "table.arff"
        np.savetxt(file, np.column_stack([X, y]), "%.17g", ",", header=header, comments="")
        command = [
            "java",
            "-Xmx4g",
            "-cp",
            WEKA,
            "weka.classifiers.trees.J48",
            "-t",
            file,
            "-no-cv",
        ]
        run = timed(lambda: subprocess.check_output(command, text=True), in_children=True)
    building = float(re.search(r"build model: ([\d.]+)", run.result)[1])
    leaves = int(re.search(r"Number of Leaves\s*:\s*(\d+)", run.result)[1])
    # It builds on one thread, so it cannot have taken more CPU time than wall time.
    return replace(
        run, wall=building, cpu=min(run.cpu * building / run.wall, building), result=leaves
    )


def study_trees(rows: int) -> Timing:
    """On noisy draws from one table, so that a larger one needs no more memory than its own."""
    X, y = made_up(200_000)
    rng = np.random.default_rng(0)
    drawn = rng.integers(len(y), size=rows)
    noisy = (column[drawn] + rng.normal(0, 0.3 * column.std(), rows) for column in X.T)
    features = Table({f"x{index}": Numbers(values) for index, values in enumerate(noisy)})
    label = Categories(y[drawn].astype(np.int32), ("no", "yes"))
    del X, drawn

    def both(among: slice) -> list[int]:
        training, least = (features.take(among), label.take(among)), max(10, rows // 2000)
        return [
            len(grow_study_tree(name, *training, min_leaf=least, class_weights=np.ones(2)).leaves)
            for name in ("cart", "c45")
        ]

    both(slice(20_000))
    timing = timed(lambda: both(slice(None)))
    print(f"A study's CART and C4.5, {rows:,} × 30\n  ppdm: {timing}, leaves {timing.result}")
    return timing


def study() -> None:
    study_trees(700_000)


def growth() -> None:
    small, large = study_trees(700_000), study_trees(7_000_000)
    wall, cpu = large.wall / small.wall, large.cpu / small.cpu
    print(f"  ten times the rows: {wall:.1f} times the wall time, {cpu:.1f} times the CPU")


def main(*names: str) -> None:
    parts = {part.__name__: part for part in (cart, c45, study, growth)}
    for name in names or ("cart", "c45", "study"):
        parts[name]()


if __name__ == "__main__":
    main(*sys.argv[1:])
