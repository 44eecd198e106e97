"""Each privacy figure as it is shown: its name, how to read it, and why it may be absent."""

from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

from ppdm.common.model.metrics import Interval, PartyMetrics, PatternMetrics, Report, Risk
from ppdm.common.model.options import DEFAULT_MAX_DISCLOSURE, DEFAULT_MAX_RISK
from ppdm.report.formatting import percent, sentence

Tone: TypeAlias = Literal["neutral", "good", "caution", "bad"]

_MEANINGS = {
    "Linkage": "The share of people whose own released row is picked out by an attacker who holds "
    "their true values; lower is safer. For noise it is a bound on every such attacker.",
    "Interval": "The share of numbers that the same attacker recovers to within a few hundredths "
    "of the column's standard deviation; lower is safer.",
    "Disclosure": "How surely a released row gives away a value of a sensitive column: at 0% a "
    "classifier does no better than a blind guess, and at 100% it names just those who hold it.",
    "Hiding failure": "The share of the sensitive patterns that can still be found in the "
    "release; at 0% all are hidden.",
    "Misses cost": "The share of the other patterns that the release has lost; at 0% all survived.",
    "Artifactual patterns": "The share of the release's patterns that are not in the original; "
    "at 0% sanitizing made none up.",
    "Information loss": "How surely the release's means, variances, correlations and quantiles can "
    "be told from the original's; it rises with the number of rows, and 0% is best.",
    "Unchanged columns": "The share of released columns that equal the original; a released "
    "label always does.",
}
_NOT_REPORTED = "not reported"
_NONE_SAMPLED = "the pairs of columns that were counted hold no such pattern"


@dataclass(frozen=True)
class ShownMetric:
    name: str
    value: float | None
    reason: str
    """Why there is no value, if there is none."""
    interval: Interval | None = None


@dataclass(frozen=True)
class CeilingStatus:
    """How a release stands against its ceiling."""

    tone: Tone
    words: str


def meanings(*names: str) -> list[tuple[str, str]]:
    return [(name, _MEANINGS[name]) for name in names]


def risk_metrics(risk: Risk) -> list[ShownMetric]:
    no_numbers = "no numeric column has more than 10 distinct values to recover"
    return [
        ShownMetric("Linkage", risk.linkage, "there is nothing to link on", risk.linkage_ci),
        ShownMetric("Interval", risk.interval, no_numbers, risk.interval_ci),
    ]


def disclosure_metric(metrics: PartyMetrics) -> ShownMetric:
    reason = "no column is marked sensitive"
    if metrics.sensitive_patterns is not None:  # Release 1's reports state no limit.
        stated = metrics.max_disclosure is not None
        reason = "no sensitive value sets people apart" if stated else _NOT_REPORTED
    return ShownMetric("Disclosure", metrics.risk.disclosure, reason)


def loss_metrics(metrics: PartyMetrics) -> list[ShownMetric]:
    return [
        ShownMetric("Information loss", metrics.information_loss, "no numeric column varies"),
        ShownMetric("Unchanged columns", metrics.unchanged_columns, "no column was released"),
    ]


def shown_patterns(metrics: PatternMetrics, absent: str = _NOT_REPORTED) -> list[ShownMetric]:
    no_hiding = no_misses = absent
    if metrics.original_patterns == 0:
        no_hiding = no_misses = "the original has no patterns"
    elif metrics.sensitive_patterns == 0:
        no_hiding = "no pattern touches a sensitive column"
    elif metrics.original_patterns and metrics.sensitive_patterns == metrics.original_patterns:
        no_misses = "every pattern touches a sensitive column"
    no_artifacts = "the release has no patterns" if metrics.released_patterns == 0 else absent
    return [
        ShownMetric("Hiding failure", metrics.hiding_failure, no_hiding),
        ShownMetric("Misses cost", metrics.misses_cost, no_misses),
        ShownMetric("Artifactual patterns", metrics.artifactual_patterns, no_artifacts),
    ]


def joined_patterns(report: Report) -> list[ShownMetric]:
    if report.audit.reason:
        return shown_patterns(PatternMetrics(), "no audit")
    patterns = report.patterns
    intervals = (
        patterns.hiding_failure_ci,
        patterns.misses_cost_ci,
        patterns.artifactual_patterns_ci,
    )
    is_sampled = (report.audit.counted_pairs or 0) < (report.audit.pairs or 0)
    return [
        replace(metric, interval=interval, reason=_NONE_SAMPLED if is_sampled else metric.reason)
        for metric, interval in zip(shown_patterns(patterns), intervals, strict=True)
    ]


def audit_sentence(report: Report) -> str:
    audit = report.audit
    if audit.reason:
        return (
            "There was no audit, so the joined table's patterns and the models were not checked "
            f"against the true values. The reason: {sentence(audit.reason)}"
        )
    if audit.sampled:
        return (
            f"The audit took a sample of {audit.rows:,} of the {report.rows.matched:,} rows, so "
            "its figures are estimates."
        )
    return f"The audit counted on the true values of {audit.rows:,} rows."


def audited_columns(report: Report) -> str:
    """What the joined table's patterns leave out."""
    audit, columns = report.audit, len(report.features) + 1
    if audit.reason:
        return ""
    parts = []
    if audit.columns < columns:
        which = "those that were released" if audit.pairs is not None else "the best ranked"
        parts.append(
            f"The joined table's patterns cover {audit.columns:,} of its {columns:,} columns: "
            f"the label, the sensitive ones, then {which}."
        )
    if audit.counted_pairs is not None and audit.counted_pairs < (audit.pairs or 0):
        parts.append(
            f"The budget of exact counts paid for {audit.counted_pairs:,} of the {audit.pairs:,} "
            "pairs of columns across parties, so the joined table's figures are estimates."
        )
    return " ".join(parts)


def ceiling_status(metrics: PartyMetrics) -> CeilingStatus:
    risk, ceiling, usual = metrics.risk.highest, metrics.max_risk, percent(DEFAULT_MAX_RISK)
    if metrics.released_columns == 0:
        return CeilingStatus("neutral", "released no column")
    if is_over_ceiling(metrics):
        return CeilingStatus("bad", f"over its ceiling of {percent(ceiling)}")
    if discloses_too_much(metrics) and (is_over_disclosure(metrics) or risk <= DEFAULT_MAX_RISK):
        status = disclosure_status(metrics)
        return CeilingStatus(status.tone, f"disclosure {status.words}")
    if risk > DEFAULT_MAX_RISK:
        held = "no ceiling" if ceiling is None else f"within a raised ceiling of {percent(ceiling)}"
        return CeilingStatus(
            "bad" if ceiling is None else "caution", f"{held}, over the usual {usual}"
        )
    if metrics.method == "none":
        return CeilingStatus("caution", "released unchanged")
    if not is_measured(metrics.risk):
        return CeilingStatus("caution", "no risk could be measured")
    if ceiling is None:
        return CeilingStatus("caution", f"no ceiling, within the usual {usual}")
    return CeilingStatus("good", f"within its ceiling of {percent(ceiling)}")


def disclosure_status(metrics: PartyMetrics) -> CeilingStatus:
    limit, usual = percent(disclosure_limit(metrics)), percent(DEFAULT_MAX_DISCLOSURE)
    if is_over_disclosure(metrics):
        return CeilingStatus("bad", f"over its limit of {limit}")
    if discloses_too_much(metrics):
        return CeilingStatus("caution", f"within a raised limit of {limit}, over the usual {usual}")
    return CeilingStatus("good", f"within its limit of {limit}")


def disclosure_limit(metrics: PartyMetrics) -> float:
    return DEFAULT_MAX_DISCLOSURE if metrics.max_disclosure is None else metrics.max_disclosure


def is_over_disclosure(metrics: PartyMetrics) -> bool:
    return (metrics.risk.disclosure or 0.0) > disclosure_limit(metrics)


def discloses_too_much(metrics: PartyMetrics) -> bool:
    """By the party's own limit, or by the usual one."""
    return is_over_disclosure(metrics) or (metrics.risk.disclosure or 0.0) > DEFAULT_MAX_DISCLOSURE


def is_over_ceiling(metrics: PartyMetrics) -> bool:
    return metrics.max_risk is not None and metrics.risk.highest > metrics.max_risk


def is_measured(risk: Risk) -> bool:
    return risk.linkage is not None or risk.interval is not None
