"""What only a label holder can work out. A server's word for it is never taken."""

from __future__ import annotations

from typing import Literal

from ppdm.client.results.alone import performance_alone
from ppdm.client.results.expected_values import expected_value_performance
from ppdm.client.results.own_scorecard import with_own_scorecard
from ppdm.client.results.unmatched import outcome_rates
from ppdm.client.store.workspace import Workspace
from ppdm.common.basics.documents import load_document
from ppdm.common.basics.files import write_atomically
from ppdm.common.basics.frozen import Frozen
from ppdm.common.model.metrics import ExpectedValuePerformance, Performance, Report
from ppdm.common.model.results import OutcomeRates, Results
from ppdm.report.unmatched import bias_warning


class OwnMetrics(Frozen):
    """Kept, as they need the whole copy, which erasure and retention take away."""

    format: Literal[1] = 1
    alone: dict[str, Performance] | None = None
    expected_values: dict[str, ExpectedValuePerformance] | None = None
    rates: OutcomeRates | None = None


def with_own_metrics(results: Results, workspace: Workspace | None, seat: str) -> Results:
    report = results.report
    found = OwnMetrics() if workspace is None else _own_metrics(workspace, report, seat)
    # A site cannot tell the people who were lost from those who count at an earlier site.
    elsewhere = report.matching.at_earlier_site.get(seat, 0) if report.matching else 0
    if found.rates and elsewhere > found.rates.unmatched_people / 10:
        found = found.replace(rates=None)
    warnings: tuple[str, ...] = (
        (bias_warning(found.rates),) if found.rates and found.rates.differ else ()
    )
    if workspace:
        warnings = (*warnings, *workspace.record.warnings)
    report = report.replace(
        alone=found.alone,
        combined=None,
        expected_values=found.expected_values,
        warnings=warnings + report.warnings,
    )
    results = results.replace(report=report, outcome_rates=found.rates)
    return with_own_scorecard(results, workspace, seat) if workspace else results


def _own_metrics(workspace: Workspace, report: Report, party: str) -> OwnMetrics:
    path = workspace.folder / "findings.json"
    if not workspace.copy.is_whole or workspace.record.erasure.places:
        return load_document(OwnMetrics, path) if path.exists() else OwnMetrics()
    if (label := workspace.copy.label()) is None:
        return OwnMetrics()
    matched = workspace.copy.rows("matched")
    found = OwnMetrics(
        alone=performance_alone(workspace, report, party) if workspace.record.release else None,
        expected_values=expected_value_performance(workspace, report),
        rates=outcome_rates(label, matched[workspace.copy.has_record(matched)]),
    )
    write_atomically(path, found.model_dump_json().encode(), private=True)
    return found
