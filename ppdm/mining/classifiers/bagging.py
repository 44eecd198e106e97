"""Ten full trees, each grown on a bootstrap sample."""

from ppdm.mining.classifiers.encoded import Learned, on_points
from ppdm.mining.classifiers.random_forest import ROWS, grow_forest
from ppdm.mining.encoding import Points
from ppdm.mining.examples import Examples


def _learn(training: Points, examples: Examples) -> Learned:
    # Bagged trees are a forest in which every split may look at every column.
    return grow_forest(training, examples, trees=10, columns_tried=None)


CLASSIFIER = on_points(_learn, ROWS)
