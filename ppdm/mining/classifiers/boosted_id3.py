"""Improved ID3 under AdaBoost, from expected values where the release is generalized.

A generalized number already is its group's mean. A generalized category becomes one number for
each value: the chance that the row has it, which for an exact row is 0 or 1.
"""

from collections.abc import Mapping, Sequence

from ppdm.common.data.group_statistics import GroupStatistics
from ppdm.common.data.table import Column, Numbers, Table
from ppdm.mining.classifiers.base import Classifier, FittedModel
from ppdm.mining.encoding import chances, common_names
from ppdm.mining.examples import Examples, RowLimit, joined
from ppdm.mining.trees.boosting import fit_boosted_id3

_ROWS = RowLimit(200_000)
_MAX_SHARES = 32


def _fit(examples: Examples) -> FittedModel:
    sample, sampled = _ROWS.apply(examples)
    group_statistics = sample.group_statistics
    listed = {
        name: common_names(column, group_statistics.shares[name])[:_MAX_SHARES]
        for name, column in sample.features.categories.items()
        if name in group_statistics.shares
    }
    committee = fit_boosted_id3(
        _expected(sample.features, group_statistics, listed),
        sample.label,
        min_leaf=sample.min_leaf,
        class_weights=sample.class_weights,
    )
    generalized = listed or group_statistics.variances.keys() & sample.features.keys()
    return FittedModel(
        lambda table, group_statistics: committee.probabilities(
            _expected(table, group_statistics, listed)
        ),
        variant=joined("from expected values" if generalized else None, sampled),
    )


def _expected(
    table: Table, group_statistics: GroupStatistics, listed: Mapping[str, Sequence[str]]
) -> Table:
    columns: list[Column] = [column for name, column in table.items() if name not in listed]
    for name, names in listed.items():
        places = chances(table.categories[name], group_statistics.shares.get(name, {}), names)
        columns += map(Numbers, places.T)
    return Table({str(index): column for index, column in enumerate(columns)}, table.rows)


CLASSIFIER = Classifier(_fit, _ROWS.forecast)
