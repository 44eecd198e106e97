"""The risk of a person's earlier releases, when a party permits another copy.

Whoever holds the original table learns nothing about one release's rows from another, as each has
its own noise and order. So the chance that a person is linked in any of them is at most the sum of
their bounds. Each copy is held to the ceilings, and the sum is what is reported and judged.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ppdm.client.governance.repeats import Overlap
from ppdm.client.store.workspace import Workspace
from ppdm.common.model.metrics import PartyMetrics

_FIGURES = ("linkage", "most_exposed_class", "most_exposed_category")


@dataclass(frozen=True)
class EarlierRisk:
    studies: Sequence[str]
    own: dict[str, float]
    merged: dict[str, float]
    """Each earlier study's merged bound, by its uid."""

    @classmethod
    def of(cls, overlaps: Sequence[Overlap]) -> EarlierRisk:
        """Nothing unless a column is repeated, and then every release of these people counts."""
        found = overlaps if any(each.columns for each in overlaps) else ()
        own = {name: sum(_own(each.earlier, name) for each in found) for name in _FIGURES}
        merged = {each.earlier.uid: _merged(each.earlier) for each in found}
        return cls([each.study for each in found], own, merged)

    def added_to(self, metrics: PartyMetrics) -> PartyMetrics:
        if not self.studies:
            return metrics
        risk = metrics.risk
        sums = {n: min((getattr(risk, n) or 0) + own, 1) for n, own in self.own.items() if own}
        return metrics.replace(risk=risk.replace(**sums, linkage_ci=None))


def _own(earlier: Workspace, figure: str) -> float:
    """Of that release alone. One whose folder is lost may have exposed everyone."""
    if not earlier.exists or not (sent := earlier.record.release):
        return 1
    return getattr(sent.risk_alone or sent.metrics.risk, figure) or 0


def _merged(earlier: Workspace) -> float:
    if not earlier.exists or not (sent := earlier.record.release):
        return 1
    if plan := earlier.record.release_plan:
        return plan.bound
    reported = earlier.record.merged_bound or 1
    return 1 if reported == 1 else max(reported - sum(sent.earlier_bounds.values()), 0)
