"""How the merged table stands: its linkage bound against the ceiling that applies to it."""

from __future__ import annotations

from dataclasses import dataclass

from ppdm.common.model.metrics import Report
from ppdm.common.model.options import DEFAULT_MAX_RISK, SUBGROUP_FACTOR
from ppdm.report.formatting import listed, percent
from ppdm.report.privacy_metrics import ShownMetric, Tone, risk_metrics


@dataclass(frozen=True)
class RiskRow:
    name: str
    metrics: tuple[ShownMetric, ...]
    tone: Tone
    standing: str


@dataclass(frozen=True)
class MergedRisk:
    ceiling: float
    """The joint ceiling or, in a plain study, the strictest of the parties'."""
    tone: Tone
    headline: str
    details: tuple[str, ...]
    rows: tuple[RiskRow, ...]
    """For the table of risks."""


def merged_risk(report: Report) -> MergedRisk:
    joint = report.joint_risk
    bound, found = (joint.bound, joint.linkage) if joint else (None, None)
    promised = joint.max_risk if joint else None
    ceiling = promised or min(
        (party.max_risk or DEFAULT_MAX_RISK for party in report.parties.values()),
        default=DEFAULT_MAX_RISK,
    )
    details = [_bound_sentence(report, bound)]
    if joint and joint.most_exposed_class is not None:
        limit = f", and its limit is {percent(SUBGROUP_FACTOR * promised)}" if promised else ""
        details.append(
            f"In the most exposed class the bound is {percent(joint.most_exposed_class)}{limit}."
        )
    if found is not None:
        details.append(f"An attack on the pooled table picked out {percent(found)}.")
    # Whatever the bound says, an attack that surely gets further has the last word.
    surely_found = (joint.linkage_ci or (found or 0.0,))[0] if joint else 0.0
    risk = surely_found if surely_found > ceiling else bound
    tone, standing, headline = _judged(risk, ceiling, is_joint=promised is not None)
    if promised is None and tone != "good":
        details.append("A study with max_joint_risk holds the merged table to a ceiling.")
    if promised is not None:
        released = sum(feature.released for feature in report.features)
        details.append(
            f"Of {len(report.features):,} columns, {released:,} left and "
            f"{len(report.features) - released:,} stayed at home."
        )
    rows = []
    if bound is not None:
        rows.append(RiskRow("Merged table", (ShownMetric("Linkage", bound, ""),), tone, standing))
    if joint and found is not None:
        attacked = tuple(risk_metrics(joint))
        rows.append(RiskRow("Merged, attacked", attacked, "neutral", "only a simulation can"))
    return MergedRisk(ceiling, tone, headline, tuple(details), tuple(rows))


def _judged(bound: float | None, ceiling: float, *, is_joint: bool) -> tuple[Tone, str, str]:
    limit = percent(ceiling)
    if bound is None:
        headline = "Each release met its ceiling, but the merged table has no bound."
        return "caution", "not bounded", headline
    if bound > ceiling and is_joint:
        headline = "The merged table is over the joint ceiling."
        return "bad", f"over the joint ceiling of {limit}", headline
    if bound > ceiling:
        headline = "Each release met its ceiling. The merged table does not."
        return "caution", f"over the parties' ceiling of {limit}", headline
    if bound > DEFAULT_MAX_RISK:
        usual = percent(DEFAULT_MAX_RISK)
        headline = f"The merged table is over the usual ceiling of {usual}."
        return "caution", f"within a raised ceiling of {limit}, over the usual {usual}", headline
    if is_joint:
        headline = f"The merged table is under the joint ceiling of {limit}."
        return "good", f"within the joint ceiling of {limit}", headline
    headline = "Each release met its ceiling, and so does the merged table."
    return "good", f"within the parties' ceiling of {limit}", headline


def _bound_sentence(report: Report, bound: float | None) -> str:
    if bound is not None:
        return (
            "In the merged table, an attacker who knows every party's true values can pick out at "
            f"most {percent(bound)} of people."
        )
    releasing = {n: party for n, party in report.parties.items() if party.released_columns != 0}
    unbounded = [name for name, party in releasing.items() if not party.risk.is_bounded]
    if unbounded:
        why = f"the method or the ppdm of {listed(unbounded, 3)} cannot state its likelihood"
    else:
        why = "that takes an audit"
    return f"The merged table's risk has no bound, as {why}. It can be far above any party's."
