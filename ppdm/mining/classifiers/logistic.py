"""Multinomial logistic regression with an L2 penalty."""

from sklearn.linear_model import LogisticRegression

from ppdm.mining.classifiers.encoded import Learned, from_estimator, on_points
from ppdm.mining.encoding import Points
from ppdm.mining.examples import Examples, RowLimit


def _learn(training: Points, examples: Examples) -> Learned:
    return from_estimator(LogisticRegression(max_iter=1_000), training, examples)


CLASSIFIER = on_points(_learn, RowLimit(200_000))
