"""The budget of exact counts.

From exact tables of all pairs of columns, a simple search rebuilds a small study's rows. So all of
a study's tables together carry at most one free count for each matched person. The aggregator
plans within that, and each party checks it.
"""

import math
from collections.abc import Sequence

from ppdm.common.basics.frozen import Frozen
from ppdm.common.basics.names import qualified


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
