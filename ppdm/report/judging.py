"""What a model's scores do and do not show."""

from __future__ import annotations

import math
from dataclasses import dataclass

from ppdm.common.model.metrics import ClassPerformance, ModelMetrics, Performance, Report
from ppdm.common.model.results import Results

RARE_SHARE = 0.1
Z_95 = 1.96


@dataclass(frozen=True)
class Judged:
    name: str
    metrics: ModelMetrics
    scores: Performance
    """On the test rows' true values where the audit gave those, else on the released ones."""
    baseline: Performance | None

    @property
    def on_true_values(self) -> bool:
        return self.metrics.on_original is not None

    @property
    def beats_majority(self) -> bool:
        """Beyond what the luck of the test rows explains."""
        return min(self.scores.accuracy, self.scores.accuracy_ci[0]) > self.scores.majority_rate

    @property
    def classes(self) -> dict[str, ClassPerformance]:
        """Those with test rows, the commonest first."""
        tested = [(name, each) for name, each in self.scores.per_class.items() if each.rows]
        return dict(sorted(tested, key=lambda pair: -pair[1].rows))

    @property
    def is_lopsided(self) -> bool:
        """Whether all the other outcomes together are rare beside the commonest."""
        return len(self.classes) > 1 and self.scores.majority_rate >= 1 - RARE_SHARE

    @property
    def ranks_above_chance(self) -> bool:
        """Whether the AUC is beyond a coin's, by the Mann-Whitney test on the two main classes."""
        sizes = [each.rows for each in self.classes.values()][:2]
        if self.scores.auc is None or len(sizes) < 2:
            return False
        error = math.sqrt((sizes[0] + sizes[1] + 1) / (12 * sizes[0] * sizes[1]))
        return self.scores.auc > 0.5 + Z_95 * error

    @property
    def weakest_class(self) -> tuple[str, ClassPerformance] | None:
        return min(self.classes.items(), key=lambda pair: pair[1].recall or 0.0, default=None)

    def falls_short_of(self, share: float) -> bool:
        """Whether it keeps less than this share of the baseline's score."""
        if self.baseline is None:
            return False
        if self.is_lopsided and self.scores.auc is not None and self.baseline.auc is not None:
            return self.scores.auc < share * self.baseline.auc
        return self.scores.accuracy < share * self.baseline.accuracy


def judged_models(report: Report) -> list[Judged]:
    """The models that have scores, in the report's order."""
    return [
        Judged(name, metrics, scores, (report.baseline or {}).get(name))
        for name, metrics in report.models.items()
        if isinstance(scores := metrics.on_original or metrics.on_released, Performance)
    ]


def best_model(report: Report) -> Judged | None:
    """By accuracy, or by AUC where accuracy is not what the models were after."""
    models = judged_models(report)
    if is_balanced(report) or any(model.is_lopsided for model in models):
        return max(models, key=lambda model: model.scores.auc or 0.0, default=None)
    return max(models, key=lambda model: model.scores.accuracy, default=None)


def best_tree(results: Results) -> Judged | None:
    """The scored tree that ranks best where there are two classes, or else the most accurate."""
    trees = [model for model in judged_models(results.report) if model.name in results.trees]
    if len(results.report.classes) == 2:
        return max(trees, key=lambda model: model.scores.auc or 0.0, default=None)
    return max(trees, key=lambda model: model.scores.accuracy, default=None)


def is_balanced(report: Report) -> bool:
    return report.settings.get("class_weight") == "balanced"


def borrowed_from(report: Report) -> str | None:
    """The earlier study whose models this one only applied."""
    study = report.settings.get("model_from")
    return study if isinstance(study, str) else None
