"""What the classifiers that learn from a matrix share: sample, encode, fit, predict in batches."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from ppdm.common.data.table import Floats
from ppdm.mining.classifiers.base import Classifier, FittedModel
from ppdm.mining.encoding import Encoder, Points
from ppdm.mining.examples import Examples, RowLimit, joined


@dataclass(frozen=True, eq=False)
class Learned:
    probabilities: Callable[[Points], Floats]
    variant: str | None = None
    working_width: int = 0
    """How many numbers it holds for each row while it predicts."""


def on_points(learn: Callable[[Points, Examples], Learned], limit: RowLimit) -> Classifier:
    def fit(examples: Examples) -> FittedModel:
        sample, sampled = limit.apply(examples)
        encoder = Encoder(sample)
        learned = learn(encoder.points(sample.features, sample.group_statistics), sample)
        return FittedModel(
            partial(encoder.apply, learned.probabilities, width=learned.working_width),
            variant=joined(learned.variant, sampled, encoder.remark),
        )

    return Classifier(fit, limit.forecast)


def from_estimator(
    estimator: Any, training: Points, examples: Examples, variant: str | None = None
) -> Learned:
    """Fit one of scikit-learn's classifiers on the rows' expected positions."""
    estimator.fit(training.means, examples.label.codes, sample_weight=examples.row_weights)
    return Learned(lambda points: estimator.predict_proba(points.means), variant)
