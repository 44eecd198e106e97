"""Naive Bayes: a normal curve for each number, and smoothed counts for each category.

scikit-learn's versions take one kind of column each, and no missing values. Here a missing number
is left out of the product, and a missing category is a category of its own.
"""

from collections.abc import Callable

import numpy as np

from ppdm.common.data.group_statistics import GroupStatistics
from ppdm.common.data.table import Categories, Floats, Numbers, Table
from ppdm.mining.classifiers.base import Classifier, FittedModel
from ppdm.mining.encoding import NumberCoding
from ppdm.mining.examples import Examples


def _fit(examples: Examples) -> FittedModel:
    features, label = examples.features, examples.label
    prior = np.log(label.counts() * examples.class_weights)
    curves = {
        name: _normal_curves(column, examples.group_statistics.variances.get(name), label)
        for name, column in features.numbers.items()
    }
    tables = {name: _frequencies(column, label) for name, column in features.categories.items()}

    def probabilities(table: Table, group_statistics: GroupStatistics) -> Floats:
        logs = np.tile(prior, (table.rows, 1))
        for name, numbers in table.numbers.items():
            logs += curves[name](numbers)
        for name, categories in table.categories.items():
            logs += tables[name](categories)
        odds = np.exp(logs - logs.max(axis=1, keepdims=True))
        return np.asarray(odds / odds.sum(axis=1, keepdims=True))

    return FittedModel(probabilities)


def _normal_curves(
    column: Numbers, within_groups: Floats | None, label: Categories
) -> Callable[[Numbers], Floats | float]:
    coding = NumberCoding.fit(column, within_groups)
    if coding.low == coding.high:
        return lambda cells: 0.0
    known, scores, classes = ~column.missing, coding.scores(column), len(label.names)
    codes = label.codes[known]
    sizes = np.bincount(codes, minlength=classes)
    means = np.bincount(codes, scores[known], classes) / np.maximum(sizes, 1)
    squares = (np.square(scores - means[label.codes]) + coding.score_variances(within_groups))[
        known
    ]
    # One imagined row with the whole column's variance, so that no class's curve is a spike.
    variances = (np.bincount(codes, squares, classes) + 1) / (sizes + 1)

    def logs(cells: Numbers) -> Floats:
        distances = np.square(coding.scores(cells)[:, None] - means) / variances
        return np.where(cells.missing[:, None], 0.0, -(distances + np.log(variances)) / 2)

    return logs


def _frequencies(column: Categories, label: Categories) -> Callable[[Categories], Floats]:
    # After the names come a place for any new name, and one for a missing value, which -1 reaches.
    counts = np.zeros((len(column.names) + 2, len(label.names)))
    np.add.at(counts, (column.codes, label.codes), 1)
    seen = counts.any(axis=1, keepdims=True)
    logs = np.where(seen, np.log((counts + 1) / (counts.sum(axis=0) + seen.sum())), 0.0)
    return lambda cells: logs[cells.codes_in(column.names, len(column.names))]


CLASSIFIER = Classifier(_fit)
