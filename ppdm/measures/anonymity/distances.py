"""The earth mover's distance from each group's distribution to the whole table's.

Ilavarasi, Jeniffa and Sathiyabhama, "Post Anonymization Techniques in Privacy Preserved Data
Mining", equations 3 to 10. The work grows with the values that a group holds, not with the values
that exist. An empty group is at distance 0.

Numbers use the ordered distance, with missing cells last: the first form of equation 4, as the last
has lost its absolute values. A category with a hierarchy uses the hierarchical one, where a node's
children are its direct ones and a missing cell is a branch of the root. Other categories use the
equal distance, which is never below the other two.
"""

import numpy as np

from ppdm.common.data.table import Codes, Floats
from ppdm.measures.anonymity.tally import Tally


def equal_distances(tally: Tally, overall: Floats) -> Floats:
    """Equation 5. Surpluses and shortfalls are equal, so half of both is the surpluses."""
    return tally.summed(np.maximum(tally.shares - overall[tally.value], 0))


def hierarchical_distances(tally: Tally, overall: Floats, ancestors: Codes) -> Floats:
    """Equations 6 to 10. `ancestors` has a row for each level, from the values to below the root.

    Two values that meet at height h differ on h of the H levels. So the sum of the nodes' costs is
    the mean over the levels of the equal distance.
    """
    total = np.zeros(tally.groups)
    for level in ancestors:
        shares = np.bincount(level[: len(overall)], overall).astype(np.float64, copy=False)
        total += equal_distances(tally.merged(level), shares)
    return total / len(ancestors)


def ordered_distances(tally: Tally, overall: Floats) -> Floats:
    """The first form of equation 4: the mean distance between the two cumulative distributions."""
    last = len(overall) - 1
    if last < 1:
        return np.zeros(tally.groups)
    cumulative = np.cumsum(overall)
    area = np.concatenate(([0.0], np.cumsum(cumulative)))

    # A group's cumulative share is level from one of its values to the next, and the table's
    # crosses that level at most once.
    before = np.cumsum(tally.sizes) - tally.sizes
    level = (np.cumsum(tally.count) - before[tally.group]) / tally.sizes[tally.group]
    opens = tally.opens_group
    start = tally.value
    end = np.where(np.roll(opens, -1), last, np.roll(start, -1))
    crossing = np.clip(np.searchsorted(cumulative, level), start, end)
    above = level * (crossing - start) - (area[crossing] - area[start])
    below = area[end] - area[crossing] - level * (end - crossing)
    leading = np.where(opens, area[start], 0.0)
    return np.maximum(tally.summed(leading + above + below), 0) / last
