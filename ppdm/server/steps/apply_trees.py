"""A `model_from` study: the earlier trees predict everyone, and nothing is trained."""

import numpy as np

from ppdm.common.basics.errors import StudyFailed
from ppdm.common.basics.files import replacing
from ppdm.common.basics.versions import library_versions
from ppdm.common.model.metrics import AuditMetrics, JointPatterns, ModelMetrics, RowCounts
from ppdm.common.model.predictions import write_predictions
from ppdm.server.merge import Merge
from ppdm.server.results import StoredResults
from ppdm.server.steps.base import Handler
from ppdm.server.steps.mine import merge_warnings
from ppdm.server.study import Study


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
        parties=merge.party_metrics(),
        patterns=JointPatterns(),
        audit=AuditMetrics(reason=reason, exact_counts=0),
        models={
            name: ModelMetrics(leaves=len(tree.leaves), reason=reason)
            for name, tree in earlier.trees.items()
        },
        settings=earlier.report.settings
        | study.config.model_dump(mode="json", include={"model_from", "id_matching", "parties"}),
        versions=library_versions(),
        warnings=tuple(merge_warnings(study, merge)),
    )
    earlier.replace(report=report, costs={}).save(study.results_file)


HANDLER = Handler(conclude=_conclude, is_heavy=True)
