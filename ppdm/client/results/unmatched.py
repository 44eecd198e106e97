"""Whether the people whom the matching left out differ in outcome. Only a label holder can tell."""

import numpy as np
from scipy.special import chdtrc

from ppdm.common.data.table import Categories, Positions
from ppdm.common.model.results import OutcomeRates

_SIGNIFICANCE = 0.01
_MIN_RELATIVE_DIFFERENCE = 0.1
"""Among millions of people every difference is significant, and most do not matter."""


def outcome_rates(label: Categories, matched: Positions) -> OutcomeRates | None:
    """Of the rarer of two classes, or else of the class that differs most surely."""
    inside = label.take(matched).counts()
    counts = np.stack([inside, label.counts() - inside])
    present = np.flatnonzero(counts.sum(axis=0))
    counts, sizes = counts[:, present], counts.sum(axis=1)
    if not sizes.all() or len(present) < 2:
        return None
    rates, overall = counts / sizes[:, None], counts.sum(axis=0) / sizes.sum()
    differences = np.abs(rates[0] - rates[1])
    chi_squared = differences**2 / (overall * (1 - overall) * (1 / sizes).sum())
    if len(present) == 2:
        shown, tests = int(counts[0, 1] <= counts[0, 0]), 1
    else:
        shown, tests = int(chi_squared.argmax()), len(present)
    is_significant = chdtrc(1, chi_squared[shown]) * tests < _SIGNIFICANCE
    return OutcomeRates(
        outcome=label.names[present[shown]],
        matched=rates[0, shown],
        unmatched=rates[1, shown],
        unmatched_people=sizes[1],
        differ=is_significant and differences[shown] > _MIN_RELATIVE_DIFFERENCE * overall[shown],
    )
