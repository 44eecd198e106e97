"""Count what the trees and the release are worth on the true values, and finish the report."""

from __future__ import annotations

import numpy as np

from ppdm.common.basics import limits
from ppdm.common.data.table import Positions
from ppdm.common.model.metrics import AuditMetrics, Performance, Report
from ppdm.common.model.row_queries import MergedBound, Rules
from ppdm.common.protocol.steps import ANSWERS
from ppdm.mining.training import score_warnings
from ppdm.secure.budget import count_budget
from ppdm.secure.round_plan import rule_counts
from ppdm.server.steps.auditing.alternatives import keeping, rules_within
from ppdm.server.steps.auditing.blurring import blurred
from ppdm.server.steps.auditing.correcting import predict_again, with_corrected_trees
from ppdm.server.steps.auditing.log_odds import log_odds_within, with_calibrated
from ppdm.server.steps.auditing.merged_bound import audit_grid, with_merged_bound
from ppdm.server.steps.auditing.pattern_counts import PatternCounts
from ppdm.server.steps.count_results import with_cost, with_counted
from ppdm.server.steps.rounds import Questions, Unanswered, in_rounds, spent
from ppdm.server.store.merge import Merge
from ppdm.server.store.results import StoredResults
from ppdm.server.store.study import Study

_SHARE_OF_LOG_ODDS = 3
"""A logistic model gets at most one in so many of the exact counts."""


def _questions(study: Study) -> Questions:
    results, merge = StoredResults.load(study.mined_file), Merge(study)
    budget = count_budget(study.matched_rows) - spent(study).exact_counts
    sums = log_odds_within(results, merge, study.matched_rows, budget // _SHARE_OF_LOG_ODDS)
    budget -= sum(rule_counts(each.width, 2) for each in sums)
    rules, linear = rules_within(results, budget), {}
    budget -= sum(rule_counts(len(each.tree.leaves), each.classes) for each in rules)
    patterns, grid = PatternCounts.planned(study, merge, budget), audit_grid(study, merge)
    bound = [MergedBound(grid=grid)] if grid else []
    try:
        answers = yield [*rules, *sums, *patterns.queries, *bound]
    except Unanswered:
        results, tested = _without_audit(results, _why_unanswered(study)), dict[str, Positions]()
    else:
        covered = {
            each.model: _by_node(each, found) for each, found in zip(rules, answers, strict=False)
        }
        results = results.replace(
            trees={each.model: each.tree for each in rules},
            shown_trees={each.model: each.shown for each in rules},
        )
        results, tested = with_corrected_trees(study, results, covered)
        for each, [cells] in zip(sums, answers[len(rules) :], strict=False):
            results, linear[each.model] = with_calibrated(study, results, each, cells)
        report = (
            with_merged_bound(study, results.report, answers[-1][0]) if grid else results.report
        )
        rows = min(study.matched_rows, limits.AUDIT_ROWS)
        audit = AuditMetrics(
            rows=rows,
            columns=patterns.columns,
            sampled=rows < study.matched_rows,
            pairs=sum(patterns.strata),
            counted_pairs=len(patterns.pairs),
        )
        found = patterns.metrics(answers[len(rules) + len(sums) :])
        results = results.replace(report=report.replace(patterns=found, audit=audit))
    results = blurred(study, results, tested, linear)
    predict_again(study, results)
    warnings = list(results.report.warnings)
    for name, model in results.report.models.items():
        if isinstance(performance := model.on_original or model.on_released, Performance):
            warnings += score_warnings(name, performance, study.config)
    report = with_cost(study, results.report).replace(warnings=tuple(dict.fromkeys(warnings)))
    report = _with_earlier_bounds(report, merge)
    with_counted(study, results.replace(report=report)).save(study.results_file)


def _with_earlier_bounds(report: Report, merge: Merge) -> Report:
    """After a repeated release, the bound covers all of a person's."""
    earlier = {u: b for each in merge.manifests.values() for u, b in each.earlier_bounds.items()}
    if not earlier or (joint := report.joint_risk) is None or joint.bound is None:
        return report
    bound = min(joint.bound + sum(earlier.values()), 1)
    note = "Some of these people were released before, and the linkage figures cover all copies."
    joint = joint.replace(bound=bound, most_exposed_class=None)
    return report.replace(joint_risk=joint, notes=(*report.notes, note))


def _by_node(rules: Rules, of_leaves: Positions) -> Positions:
    """The true rows by node, class, and whether they are test rows. Zero above the leaves."""
    covered = np.zeros((len(rules.tree.nodes), rules.classes, 2), np.intp)
    covered[[leaf for leaf, _ in rules.leaves()]] = of_leaves
    return covered


def _why_unanswered(study: Study) -> str:
    if declined := [party for party, each in study.participants.items() if each.declined_audit]:
        return f"{', '.join(declined)} declined the audit."
    if late := study.missing(ANSWERS.name):
        return f"{', '.join(late)} did not answer the audit before the deadline."
    return "The parties' audit answers do not add up, so none of them were used."


def _without_audit(results: StoredResults, reason: str) -> StoredResults:
    report = results.report
    models = {
        name: model.replace(reason=model.reason or reason) for name, model in report.models.items()
    }
    return keeping(results, {}).replace(
        report=report.replace(audit=report.audit.replace(reason=reason), models=models)
    )


HANDLER = in_rounds(_questions)
