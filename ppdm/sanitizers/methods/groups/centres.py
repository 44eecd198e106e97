"""Replace every cell by its group's centre, so that the rows of a group come out identical.

A number's centre is missing if half the group or more is, so that a mean is never one person's
value. A category's can be missing too, and a tie goes to the value that is commoner in the whole
column.
"""

import numpy as np

from ppdm.common.data.group_statistics import GroupStatistics
from ppdm.common.data.table import MISSING, Categories, Column, Floats, Numbers, Positions, Table
from ppdm.measures.anonymity.classes import value_codes
from ppdm.measures.anonymity.tally import Tally

MAX_SHARES = 64
"""A share takes a column of its own, so only a column's most common categories get one."""


def centres_of(table: Table, groups: Positions) -> Table:
    """One row for each group."""
    sizes = np.bincount(groups)
    centres: dict[str, Column] = {
        name: _means(column, groups, sizes)
        if isinstance(column, Numbers)
        else _most_common(column, groups, len(sizes))
        for name, column in table.items()
    }
    return Table(centres, len(sizes))


def statistics_of(table: Table, groups: Positions, centres: Table) -> GroupStatistics:
    """For each row. A group whose centre is missing says nothing of the few values that it has."""
    numbers, categories = table.numbers, table.categories
    return GroupStatistics(
        {name: _variances(numbers[name], groups, means) for name, means in centres.numbers.items()},
        {
            name: _shares(categories[name], groups, most_common)
            for name, most_common in centres.categories.items()
        },
    ).take(groups)


def _means(column: Numbers, groups: Positions, sizes: Positions) -> Numbers:
    """Missing unless most of the group has a value, so a mean is never one person's own value."""
    values, known = column.values, sizes
    if (missing := column.missing).any():
        values, groups = values[~missing], groups[~missing]
        known = np.bincount(groups, minlength=len(sizes))
    # Summing offsets from one member keeps a constant group exact.
    member = np.zeros(len(sizes))
    member[groups] = values
    offsets = np.bincount(groups, values - member[groups], len(sizes))
    return column.with_values(
        np.where(2 * known > sizes, member + offsets / np.maximum(known, 1), np.nan)
    )


def _most_common(column: Categories, groups: Positions, group_count: int) -> Categories:
    """Missing counts as a value. A tie goes to the one that is commoner in the whole column."""
    codes, missing = value_codes(column)
    by_frequency = np.argsort(-np.bincount(codes), kind="stable")
    places = np.argsort(by_frequency).astype(np.int32)
    tally = Tally.of(groups, places[codes], group_count)
    merit = tally.count.astype(np.intp) * len(places) - tally.value
    best = by_frequency[
        -np.maximum.reduceat(merit, np.flatnonzero(tally.opens_group)) % len(places)
    ]
    return column.with_codes(np.where(best == missing, MISSING, best))


def _variances(column: Numbers, groups: Positions, means: Numbers) -> Floats:
    squares = (column.values - means.values[groups]) ** 2
    known = ~np.isnan(squares)
    counts = np.bincount(groups[known], minlength=len(means))
    return np.bincount(groups[known], squares[known], len(means)) / np.maximum(counts, 1)


def _shares(column: Categories, groups: Positions, centres: Categories) -> dict[str, Floats]:
    known = ~column.missing & ~centres.missing[groups]
    column, groups = column.take(known), groups[known]
    sizes = np.maximum(np.bincount(groups, minlength=len(centres)), 1)
    counts = column.counts()
    return {
        column.names[code]: np.bincount(groups[column.codes == code], None, len(sizes)) / sizes
        for code in np.sort(np.argsort(-counts, kind="stable")[:MAX_SHARES])
        if counts[code]
    }
