"""What a person's earlier releases have used up of the ceilings, when one is repeated.

Whoever holds the original table learns nothing about one release's rows from another, as each has
its own noise and order. So the chance that a person is linked in any of them is at most the sum of
their bounds, and that sum is what is held to the ceilings and reported.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

from ppdm.client.governance.repeats import Overlap
from ppdm.client.store.record import Record
from ppdm.client.store.workspace import Workspace
from ppdm.common.basics.errors import PrivacyRefusal
from ppdm.common.basics.names import quoted
from ppdm.common.model.metrics import PartyMetrics
from ppdm.common.model.options import SUBGROUP_FACTOR, Protection

_FIGURES = {
    "linkage": 1,
    "most_exposed_class": SUBGROUP_FACTOR,
    "most_exposed_category": SUBGROUP_FACTOR,
}
"""Each with the multiple of the ceiling that it may reach."""
_LEAST_ROOM = 0.1
"""Of a ceiling. With less, a release would be nothing but noise."""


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

    def check_room(self, record: Record, planned: float = 0) -> None:
        """`planned` is a joint study's own merged bound, once that is known."""
        merged, ceiling = sum(self.merged.values()), record.config.max_joint_risk
        if record.config.kind == "joint" and merged + (planned or _LEAST_ROOM * ceiling) > ceiling:
            remedy = "ask the operator for a study with max_joint_risk ="
            raise self._refusal("the merged table", merged, ceiling, remedy)
        if (ceiling := record.options.max_risk or 1) < 1 and self._used > (
            1 - _LEAST_ROOM
        ) * ceiling:
            raise self._refusal("this party's columns", self._used, ceiling, "give --max-risk")

    def within_the_rest(self, protection: Protection) -> Protection:
        if not self.studies or protection.max_risk in (None, 1):
            return protection
        return protection.replace(max_risk=(protection.max_risk or 1) - self._used)

    def added_to(self, metrics: PartyMetrics, max_risk: float | None) -> PartyMetrics:
        if not self.studies:
            return metrics
        risk = metrics.risk
        sums = {n: min((getattr(risk, n) or 0) + own, 1) for n, own in self.own.items() if own}
        return metrics.replace(risk=risk.replace(**sums, linkage_ci=None), max_risk=max_risk)

    @property
    def _used(self) -> float:
        return max(self.own[name] / factor for name, factor in _FIGURES.items())

    def _refusal(self, what: str, used: float, ceiling: float, remedy: str) -> PrivacyRefusal:
        enough = min(math.ceil(100 * (used + ceiling)) / 100, 1)
        return PrivacyRefusal(
            f"A ceiling covers all of a person's releases. For {what}, {quoted(self.studies)} "
            f"already used {min(used, 1):.3f} of {ceiling:g}, so no row was sent. Drop the "
            f"repeated columns or, to accept the higher risk, {remedy} {enough:g}."
        )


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
