"""Microaggregation: gather each k similar rows, and release their centre.

Herranz, Matwin, Nin and Torra, "Classifying Data from Protected Statistical Datasets", 2.2.3. It
does not protect against a join with other columns about the same people, nor, with k alone,
against a group whose members all have one label.

CBFS groups the row farthest from the centre of the remaining rows with its k − 1 nearest; MDAV then
does the same from the opposite end. The paper leaves open whether CBFS computes that centre again,
and here it does. It does not describe its changes for p and l: p counts values, l is by entropy, a
group that falls short merges with its nearest, and large groups are halved again while both halves
pass. The work grows with the square of the rows, so Mondrian first cuts a large table into blocks.
"""

from typing import ClassVar, Literal

import numpy as np
from numpy.random import Generator
from pydantic import Field

from ppdm.common.basics.threads import on_all_cores
from ppdm.common.data.dataset import Dataset
from ppdm.common.data.table import Positions, Table
from ppdm.sanitizers.base import Perturbed
from ppdm.sanitizers.methods.groups.clustering import cluster
from ppdm.sanitizers.methods.groups.coordinates import Coordinates
from ppdm.sanitizers.methods.groups.guarantee import Guarantee
from ppdm.sanitizers.methods.groups.halving import halved_while_met
from ppdm.sanitizers.methods.groups.merging import merged_until_met
from ppdm.sanitizers.methods.groups.method import (
    GroupMethod,
    generalized,
    quasi_identifiers_of,
    steering,
)
from ppdm.sanitizers.methods.groups.partition import partition

_MAX_WORK = 60_000**2 * 10
"""Rows × rows in a block × columns. Up to this, the table is one block."""

_MIN_BLOCK = 2_000


class Microaggregation(GroupMethod):
    states_likelihood: ClassVar[bool] = True
    draws_nothing: ClassVar[bool] = True
    distinct: ClassVar[str] = "p"

    algorithm: Literal["cbfs", "mdav"] = "cbfs"
    p: int | None = Field(None, ge=1)
    """p-sensitivity: distinct values of the protected column in each group."""
    l: float | None = Field(None, ge=1)  # noqa: E741
    """l-diversity, by entropy."""
    spread: bool = False

    def perturb(self, dataset: Dataset, rng: Generator) -> Perturbed:
        guarantee = Guarantee(dataset, self.least_size, distinct=self.p, entropy_l=self.l)
        guarantee.check_possible()
        columns = quasi_identifiers_of(guarantee)
        groups = self._groups(steering(columns, dataset), guarantee)
        return generalized(guarantee, columns, groups, rng, self.spread)

    def _groups(self, table: Table, guarantee: Guarantee) -> Positions:
        blocks = _blocks(table, guarantee)
        points = Coordinates.of(table)
        groups, formed = np.zeros(table.rows, np.intp), 0
        if not points.table:
            return groups
        in_blocks = on_all_cores(lambda rows: self._in_block(points, rows, guarantee), blocks)
        for rows, in_block in zip(blocks, in_blocks, strict=True):
            groups[rows] = formed + in_block
            formed += in_block.max() + 1
        if not guarantee.protected:
            return groups
        return halved_while_met(merged_until_met(groups, points, guarantee), points, guarantee)

    def _in_block(self, points: Coordinates, rows: Positions, guarantee: Guarantee) -> Positions:
        points = points.take(rows)
        usual = points.centres(np.zeros(len(rows), np.intp)).columns().ravel()
        two_ends = self.algorithm == "mdav"
        groups = cluster(points.columns(), points.caps(), usual, guarantee.k, two_ends)
        return merged_until_met(groups, points, guarantee, rows)


def _blocks(table: Table, guarantee: Guarantee) -> list[Positions]:
    """The rows of each block. Grouping takes the square of a block's size in steps."""
    most = max(_MAX_WORK // (table.rows * max(len(table), 10)), _MIN_BLOCK, 20 * guarantee.k)
    if table.rows <= most:
        return [np.arange(table.rows)]
    regions = partition(table, Guarantee(guarantee.dataset, most // 2))
    in_order = np.argsort(regions, kind="stable")
    # Ties can leave a region too large, such as a million equal rows.
    return [
        block
        for rows in np.split(in_order, np.cumsum(np.bincount(regions))[:-1])
        for block in np.array_split(rows, max(len(rows) // most, 1))
    ]
