"""A random forest of 100 trees."""

from typing import Literal

from sklearn.ensemble import RandomForestClassifier

from ppdm.common.basics.threads import cores
from ppdm.mining.classifiers.encoded import Learned, from_estimator, on_points
from ppdm.mining.encoding import Points
from ppdm.mining.examples import Examples, RowLimit

ROWS = RowLimit(100_000)
_MAX_BYTES = 500_000_000
_BALANCED_LEAF = 10


def grow_forest(
    training: Points, examples: Examples, *, trees: int, columns_tried: Literal["sqrt"] | None
) -> Learned:
    # At worst a tree has about a node for each row, and a node holds a number for each class.
    worst_bytes = trees * examples.rows * (64 + 8 * len(examples.label.names))
    leaf = max(worst_bytes // _MAX_BYTES, 1)
    if examples.balanced:
        # Weights cannot tip a leaf that holds one class only.
        leaf = max(leaf, min(_BALANCED_LEAF, examples.rows // 100))
    forest = RandomForestClassifier(
        trees, max_features=columns_tried, min_samples_leaf=leaf, n_jobs=cores(), random_state=0
    )
    variant = f"leaves of at least {leaf} rows" if leaf > 1 else None
    learned = from_estimator(forest, training, examples, variant)
    # Threads would add up the trees' votes in a different order each time.
    forest.set_params(n_jobs=1)
    return learned


def _learn(training: Points, examples: Examples) -> Learned:
    return grow_forest(training, examples, trees=100, columns_tried="sqrt")


CLASSIFIER = on_points(_learn, ROWS)
