"""What the classifiers that learn from a matrix share: sample, encode, fit, predict in batches."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from pydantic import ValidationError

from ppdm.common.data.table import Floats
from ppdm.common.model.linear import LinearModel
from ppdm.mining.classifiers.base import Classifier, FittedModel
from ppdm.mining.encoding import Encoder, Points
from ppdm.mining.examples import Examples, RowLimit, joined


@dataclass(frozen=True, eq=False)
class Learned:
    probabilities: Callable[[Points], Floats]
    variant: str | None = None
    working_width: int = 0
    """How many numbers it holds for each row while it predicts."""
    log_odds: tuple[Floats, Floats] | None = None
    """For a linear model: a row of coefficients for each of the points' axes, and the intercept."""


def on_points(learn: Callable[[Points, Examples], Learned], limit: RowLimit) -> Classifier:
    def fit(examples: Examples) -> FittedModel:
        sample, sampled = limit.apply(examples)
        encoder = Encoder(sample)
        learned = learn(encoder.points(sample.features, sample.group_statistics), sample)
        return FittedModel(
            partial(encoder.apply, learned.probabilities, width=learned.working_width),
            variant=joined(learned.variant, sampled, encoder.remark),
            linear=_linear(learned, encoder, sample),
        )

    return Classifier(fit, limit.forecast)


def _linear(learned: Learned, encoder: Encoder, sample: Examples) -> LinearModel | None:
    if learned.log_odds is None:
        return None
    coefficients, intercept = learned.log_odds
    try:
        with np.errstate(over="ignore"):
            terms = encoder.terms(coefficients)
    except ValidationError:  # A column near the ends of the floats has no finite slope or range.
        return None
    return LinearModel(classes=sample.label.names, intercept=intercept.tolist(), terms=terms)


def from_estimator(
    estimator: Any, training: Points, examples: Examples, variant: str | None = None
) -> Learned:
    """Fit one of scikit-learn's classifiers on the rows' expected positions."""
    estimator.fit(training.means, examples.label.codes, sample_weight=examples.row_weights)
    return Learned(lambda points: estimator.predict_proba(points.means), variant)
