"""Move each threshold to its place among the values of the whole column."""

from collections.abc import Callable

import numpy as np

from ppdm.common.data.table import Floats, Numbers, Positions
from ppdm.mining.trees.entries import TrainingRows, have_room, in_parallel, midpoints
from ppdm.mining.trees.fitted import GrownTree


def lower_to_cells(tree: GrownTree, sample: TrainingRows) -> None:
    """C4.5's own choice: the greatest training value that the threshold admits."""

    def place(cuts: Positions, rising: Floats, admitted: Positions) -> None:
        tree.nodes["threshold"][cuts] = rising[admitted - 1]

    _for_each_column(tree, sample, place)


def centre_between_cells(tree: GrownTree, sample: TrainingRows) -> dict[tuple[int, float], float]:
    """Halfway between two values with none between them, so that it is nobody's value.

    Gives, by column and threshold, how many in a hundred of the known values it admits.
    """
    percentiles: dict[tuple[int, float], float] = {}

    def place(cuts: Positions, rising: Floats, admitted: Positions) -> None:
        # Neighbouring floats rank as one value, so there is room further on within the node's cut.
        while (cramped := ~have_room(rising[admitted - 1], rising[admitted])).any():
            admitted[cramped] = np.searchsorted(rising, rising[admitted[cramped]], "right")
        tree.nodes["threshold"][cuts] = midpoints(rising[admitted - 1], rising[admitted])
        keys = tree.nodes[["column", "threshold"]][cuts].tolist()
        percentiles.update(zip(keys, (100 * admitted / len(rising)).tolist(), strict=True))

    _for_each_column(tree, sample, place)
    return percentiles


def _for_each_column(
    tree: GrownTree, sample: TrainingRows, visit: Callable[[Positions, Floats, Positions], None]
) -> None:
    """Give `visit` the nodes that cut a column, its sorted values and how many each admits."""
    by_column = tree.cuts_by_column()

    def work(indices: Positions) -> None:
        for index in indices:
            position, cuts = by_column[index]
            column = sample.columns[position]
            assert isinstance(column, Numbers)
            rising = column.ordered()
            visit(cuts, rising, np.searchsorted(rising, tree.nodes["threshold"][cuts], "right"))

    in_parallel(work, np.arange(len(by_column)), sample.rows)
