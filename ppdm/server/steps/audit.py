"""Turn the parties' shuffled codes into metrics about the joined original."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from ppdm.common.basics.errors import InputError
from ppdm.common.data.split import held_out
from ppdm.common.data.table import Categories, Positions
from ppdm.common.model.metrics import AuditMetrics, JointPatterns
from ppdm.common.protocol.audit import ITEM_CODES, AuditPlan, OwnPatterns
from ppdm.common.protocol.notes import MAX_NOTE_BYTES, read_note
from ppdm.common.v1 import federation_pb2 as wire
from ppdm.measures.utility.pattern_sampling import Stratum, joint_patterns
from ppdm.measures.utility.patterns import Counts, contingency, patterns_in, tally_pair
from ppdm.mining.training import score_warnings
from ppdm.server.steps.auditing.alternatives import keeping
from ppdm.server.steps.auditing.correcting import with_corrected_trees
from ppdm.server.steps.auditing.merged_bound import with_merged_bound
from ppdm.server.steps.auditing.planning import PendingAudit, pending_audit, plan_for
from ppdm.server.steps.base import Handler
from ppdm.server.store.merge import Merge
from ppdm.server.store.results import StoredResults
from ppdm.server.store.study import Study


def _check(path: Path, commit: wire.Commit, study: Study, party: str) -> None:
    pending = pending_audit(study)
    plan = plan_for(study, party)
    size = read_note(path, OwnPatterns)[1] if party in plan.tallying else path.stat().st_size
    if size != plan.answers_size(party):
        raise InputError("The audit's answers are not the size that its queries call for.")
    items, rules = plan.answer_counts(party)
    bounds = [ITEM_CODES] * items
    if party == plan.label_holder:
        bounds += [1 + 2 * len(pending.results.report.classes)] * rules
    with path.open("rb") as answers:
        if any(_next_codes(answers, plan.rows).max() >= bound for bound in bounds):
            raise InputError("An audit answer holds a code that its query does not allow.")


def _conclude(study: Study) -> None:
    results = _audited(study)
    warnings = list(results.report.warnings)
    for name, model in results.report.models.items():
        if scores := model.on_original or model.on_released:
            warnings += score_warnings(name, scores, study.config)
    report = results.report.replace(warnings=tuple(dict.fromkeys(warnings)))
    results.replace(report=report).save(study.results_file)


def _audited(study: Study) -> StoredResults:
    """The results with the audit's metrics, or with the reason why there are none."""
    pending = pending_audit(study)
    results, plan = pending.results, pending.plan(None)
    declined = [party for party, each in study.participants.items() if each.declined_audit]
    if declined:
        return _without_audit(results, f"{', '.join(declined)} declined the audit.")
    if late := study.missing("answers"):
        reason = f"{', '.join(late)} did not answer the audit before the deadline."
        return _without_audit(results, reason)

    report, label = results.report, Merge(study).label()
    with ExitStack() as stack:
        answers = {
            party: stack.enter_context(study.file_of(party, "answers").open("rb"))
            for party in study.participants
        }
        patterns = _count_patterns(study, pending, answers)
        covered = _count_rules(plan, answers, len(label.names))

    is_test = held_out(label, study.config.test_share)
    expected = _class_counts(label.take(slice(plan.rows)), is_test[: plan.rows])
    if not all(np.array_equal(counts.sum(axis=0), expected) for counts in covered.values()):
        reason = "The parties' audit answers do not add up, so none of them were used."
        return _without_audit(results, reason)
    results = with_corrected_trees(study, results, covered)
    if plan.grid:
        results = results.replace(report=with_merged_bound(study, results.report, plan))
    audit = AuditMetrics(
        rows=plan.rows,
        columns=len(plan.columns),
        sampled=plan.rows < report.rows.matched,
        exact_counts=plan.widths
        and (report.audit.exact_counts or 0) + plan.exact_counts(plan.widths),
        pairs=pending.strata and sum(pending.strata),
        counted_pairs=pending.strata and len(plan.counted_pairs),
    )
    return results.replace(report=results.report.replace(patterns=patterns, audit=audit))


def _without_audit(results: StoredResults, reason: str) -> StoredResults:
    report = results.report
    models = {
        name: model.replace(reason=model.reason or reason) for name, model in report.models.items()
    }
    return keeping(results, {}).replace(
        report=report.replace(audit=report.audit.replace(reason=reason), models=models)
    )


def _count_patterns(
    study: Study, pending: PendingAudit, answers: Mapping[str, BinaryIO]
) -> JointPatterns:
    plan, marked = pending.plan(None), set(pending.sensitive)
    tallies: tuple[list[Counts], list[Counts]] = ([], [])
    for query in plan.pair_queries():
        first, second = (
            _next_codes(answers[column.party], plan.rows).astype(np.int32) - 1
            for column in query.columns
        )
        found = patterns_in(contingency(first, second))
        if not query.of_release:
            in_original = found
        else:
            sensitive = not marked.isdisjoint(query.columns)
            tallies[sensitive].append(tally_pair(in_original, found, sensitive=sensitive))
    at_home = np.zeros((2, 2, 2), np.int64)
    for party in plan.tallying:
        note = read_note(study.file_of(party, "answers"), OwnPatterns)[0]
        at_home += np.reshape(note.tally, at_home.shape)
    sizes = pending.strata or map(len, tallies)
    strata = list(map(Stratum, (False, True), sizes, tallies))
    return joint_patterns(at_home, strata, bool(marked))


def _count_rules(
    plan: AuditPlan, answers: Mapping[str, BinaryIO], classes: int
) -> dict[str, Positions]:
    """For each tree, the original rows by node, class, and whether they are test rows."""
    covered = {
        name: np.zeros((len(t.nodes), classes, 2), np.intp) for name, t in plan.trees.items()
    }
    for query in plan.rule_queries():
        codes = _next_codes(answers[plan.label_holder], plan.rows)
        for party in query.others:
            bits = _next_codes(answers[party], plan.bit_answer_size)
            codes = codes * np.unpackbits(bits, count=plan.rows)
        counts = np.bincount(codes.compress(codes > 0), minlength=1 + 2 * classes)[1:]
        covered[query.model][query.leaf] = counts.reshape(classes, 2)
    return covered


def _class_counts(label: Categories, is_test: NDArray[np.bool_]) -> Positions:
    return np.column_stack([label.take(~is_test).counts(), label.take(is_test).counts()])


def _next_codes(answers: BinaryIO, size: int) -> NDArray[np.uint8]:
    return np.frombuffer(answers.read(size), np.uint8)


HANDLER = Handler(
    request=plan_for,
    max_upload_bytes=lambda study, party: (
        plan_for(study, party).answers_size(party) + MAX_NOTE_BYTES
    ),
    check=_check,
    conclude=_conclude,
)
