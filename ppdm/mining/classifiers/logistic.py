"""Multinomial logistic regression with an L2 penalty."""

from dataclasses import replace

import numpy as np
from sklearn.linear_model import LogisticRegression

from ppdm.mining.classifiers.encoded import Learned, from_estimator, on_points
from ppdm.mining.encoding import Points
from ppdm.mining.examples import Examples, RowLimit


def _learn(training: Points, examples: Examples) -> Learned:
    estimator = LogisticRegression(max_iter=1_000)
    learned = from_estimator(estimator, training, examples)
    scores = np.column_stack([estimator.coef_, estimator.intercept_]).astype(np.float64)
    # With two classes there is one row, which is already the second against the first.
    log_odds = (scores if len(scores) == 1 else scores[1:] - scores[0]).T
    return replace(learned, log_odds=(log_odds[:-1], log_odds[-1]))


CLASSIFIER = on_points(_learn, RowLimit(200_000))
