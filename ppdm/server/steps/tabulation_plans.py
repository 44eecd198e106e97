"""Plan a study's tables and odds ratios within the budget of exact counts. They come first."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from itertools import accumulate

from ppdm.common.basics.errors import StudyFailed
from ppdm.common.model.study_config import StudyConfig
from ppdm.common.protocol.counts import count_budget
from ppdm.common.protocol.tabulation import (
    MAX_MODEL_CELLS,
    MAX_MODEL_TABLES,
    Tabulation,
    TabulationPlan,
)

_SHARE_BESIDE_MODELS = 0.6
_USUAL_ORDER = 3
_PEOPLE_PER_CELL = 10
"""Beyond the usual order, sparser tables would come close to listing the rows."""


def plan_tabulation(
    config: StudyConfig, widths: Mapping[str, int], label_holders: Sequence[str], people: int
) -> TabulationPlan:
    """At the highest order that the budget allows."""
    plan = TabulationPlan(widths=widths, label_holders=label_holders, order=2)
    least, budget = Tabulation(config, plan, people), count_budget(people)
    _check_affordable(least, budget)
    if config.kind == "joint":
        budget = int(budget * _SHARE_BESIDE_MODELS)
    widest = sorted(least.shape(least.variables), reverse=True)
    for order in range(len(widest), 2, -1):
        higher = Tabulation(config, plan.replace(order=order), people)
        is_dense = order <= _USUAL_ORDER or math.prod(widest[:order]) * _PEOPLE_PER_CELL <= people
        if is_dense and higher.model_tables <= MAX_MODEL_TABLES and higher.exact_counts() <= budget:
            return higher.plan
    # Some three-way tables still bring the fit nearer to the pooled one.
    share = _SHARE_BESIDE_MODELS if config.classifiers else 1
    left = count_budget(people) * share - least.exact_counts()
    costs = accumulate(map(least.interaction_counts, least.triples()))
    extra = sum(cost <= left for cost in costs)
    return plan.replace(extra=min(extra, MAX_MODEL_TABLES - least.model_tables))


def _check_affordable(least: Tabulation, budget: int) -> None:
    widths, covariates = least.plan.widths, least.config.odds_ratios
    widest = max(widths, key=widths.__getitem__)
    remedy = (
        f"Nothing was counted, and no row was released. In a new study, ask for fewer columns, or "
        f"ones with fewer bands: {widest!r} has {widths[widest]}."
    )
    if (needed := least.exact_counts()) > budget:
        asked = ["tables"] * bool(least.config.tables) + ["covariates"] * bool(covariates)
        raise StudyFailed(
            f"There are too many {' and '.join(asked)} for the budget of exact counts: they need "
            f"{needed:,}, and {least.people:,} matched people allow {budget:,}. {remedy}"
        )
    if (cells := math.prod(least.shape(least.variables))) > MAX_MODEL_CELLS:
        raise StudyFailed(
            f"There are too many covariates in odds_ratios: with the label, their bands make "
            f"{cells:,} combinations, and the limit is {MAX_MODEL_CELLS:,}. {remedy}"
        )
