"""In plain words: what a study's released rows exposed."""

from collections.abc import Callable

from ppdm.common.basics.text import counted
from ppdm.common.model.metrics import PartyMetrics, PatternMetrics, Report
from ppdm.common.model.options import DEFAULT_MAX_DISCLOSURE, DEFAULT_MAX_RISK
from ppdm.report.formatting import listed, percent
from ppdm.report.merged_risk import merged_risk
from ppdm.report.privacy_metrics import (
    Tone,
    ceiling_status,
    discloses_too_much,
    is_measured,
    is_over_ceiling,
    is_over_disclosure,
)
from ppdm.report.verdict import Answer

_DISCLOSED = "A sensitive column at {} is disclosed beyond its limit."
_NO_CEILING = "No ceiling was enforced at {}."
# The gravest first.
_FAULTS: tuple[tuple[str, Callable[[PartyMetrics], bool]], ...] = (
    ("True values were released by {}.", lambda party: party.method == "none"),
    ("The risk at {} is over its ceiling.", is_over_ceiling),
    (_DISCLOSED, is_over_disclosure),
    (
        f"The risk at {{}} is over the usual ceiling of {percent(DEFAULT_MAX_RISK)}.",
        lambda party: party.risk.highest > DEFAULT_MAX_RISK,
    ),
    (
        f"Disclosure at {{}} is over the usual limit of {percent(DEFAULT_MAX_DISCLOSURE)}.",
        discloses_too_much,
    ),
    ("No risk could be measured at {}.", lambda party: not is_measured(party.risk)),
    (_NO_CEILING, lambda party: party.max_risk is None),
)


def exposure_answer(report: Report, reader: str | None) -> Answer:
    parties = {n: p for n, p in report.parties.items() if p.released_columns != 0}
    details: list[str] = []
    measured = {name: each.risk.highest for name, each in parties.items() if is_measured(each.risk)}
    if measured:
        highest = max(measured, key=measured.__getitem__)
        line = f"The highest risk measured at a party is {percent(measured[highest])} ({highest})."
        if reader in measured and reader != highest:
            line += f" Yours is {percent(measured[reader])}."
        details.append(line)
    tone, headline = _exposed_headline(parties)
    unbounded = [name for name, each in parties.items() if each.max_risk is None]
    if unbounded and (no_ceiling := _NO_CEILING.format(_who(unbounded, parties))) != headline:
        details.append(no_ceiling)
    merged = merged_risk(report)
    if merged.tone == "bad" or (tone == "good" and (report.joint_risk or len(report.parties) > 1)):
        tone, headline = merged.tone, merged.headline
    if report.joint_risk or len(report.parties) > 1:
        details[:0] = merged.details
    if tone != "bad" and (disclosed := _disclosed_otherwise(report)):
        tone, headline = "bad", disclosed
    details += _on_disclosure(report)
    details += _on_sensitive(report.patterns)
    return Answer("What it exposed", tone, headline, tuple(details))


def _exposed_headline(parties: dict[str, PartyMetrics]) -> tuple[Tone, str]:
    tone: Tone = (
        "bad" if any(ceiling_status(p).tone == "bad" for p in parties.values()) else "caution"
    )
    for words, applies in _FAULTS:
        if names := [name for name, metrics in parties.items() if applies(metrics)]:
            return tone, words.format(_who(names, parties))
    if not parties:
        return "caution", "The report names no party."
    return "good", "Each party's release met its ceiling."


def _who(names: list[str], parties: dict[str, PartyMetrics]) -> str:
    return "every party" if len(names) == len(parties) > 1 else listed(names, 3)


def _disclosed_otherwise(report: Report) -> str | None:
    """By a label that leaves alone, or by the columns of several parties together."""
    if names := [name for name, each in report.parties.items() if is_over_disclosure(each)]:
        return _DISCLOSED.format(_who(names, report.parties))
    stated = (each.max_disclosure for each in report.parties.values() if each.max_disclosure)
    merged = report.joint_risk.disclosure if report.joint_risk else None
    if len(report.parties) > 1 and merged and merged > min(stated, default=DEFAULT_MAX_DISCLOSURE):
        return "The merged table discloses a sensitive column beyond its limit."
    return None


def _on_disclosure(report: Report) -> list[str]:
    parties, merged = report.parties, report.joint_risk.disclosure if report.joint_risk else None
    found = {n: p.risk.disclosure for n, p in parties.items() if p.risk.disclosure is not None}
    if not found:
        return []
    highest = max(found, key=found.__getitem__)
    line = f"The highest disclosure of a sensitive column is {percent(found[highest])} ({highest})."
    if len(parties) == 1:
        return [line]
    if merged is None:
        return [line, "Other parties' columns can add to it, which nobody can measure here."]
    return [line, f"With every party's columns it is {percent(merged)}."]


def _on_sensitive(patterns: PatternMetrics) -> list[str]:
    if not patterns.sensitive_patterns or patterns.hiding_failure is None:
        return []
    sensitive = counted(patterns.sensitive_patterns, "sensitive pattern")
    return [f"Of {sensitive}, {percent(patterns.hiding_failure)} can still be found."]
