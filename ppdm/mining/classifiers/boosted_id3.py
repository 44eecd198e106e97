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
    spread = sample.spread
    listed = {
        name: common_names(column, spread.shares[name])[:_MAX_SHARES]
        for name, column in sample.features.categories.items()
        if name in spread.shares
    }
    committee = fit_boosted_id3(
        _expected(sample.features, spread, listed),
        sample.label,
        min_leaf=sample.min_leaf,
        class_weights=sample.class_weights,
    )
    generalized = listed or spread.variances.keys() & sample.features.keys()
    return FittedModel(
        lambda table, spread: committee.probabilities(_expected(table, spread, listed)),
        variant=joined("from expected values" if generalized else None, sampled),
    )


def _expected(table: Table, spread: GroupStatistics, listed: Mapping[str, Sequence[str]]) -> Table:
    columns: list[Column] = [column for name, column in table.items() if name not in listed]
    for name, names in listed.items():
        places = chances(table.categories[name], spread.shares.get(name, {}), names)
        columns += map(Numbers, places.T)
    return Table({str(index): column for index, column in enumerate(columns)}, table.rows)


BOOSTED_ID3 = Classifier(_fit, _ROWS.forecast)
