"""Selection and scoring: their speed beside scikit-learn, and what a cut-off costs in accuracy."""

import numpy as np
from sklearn import feature_selection, metrics

from benchmarks.harness import SHARED, show, timed
from ppdm import read_table
from ppdm.common.data.frames import categories_from, table_from_frame
from ppdm.common.data.split import held_out
from ppdm.common.data.table import Categories, Numbers, Table
from ppdm.common.model.study_config import MiningSettings
from ppdm.measures.utility.performance import evaluate
from ppdm.mining.examples import Examples
from ppdm.mining.selection import correlation
from ppdm.mining.training import train

TRAINING_ROWS, TEST_ROWS, COLUMNS = 700_000, 300_000, 30
DATASETS = (
    *("abalone", "absenteeism", "adult", "bankruptcy", "coil2000", "credit", "dermatology"),
    *("diabetes", "heart", "heart-failure", "iris", "kddcup", "obs-network", "optdigits"),
    *("retinopathy", "student", "vehicle", "wine", "wine-quality"),
)


def speed() -> None:
    rng = np.random.default_rng(0)
    values = rng.normal(size=(COLUMNS, TRAINING_ROWS))
    signal = np.geomspace(1, 0.02, COLUMNS) @ values
    truth = (signal + rng.normal(size=TRAINING_ROWS) > 0).astype(np.int32)
    label = Categories(truth, ("no", "yes"))
    examples = Examples(Table({f"x{i}": Numbers(row) for i, row in enumerate(values)}), label)
    correlation.select(examples.take(slice(200)), "auto")  # Loads the kernels.

    peer = timed(lambda: feature_selection.f_classif(values.T, truth))
    for threshold in ("mean", "auto"):
        ours = timed(lambda threshold=threshold: correlation.select(examples, threshold))
        work = f"Selection at {threshold!r}, {TRAINING_ROWS:,} rows × {COLUMNS} columns"
        show(work, ours, "scikit-learn's f_classif (scores only)", peer)

    truth, chance = truth[:TEST_ROWS], 1 / (1 + np.exp(-signal[:TEST_ROWS]))
    probabilities = np.column_stack([1 - chance, chance])

    def peer_scores() -> None:
        metrics.classification_report(truth, chance > 0.5)
        metrics.confusion_matrix(truth, chance > 0.5)
        metrics.roc_auc_score(truth, chance)

    ours = timed(lambda: evaluate(label.names, truth, probabilities))
    show(f"All scores, {TEST_ROWS:,} rows", ours, "scikit-learn's metrics", timed(peer_scores))


def tree_accuracy(features: Table, label: Categories, **settings: str) -> tuple[float, int]:
    """The mean test accuracy of CART and C4.5, and the columns that they were given."""
    test = held_out(label, 0.3)
    trained = train(features.take(~test), label.take(~test), MiningSettings(**settings))
    guesses = [model.probabilities(features.take(test)) for model in trained.models.values()]
    return np.mean(np.argmax(guesses, axis=2) == label.codes[test]), len(trained.selected)


def cost_of_cutoffs() -> None:
    if not (SHARED / "data").is_dir():
        print("The public datasets are absent, so the cut-offs are not compared.")
        return
    print("Points of accuracy gained over no selection (columns kept)")
    for name in DATASETS:
        frame = read_table(next((SHARED / "data").glob(f"{name}.csv*")))
        features, label = table_from_frame(frame.iloc[:, :-1]), categories_from(frame.iloc[:, -1])
        runs = []
        for seed in range(100, 108 if len(frame) < 2_000 else 101):
            rows = np.random.default_rng(seed).permutation(len(frame))
            shuffled = features.take(rows), label.take(rows)
            choices = {"selection": "none"}, {}, {"selection_threshold": "mean"}
            runs.append([tree_accuracy(*shuffled, **choice) for choice in choices])
        (base, columns), *others = np.mean(runs, axis=0)
        auto, mean = (f"{100 * (got - base):+.1f} ({kept:.0f})" for got, kept in others)
        print(f"  {name}, {columns:.0f} columns: auto {auto}, mean {mean}", flush=True)


def main() -> None:
    speed()
    cost_of_cutoffs()


if __name__ == "__main__":
    main()
