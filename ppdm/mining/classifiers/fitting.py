"""Fit any classifier on any rows, so that odd data cannot end a study that has other models."""

from dataclasses import replace

import numpy as np

from ppdm.common.data.group_statistics import GroupStatistics
from ppdm.common.data.table import Floats, Table
from ppdm.mining.classifiers.base import Classifier, FittedModel
from ppdm.mining.examples import Examples


def fit_safely(
    name: str, classifier: Classifier, examples: Examples
) -> tuple[FittedModel, str | None]:
    """The model, and a warning if it is only a stand-in that predicts the class shares."""
    if classifier.gives_tree:
        return classifier.fit(examples), None
    cause = examples.nothing_to_learn()
    if cause is None:
        try:
            return _fit_present_classes(classifier, examples), None
        except (ValueError, ArithmeticError, MemoryError) as error:
            # A library's message may quote a cell, so only its kind is told.
            cause = f"fitting failed with {type(error).__name__}"
    weights = examples.label.counts() * examples.class_weights
    stand_in = FittedModel(
        lambda table, group_statistics: np.tile(weights / weights.sum(), (table.rows, 1)),
        variant=f"class shares only, as {cause}",
    )
    return stand_in, f"{name} gives everyone the same prediction, as {cause}."


def _fit_present_classes(classifier: Classifier, examples: Examples) -> FittedModel:
    names = examples.label.names
    if len(examples.classes_present) == len(names):
        return classifier.fit(examples)
    label = examples.label.compact()
    places = [names.index(name) for name in label.names]
    fitted = classifier.fit(replace(examples, label=label))

    def probabilities(table: Table, group_statistics: GroupStatistics) -> Floats:
        widened = np.zeros((table.rows, len(names)))
        widened[:, places] = fitted.probabilities(table, group_statistics)
        return widened

    return replace(fitted, probabilities=probabilities)
