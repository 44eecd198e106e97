"""The merged table's linkage bound, from the masked densities that end the audit's answers."""

from __future__ import annotations

import math

import numpy as np

from ppdm.common.model.metrics import JointRisk, Report
from ppdm.common.model.row_queries import grid_for
from ppdm.measures.linkage.bound import class_bound, linkage_bound
from ppdm.secure.densities import Draws
from ppdm.server.store.merge import Merge
from ppdm.server.store.study import Study

_STANDARD_ERRORS = 3


def audit_grid(study: Study, merge: Merge) -> float | None:
    """None where a party's method states no likelihood."""
    manifests = merge.manifests
    releasing = [party for party, manifest in manifests.items() if manifest.features]
    if not all(manifests[party].metrics.risk.is_bounded for party in releasing):
        return None
    return grid_for(len({study.label_holders[0], *releasing}))


def with_merged_bound(study: Study, report: Report, draws: Draws) -> Report:
    """The audit's figures are of the settings that the parties used."""
    joint, people = report.joint_risk or JointRisk(), study.matched_rows
    bound, labelled = linkage_bound(draws["density"], people), draws[draws["class"] > 0]
    fewest = np.bincount(labelled["class"], minlength=len(report.classes) + 1)[1:].min()
    of_class = class_bound(labelled["density"], labelled["class"], people) if fewest else 1.0
    releasing = {feature.party for feature in report.features if feature.released}
    if joint.bound is None and len(releasing) == 1 and releasing <= set(study.label_holders):
        own = report.parties[releasing.pop()].risk  # The merged table is this party's release.
        joint = joint.replace(bound=own.linkage, most_exposed_class=own.most_exposed_class)
    joint = joint.replace(
        bound=_reconciled(joint.bound, bound, len(draws)),
        most_exposed_class=_reconciled(joint.most_exposed_class, of_class, max(fewest, 1)),
    )
    return report.replace(joint_risk=joint)


def _reconciled(earlier: float | None, measured: float, draws: int) -> float:
    """The earlier stands unless they differ beyond chance. Taking the lower would pick out luck."""
    chance = _STANDARD_ERRORS * math.sqrt(2 * max(measured * (1 - measured), 1 / draws) / draws)
    return earlier if earlier is not None and abs(measured - earlier) <= chance else measured
