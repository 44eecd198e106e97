"""The merged table's linkage bound, from the masked densities that end the audit's answers."""

from __future__ import annotations

import math

from ppdm.common.data.table import Floats
from ppdm.common.model.metrics import JointRisk, Report
from ppdm.common.model.row_queries import grid_for
from ppdm.measures.linkage.bound import linkage_bound
from ppdm.secure.densities import DRAWS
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


def with_merged_bound(study: Study, report: Report, densities: Floats) -> Report:
    measured = linkage_bound(densities, study.matched_rows)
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
