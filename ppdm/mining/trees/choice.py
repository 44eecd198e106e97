"""Which column each node splits on. Among equals, the first column wins."""

import numpy as np

from ppdm.common.data.table import Flags, Floats, Positions
from ppdm.mining.trees.entries import TrainingRows
from ppdm.mining.trees.growth import (
    C45,
    IMPROVED_ID3,
    SLACK,
    TIE,
    Growth,
    Records,
    gini,
    multiway_chance_gain,
    subset_chance_gain,
)

NO_COLUMN = -1
_BIT = np.log(2)


def choose_columns(
    found: Records, counts: Floats, growth: Growth, sample: TrainingRows, total_weight: float
) -> Positions:
    weights, gains, slack = counts.sum(axis=1), found["gain"], TIE
    categories = sample.categories
    is_category = (categories > 0)[:, None]
    if growth.allows_for_chance and is_category.any():
        # Or a code with many values, such as a postcode, would be learned by heart.
        by_chance = multiway_chance_gain if growth.algorithm == C45 else subset_chance_gain
        chance = growth.copies * by_chance(found["choices"], counts, sample.class_weights)
        gains = gains - is_category * chance
        gains[is_category & (gains < 0)] = -np.inf
    if growth.algorithm == C45:
        merits = _gain_ratios(
            found, gains, weights, is_category, _sets_average(categories, total_weight)
        )
        slack = SLACK
    elif growth.algorithm == IMPROVED_ID3:
        # Ilavarasi and Sathiyabhama's equation 19. Its 2·f·t / (f + t) is Gini impurity.
        # The floor lets the fewest branches win among splits that leave none.
        left_over = np.maximum((gini(counts) - gains) / weights, 2 * TIE)
        merits = -np.maximum(found["width"], 2) * left_over
    else:
        merits = gains / weights
    best = merits.max(axis=0)
    return np.where(best > -np.inf, np.argmax(merits >= best - slack, axis=0), NO_COLUMN)


def _gain_ratios(
    found: Records, gains: Floats, weights: Floats, is_category: Flags, averaged: Flags
) -> Floats:
    """Each column's gain ratio, or -inf where its gain is below the average."""
    cost_of_cut = np.where(is_category, 0, np.log(np.maximum(found["choices"], 1)))
    gains = (gains - cost_of_cut) / weights / _BIT
    allowed = np.where(is_category, gains > -np.inf, gains > SLACK)
    counted = allowed & averaged[:, None]
    with np.errstate(divide="ignore", invalid="ignore"):
        average = np.where(counted, gains, 0).sum(axis=0) / counted.sum(axis=0)
        ratios = gains / (found["split_information"] / weights / _BIT)
    return np.where(allowed & (gains >= average - 1e-3) & (ratios > SLACK), ratios, -np.inf)


def _sets_average(categories: Positions, total_weight: float) -> Flags:
    """A column with nearly a category for each row would lift the average out of reach."""
    modest = categories < 0.3 * total_weight
    return modest if modest.any() else ~modest
