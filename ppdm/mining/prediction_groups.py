"""Group the test people by what a tree predicts, for a label of ordered bands."""

import numpy as np

from ppdm.common.data.table import Floats, Positions
from ppdm.common.model.metrics import PredictionGroup, RiskBands

_MAX_GROUPS = 100


def prediction_groups(
    shares: Floats, predicted: Positions, people: Positions, min_leaf: int
) -> tuple[PredictionGroup, ...]:
    """From each leaf's probabilities, predicted class and test people by class.

    Leaves with like predictions are pooled to at least `min_leaf` people. No group straddles two
    predicted classes, so set against the confusion matrix, none leaves a smaller one over.
    """
    sizes, groups = people.sum(axis=1), []
    least = max(min_leaf, sizes.sum() // _MAX_GROUPS)
    order = np.argsort(shares @ np.arange(shares.shape[1]), kind="stable")
    for band in np.unique(predicted[sizes > 0]):
        leaves = order[(predicted[order] == band) & (sizes[order] > 0)]
        running, start, pooled = np.cumsum(sizes[leaves]), 0, 0
        for end, so_far in enumerate(running, 1):
            if end == len(leaves) or min(so_far - pooled, running[-1] - so_far) >= least:
                own, start, pooled = leaves[start:end], end, so_far
                mean = np.average(shares[own], axis=0, weights=sizes[own]).clip(0, 1)
                groups.append(PredictionGroup(people=people[own].sum(axis=0), shares=mean))
    return tuple(groups)


def groups_of_two_classes(risks: RiskBands, outcome: int) -> tuple[PredictionGroup, ...]:
    """The risk bands themselves, as a second grouping could be differenced against them."""
    step = 1 if outcome else -1
    return tuple(
        PredictionGroup(
            people=(band.people - band.cases, band.cases)[::step],
            shares=(1 - band.predicted, band.predicted)[::step],
        )
        for band in risks.bands
    )
