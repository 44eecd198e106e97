"""Split large diverse groups again, into halves with the same mix of protected values.

Where a region holds one value only, merging can reach diversity only in a huge group. Halving each
value's rows on their own keeps the mix, and brings most rows near to their centre again.
"""

import numpy as np

from ppdm.common.data.table import Categories, Flags, Floats, Positions
from ppdm.measures.anonymity.classes import equivalence_classes
from ppdm.sanitizers.methods.groups.coordinates import MISMATCH, Coordinates
from ppdm.sanitizers.methods.groups.guarantee import Guarantee


def halved_while_met(groups: Positions, points: Coordinates, guarantee: Guarantee) -> Positions:
    """Finer groups that still meet the guarantee."""
    kinds = equivalence_classes(guarantee.dataset.labelled().select(guarantee.protected))
    groups = groups.copy()
    rows = np.arange(len(groups))
    while len(rows := rows[np.bincount(groups)[groups[rows]] >= 2 * guarantee.k]):
        _, local = np.unique(groups[rows], return_inverse=True)
        upper = _upper_half(local, kinds[rows], _widest_offsets(points.take(rows), local))
        met = np.zeros(2 * local.max() + 2, bool)
        found = guarantee.met_by(2 * local + upper, rows)
        met[: len(found)] = found
        halved = met[::2] & met[1::2]
        moved = upper & halved[local]
        groups[rows[moved]] = groups.max() + np.cumsum(halved)[local[moved]]
        rows = rows[halved[local]]
    return groups


def _widest_offsets(points: Coordinates, groups: Positions) -> Floats:
    """Each row's offset from its group's mean, along that group's widest coordinate."""
    sizes = np.bincount(groups)
    widest, offsets = np.zeros(len(sizes)), np.zeros(len(groups))
    centres = points.centres(groups).table.categories
    for name, column in points.table.items():
        if isinstance(column, Categories):
            values = np.sqrt(MISMATCH) * (column.codes != centres[name].codes[groups])
        else:
            values = column.values
        values = values - (np.bincount(groups, values) / sizes)[groups]
        width = np.bincount(groups, values**2)
        offsets = np.where((width > widest)[groups], values, offsets)
        widest = np.maximum(widest, width)
    return offsets


def _upper_half(groups: Positions, kinds: Positions, offsets: Floats) -> Flags:
    """Of each kind in each group. An odd row in the middle goes to its own side of the mean."""
    cells = groups * (kinds.max() + 1) + kinds
    order = np.lexsort((offsets, cells))
    _, firsts, sizes = np.unique(cells[order], return_index=True, return_counts=True)
    beyond_middle = np.empty(len(order), np.intp)
    beyond_middle[order] = 2 * np.arange(len(order)) + 1 - np.repeat(2 * firsts + sizes, sizes)
    return np.where(beyond_middle == 0, offsets > 0, beyond_middle > 0)
