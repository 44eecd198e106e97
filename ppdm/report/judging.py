"""Every model is judged in one way: by its AUC, with that figure's 95% interval."""

from __future__ import annotations

import math
from collections.abc import Container
from dataclasses import dataclass

import numpy as np

from ppdm.common.model.metrics import Interval, Performance, Report, RiskScores
from ppdm.common.model.results import Results
from ppdm.measures.utility.risk_scores import Z_95, error_of_mean

COMBINED, ALONE = "combined", "alone"
_RARE_SHARE = 0.15


@dataclass(frozen=True)
class Judged:
    name: str
    scores: RiskScores
    auc: float
    interval: Interval
    on_true_values: bool

    @property
    def beats_chance(self) -> bool:
        return self.interval[0] > 0.5

    @property
    def decisions(self) -> Performance | None:
        """Accuracy and its kin, unless one class is so common that guessing it looks accurate."""
        if isinstance(self.scores, Performance) and self.scores.majority_rate < 1 - _RARE_SHARE:
            return self.scores
        return None


def judged(name: str, scores: RiskScores | None, *, on_true_values: bool = True) -> Judged | None:
    if scores is None or scores.auc is None:
        return None
    interval = scores.auc_ci or _interval_from_sizes(scores.auc, scores)
    return Judged(name, scores, scores.auc, interval, on_true_values)


def judged_models(report: Report) -> dict[str, Judged]:
    """On true values where there are such scores, or else on the released rows."""
    found = [
        judged(name, each.on_original or each.on_released, on_true_values=bool(each.on_original))
        for name, each in report.models.items()
    ]
    if (own := report.combined) and has_partners(report):
        found.insert(0, judged(COMBINED, own))
    return {model.name: model for model in found if model}


def has_partners(report: Report) -> bool:
    """Sites are one party. With no other, `combined` is the same model as alone."""
    parties = report.settings.get("parties")
    return len(parties if isinstance(parties, list) else report.parties) > 1


def best_model(report: Report, among: Container[str] | None = None) -> Judged | None:
    """A score on noisy rows never competes with one on true values, nor luck with a sure one."""
    models = (m for name, m in judged_models(report).items() if among is None or name in among)
    return max(models, key=lambda m: (m.on_true_values, m.beats_chance, m.auc), default=None)


def model_alone(report: Report) -> Judged | None:
    """A label holder's boosting, or in a study without a scorecard the best of its own models."""
    own = report.alone or {}
    found = (
        judged(ALONE, each) for each in ([own["boosted"]] if "boosted" in own else own.values())
    )
    return max(filter(None, found), key=lambda model: model.auc, default=None)


def event_of(results: Results, model: str = "") -> str | None:
    """The class of two that the study's risks are about, or this model's."""
    report = results.report
    if len(report.classes) != 2:
        return None
    ranked = {name: m.risk_bands.outcome for name, m in report.models.items() if m.risk_bands}
    named: list[object] = [ranked.get(model), report.event]
    named += [results.scorecard and results.scorecard.cards[0].outcome, *ranked.values()]
    named += [each.outcome for each in (report.odds_model, report.hazard_model) if each]
    named.append(report.settings.get("event"))
    for tree in results.trees.values():
        named.append(
            tree.classes[np.argmin(np.divide(tree.nodes[0].weights, tree.class_weights or 1))]
        )
    return next((str(name) for name in named if name in report.classes), None)


def is_balanced(report: Report) -> bool:
    return report.settings.get("class_weight") == "balanced"


def _interval_from_sizes(auc: float, scores: RiskScores) -> Interval:
    """By Hanley and McNeil's formula, for a score that was stored without its interval."""
    if not isinstance(scores, Performance):
        return 0.0, 1.0
    sizes = sorted(each.rows for each in scores.per_class.values() if each.rows)
    errors = []
    for cases in sizes if len(sizes) > 2 else sizes[:1]:
        others = max(scores.rows - cases, 1)
        area = (auc * cases + 0.5) / (cases + 1)  # So that a perfect score has an error too.
        among_cases, among_others = area / (2 - area) - area**2, 2 * area**2 / (1 + area) - area**2
        variance = area * (1 - area) + (cases - 1) * among_cases + (others - 1) * among_others
        errors.append(math.sqrt(variance / (cases * others)))
    reach = Z_95 * error_of_mean(np.array(errors or [1.0]))
    return max(auc - reach, 0.0), min(auc + reach, 1.0)
