"""What every reader must be told, whatever the figures are."""

from collections.abc import Sequence

from ppdm.common.model.metrics import PartyMetrics, Report
from ppdm.report.formatting import listed

MERGED_RISK = (
    "The merged table's risk is higher than any party's, as an attacker who knows several "
    "parties' columns has more to match on."
)
JOINT_BOUND = (
    "The joint bound is an average over all people, and a class may reach twice the ceiling. One "
    "unusual person can be at more risk. It covers this study's released rows, and neither its "
    "counts nor other studies."
)
NOT_DIFFERENTIAL_PRIVACY = (
    "The ceiling is not differential privacy. It bounds measured re-identification, not all that "
    "can be learned about a person."
)
_GROUPS_DO_NOT_SURVIVE = (
    "A party's own groups of k do not survive the merge: people who look alike at one party can "
    "be unique in the merged table."
)
_ADD_UP = "hiding failure and misses cost are both taken over all patterns, and add up to 1 (100%)."


def notes_for(report: Report) -> tuple[str, ...]:
    if report.is_counts_only:
        return ()
    return (
        _on_merging(report),
        NOT_DIFFERENTIAL_PRIVACY,
        *_on_groups(list(report.parties.values())),
        *_on_unmarked(report),
    )


def all_notes(report: Report) -> tuple[str, ...]:
    """Ours and the report's own, each once. A server cannot leave ours out."""
    return tuple(dict.fromkeys((*notes_for(report), *report.notes)))


def preview_notes(metrics: PartyMetrics, *, marked: bool, merged: bool) -> tuple[str, ...]:
    notes = [NOT_DIFFERENTIAL_PRIVACY]
    if merged:
        notes = [MERGED_RISK, *notes, *_on_groups([metrics])]
    if not marked:
        notes.append(_none_marked([metrics]))
    return tuple(notes)


def _on_merging(report: Report) -> str:
    joint = report.joint_risk
    if joint and joint.max_risk:
        return JOINT_BOUND
    linkages = [metrics.risk.linkage or 0.0 for metrics in report.parties.values()]
    if len(report.parties) == 1:
        return f"{MERGED_RISK} This study has one party, so here the two are the same."
    if joint and joint.linkage is not None and joint.linkage <= max(linkages, default=0.0):
        return f"{MERGED_RISK} That is the rule: here, the linkage measured on it was no higher."
    return MERGED_RISK


def _on_groups(releases: Sequence[PartyMetrics]) -> list[str]:
    return [_GROUPS_DO_NOT_SURVIVE] if any(each.has_groups for each in releases) else []


def _none_marked(releases: Sequence[PartyMetrics]) -> str:
    stays_at_home = any(each.risk.disclosure is not None for each in releases)
    return f"No {'released ' * stays_at_home}column is marked sensitive, so {_ADD_UP}"


def _on_unmarked(report: Report) -> list[str]:
    unmarked = [name for name, each in report.parties.items() if each.sensitive_patterns is None]
    if len(unmarked) == len(report.parties):
        return [_none_marked(list(report.parties.values()))]
    if unmarked:
        return [f"No column of {listed(unmarked)} is marked sensitive, so there {_ADD_UP}"]
    return []
