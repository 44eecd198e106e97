"""A `model_from` study: the earlier trees predict everyone, and nothing is trained."""

import numpy as np

from ppdm.common.basics.errors import StudyFailed
from ppdm.common.basics.files import replacing
from ppdm.common.basics.versions import library_versions
from ppdm.common.model.metrics import AuditMetrics, JointPatterns, ModelMetrics, RowCounts
from ppdm.common.model.predictions import write_predictions
from ppdm.common.model.study_config import MATCHING_KEYS
from ppdm.server.steps.base import Handler
from ppdm.server.steps.matching.matches import matching_of
from ppdm.server.steps.mine import merge_warnings
from ppdm.server.steps.scoring_plans import models_left_out
from ppdm.server.store.merge import Merge
from ppdm.server.store.results import StoredResults
from ppdm.server.store.study import Study

_OWN_SETTINGS = {"model_from", *MATCHING_KEYS, "parties", "max_joint_risk", "purpose"}


def _conclude(study: Study) -> None:
    earlier = StoredResults.load(study.earlier_results_file)
    merge, rows = Merge(study), study.matched_rows
    used = {feature.name: feature for tree in earlier.trees.values() for feature in tree.features}
    table = merge.features(np.arange(rows), used)
    for name, feature in used.items():
        if name not in table or (table[name].kind == "category") != (feature.kind == "category"):
            raise StudyFailed(
                f"The trees of {study.config.model_from!r} need {feature.party}'s column "
                f"{feature.column!r} as a {feature.kind}, and its new release has none."
            )
    with replacing(study.predictions_file) as file:
        write_predictions(file, {n: tree.probabilities(table) for n, tree in earlier.trees.items()})
    reason = (
        f"Nothing was trained: the trees and their scores are those of {study.config.model_from!r}."
    )
    report = earlier.report.replace(
        study=study.name,
        rows=RowCounts(matched=rows, train=0, test=0, unlabelled=rows),
        matching=matching_of(study),
        parties=merge.party_metrics(),
        patterns=JointPatterns(),
        joint_risk=None,  # The earlier study's bound is not of this table.
        audit=AuditMetrics(reason=reason, exact_counts=0),
        models={
            name: ModelMetrics(leaves=len(tree.leaves), reason=reason)
            for name, tree in earlier.trees.items()
        },
        settings=earlier.report.settings
        | study.config.model_dump(mode="json", include=_OWN_SETTINGS),
        versions=library_versions(),
        warnings=(_cost_of_noise(earlier), *_left_out(earlier), *merge_warnings(study, merge)),
    )
    earlier.replace(report=report, costs={}, is_scored=False).save(study.results_file)


def _cost_of_noise(earlier: StoredResults) -> str:
    costs = []
    for name in earlier.trees:
        metrics = earlier.report.models[name]
        if released := metrics.on_released:
            true = metrics.on_original
            against = f", against {true.accuracy:.1%} from true values" if true else ""
            costs.append(
                f"{name} was right for {released.accuracy:.1%} from released rows{against}"
            )
    return (
        "These predictions are made from noisy rows, which costs accuracy. In "
        f"{earlier.report.study!r}, {'; '.join(costs)}. A small batch gets more noise, and loses "
        "more. `ppdm-client score` applies the same models to true values, and sends no row."
    )


def _left_out(earlier: StoredResults) -> list[str]:
    reasons = dict.fromkeys(earlier.linear, "model_from takes trees alone. `ppdm-client score` can")
    reasons |= models_left_out(earlier)
    return [f"{name} cannot be applied: {reason}." for name, reason in reasons.items()]


HANDLER = Handler(conclude=_conclude, is_heavy=True)
