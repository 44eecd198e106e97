"""Exact counts across parties, and their budget.

From exact tables of all pairs of columns, a simple search rebuilds a small study's rows. So all of
a study's tables together carry at most one free count for each matched person. The aggregator
plans within that, and each party checks it.
"""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from ppdm.common.basics.frozen import Frozen
from ppdm.common.basics.names import qualified
from ppdm.common.data.table import Positions
from ppdm.common.protocol.masked_sum import total

CELL_TYPE = "<u4"
CELL_BYTES = 4


class ColumnRef(Frozen):
    party: str
    column: str

    @property
    def name(self) -> str:
        return qualified(self.party, self.column)


def count_budget(matched_people: int) -> int:
    return matched_people


def free_counts(widths: Sequence[int]) -> int:
    """The cells of a table that its columns' own totals leave open: (r − 1)(c − 1) for two."""
    return math.prod(widths) - 1 - sum(width - 1 for width in widths)


def counted_table(parts: Iterable[bytes], shape: tuple[int, ...]) -> Positions:
    """The senders' masked parts add up to each row's cell, or to far more if it is not counted."""
    cells, size = total(np.frombuffer(part, CELL_TYPE) for part in parts), math.prod(shape)
    return np.bincount(cells[cells < size], minlength=size).reshape(shape)
