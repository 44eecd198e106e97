"""The anonymity of a whole table: that of its worst class."""

from collections.abc import Iterable

import numpy as np

from ppdm.common.basics.frozen import Frozen
from ppdm.common.data.table import Positions
from ppdm.measures.anonymity.protected import ProtectedColumn


class Anonymity(Frozen):
    """l, entropy_l and t are None where no column is protected."""

    k: int
    l: int | None  # noqa: E741
    entropy_l: float | None
    t: float | None
    groups: int
    average_group_size: float
    discernibility: int
    """Each row is charged the size of its class."""


def measure_anonymity(classes: Positions, protected: Iterable[ProtectedColumn] = ()) -> Anonymity:
    sizes = np.bincount(classes)
    tallies = [(column, column.tally(classes, len(sizes))) for column in protected]
    return Anonymity(
        k=int(sizes.min()),
        l=min((int(column.distinct(tally).min()) for column, tally in tallies), default=None),
        entropy_l=min((column.entropy_l(tally).min() for column, tally in tallies), default=None),
        t=max((column.distances(tally).max() for column, tally in tallies), default=None),
        groups=len(sizes),
        average_group_size=len(classes) / len(sizes),
        discernibility=int(sizes @ sizes),
    )
