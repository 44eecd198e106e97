"""Group the test people into bands of predicted risk, for a label of two classes.

The ROC curve, the calibration chart and the table of risk bands are all read off these counts.
"""

import numpy as np

from ppdm.common.data.table import Floats, Positions
from ppdm.common.model.metrics import RiskBand

_TOP_SHARES = (0.1, 0.2, 0.5, 0.05, 0.3, 0.7, 0.02, 0.01, 0.4, 0.85)
"""Where bands should end, the most useful first. A small study has room for only some."""


def risk_bands(
    risks: Floats, people: Positions, cases: Positions, flagged: int, min_leaf: int
) -> tuple[RiskBand, ...]:
    """From each leaf's risk and test counts, highest risk first. Equal risks share a band.

    Each band holds at least `min_leaf` people. So does its difference from the `flagged` people
    who are predicted to be cases, as the confusion matrix counts those too.
    """
    total = int(people.sum())
    if total < min_leaf:
        return ()
    _, rank = np.unique(-risks, return_inverse=True)
    running = [
        np.append(0, np.cumsum(np.bincount(rank, each))) for each in (people, cases, people * risks)
    ]
    possible = running[0]
    ends = {0, total}
    if min_leaf <= flagged <= total - min_leaf and flagged in possible:
        ends.add(flagged)
    for share in _TOP_SHARES:
        distances = np.abs(possible[:, None] - [*ends, flagged]).min(axis=1)
        if len(free := possible[distances >= min_leaf]):
            ends.add(int(free[np.abs(free - share * total).argmin()]))
    places = np.searchsorted(possible, sorted(ends))
    return tuple(
        RiskBand(people=round(size), cases=round(found), predicted=min(expected / size, 1.0))
        for size, found, expected in zip(*(np.diff(each[places]) for each in running), strict=True)
    )
