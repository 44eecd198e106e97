"""The merged table's linkage bound, from the masked densities that end the audit's answers."""

from __future__ import annotations

import math

import numpy as np

from ppdm.common.model.metrics import JointRisk, Report
from ppdm.common.protocol.audit import AuditPlan
from ppdm.common.protocol.calibration import (
    DRAWS,
    SCORE_TYPE,
    SCORES_BYTES,
    grid_for,
    summed_scores,
)
from ppdm.measures.linkage.bound import linkage_bound
from ppdm.server.store.merge import Merge
from ppdm.server.store.study import Study

_STANDARD_ERRORS = 3


def audit_grid(study: Study, merge: Merge) -> float | None:
    """None where a party cannot give scores: it is release 1, or states no likelihood."""
    manifests = merge.manifests
    if any(manifest.item_widths is None for manifest in manifests.values()):
        return None
    releasing = [party for party, manifest in manifests.items() if manifest.features]
    if not all(manifests[party].metrics.risk.is_bounded for party in releasing):
        return None
    return grid_for(len({study.label_holders[0], *releasing}))


def with_merged_bound(study: Study, report: Report, plan: AuditPlan) -> Report:
    assert plan.grid is not None
    uploads = (
        np.fromfile(
            study.file_of(party, "answers"),
            SCORE_TYPE,
            DRAWS,
            offset=plan.answers_size(party) - SCORES_BYTES,
        )
        for party in study.participants
    )
    measured = linkage_bound(summed_scores(uploads, plan.grid), study.matched_rows)
    joint = report.joint_risk or JointRisk()
    earlier = joint.bound if joint.bound is not None else _bound_of_only_release(study, report)
    return report.replace(joint_risk=joint.replace(bound=_reconciled(earlier, measured)))


def _bound_of_only_release(study: Study, report: Report) -> float | None:
    """Where all released columns are one label holder's, the merged table is its release."""
    releasing = {feature.party for feature in report.features if feature.released}
    if len(releasing) == 1 and releasing <= set(study.label_holders):
        return report.parties[releasing.pop()].risk.linkage
    return None


def _reconciled(earlier: float | None, measured: float) -> float:
    """Both bound the same table. The lower stands, unless the new one is too far above for chance.

    The new one is of the settings that the parties used, so it is lower where they added noise.
    """
    if earlier is None:
        return measured
    chance = _STANDARD_ERRORS * math.sqrt(2 * measured * (1 - measured) / DRAWS)
    return earlier if earlier < measured <= earlier + chance else measured
