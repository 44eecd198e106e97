"""AdaBoost (SAMME) of 50 shallow trees."""

from sklearn.ensemble import AdaBoostClassifier
from sklearn.tree import DecisionTreeClassifier

from ppdm.mining.classifiers.encoded import Learned, from_estimator, on_points
from ppdm.mining.encoding import Points
from ppdm.mining.examples import Examples, RowLimit


def _learn(training: Points, examples: Examples) -> Learned:
    # Stumps for two classes. With more, a tree needs enough leaves to name each of them.
    classes = len(examples.label.names)
    depth = 1 if classes == 2 else (classes - 1).bit_length() + 1
    boost = AdaBoostClassifier(DecisionTreeClassifier(max_depth=depth), random_state=0)
    return from_estimator(
        boost, training, examples, f"trees of depth {depth}" if depth > 1 else None
    )


CLASSIFIER = on_points(_learn, RowLimit(100_000))
