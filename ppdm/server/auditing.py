"""Plan the audit, and turn the parties' shuffled codes into figures about the joined original."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import ExitStack
from functools import lru_cache
from pathlib import Path
from typing import BinaryIO, Literal

import numpy as np
from numpy.typing import NDArray

from ppdm.common.basics import limits
from ppdm.common.basics.documents import parse_document
from ppdm.common.basics.errors import InputError
from ppdm.common.basics.files import write_atomically
from ppdm.common.basics.frozen import Frozen
from ppdm.common.data.split import class_weights, held_out
from ppdm.common.data.table import Categories, Floats, Positions
from ppdm.common.model.metrics import AuditMetrics, ModelMetrics, PatternMetrics
from ppdm.common.model.tree import Tree
from ppdm.common.protocol.audit import ITEM_CODES, AuditColumn, AuditPlan
from ppdm.measures.patterns import PatternTally, contingency, patterns_in
from ppdm.measures.scores import score
from ppdm.server.merge import Merge
from ppdm.server.results import StoredResults
from ppdm.server.study import Study


class PendingAudit(Frozen):
    """A study between mining and the audit's end."""

    format: Literal[1] = 1
    results: StoredResults
    columns: tuple[AuditColumn, ...]
    sensitive: tuple[AuditColumn, ...]
    models: tuple[str, ...]
    """Those whose rules are audited."""

    def plan(self, reader: str | None) -> AuditPlan:
        trees = self.results.trees_for(reader)
        return AuditPlan(
            rows=min(self.results.report.rows.matched, limits.AUDIT_ROWS),
            label_holder=self.results.label_holders[0],
            columns=self.columns,
            trees={name: trees[name] for name in self.models},
        )


def prepare(study: Study, results: StoredResults) -> None:
    manifests, holder = Merge(study).manifests, results.label_holders[0]
    label = AuditColumn(party=holder, column=manifests[holder].label)
    sensitive = [
        label if column == manifest.label else AuditColumn(party=party, column=column)
        for party, manifest in manifests.items()
        for column in manifest.sensitive
    ]
    ranked = [AuditColumn(party=f.party, column=f.column) for f in results.report.features]
    marked = set(sensitive)
    ranked.sort(key=lambda column: column not in marked)
    models, rules = [], 0
    for name, tree in results.trees.items():
        if rules + len(tree.leaves) <= limits.AUDIT_RULES:
            models.append(name)
            rules += len(tree.leaves)
    mined = PendingAudit(
        results=results,
        columns=(label, *ranked[: limits.AUDIT_COLUMNS - 1]),
        sensitive=tuple(sensitive),
        models=tuple(models),
    )
    write_atomically(study.mined_file, mined.model_dump_json().encode())


@lru_cache(maxsize=4)  # Each party's every call during the audit needs it.
def _mined(document: bytes) -> PendingAudit:
    return parse_document(PendingAudit, document, "The mined study")


def plan_for(study: Study, party: str) -> AuditPlan:
    return _mined(study.mined_file.read_bytes()).plan(party)


def check_answers(path: Path, study: Study, party: str) -> None:
    mined = _mined(study.mined_file.read_bytes())
    plan = mined.plan(party)
    items, rules = plan.answer_counts(party)
    bounds = [ITEM_CODES] * items
    if party == plan.label_holder:
        bounds += [1 + 2 * len(mined.results.report.classes)] * rules
    with path.open("rb") as answers:
        if any(_next_codes(answers, plan.rows).max() >= bound for bound in bounds):
            raise InputError("An audit answer holds a code that its query does not allow.")


def audited(study: Study) -> StoredResults:
    """The results with the audit's figures, or with the reason why there are none."""
    mined = _mined(study.mined_file.read_bytes())
    if declined := [
        party for party, participant in study.participants.items() if participant.declined_audit
    ]:
        return _without_audit(mined.results, f"{', '.join(declined)} declined the audit.")
    if late := study.missing("answers"):
        reason = f"{', '.join(late)} did not answer the audit before the deadline."
        return _without_audit(mined.results, reason)

    plan, report, label = mined.plan(None), mined.results.report, Merge(study).label()
    with ExitStack() as stack:
        answers = {
            p: stack.enter_context(study.file_of(p, "answers").open("rb"))
            for p in study.participants
        }
        patterns = _count_patterns(plan, answers, set(mined.sensitive))
        covered = _count_rules(plan, answers, len(label.names))

    is_test = held_out(label, study.config.test_share)
    weights = class_weights(label.take(~is_test), balanced=study.config.class_weight == "balanced")
    expected = _class_counts(label.take(slice(plan.rows)), is_test[: plan.rows])
    sampled, models = plan.rows < report.rows.matched, dict(report.models)
    for name, tree in mined.results.trees.items():
        if name not in covered:
            reason = f"The audit covers at most {limits.AUDIT_RULES:,} rules. Raise min_leaf."
            models[name] = models[name].replace(reason=reason)
        elif not np.array_equal(covered[name].sum(axis=0), expected):
            reason = "The parties' audit answers do not add up, so none of them were used."
            return _without_audit(mined.results, reason)
        else:
            models[name] = _judged(models[name], tree, covered[name], weights, sampled)
    audit = AuditMetrics(rows=plan.rows, columns=len(plan.columns), sampled=sampled)
    return mined.results.replace(
        report=report.replace(patterns=patterns, audit=audit, models=models)
    )


def _without_audit(results: StoredResults, reason: str) -> StoredResults:
    models = {
        name: model.replace(reason=model.reason or reason)
        for name, model in results.report.models.items()
    }
    audit = AuditMetrics(reason=reason)
    return results.replace(report=results.report.replace(audit=audit, models=models))


def _count_patterns(
    plan: AuditPlan, answers: Mapping[str, BinaryIO], sensitive: set[AuditColumn]
) -> PatternMetrics:
    tally = PatternTally(any_sensitive=bool(sensitive))
    for query in plan.pair_queries():
        first, second = (
            _next_codes(answers[column.party], plan.rows).astype(np.int32) - 1
            for column in query.columns
        )
        found = patterns_in(contingency(first, second))
        if not query.of_release:
            in_original = found
        else:
            tally.add(in_original, found, sensitive=not sensitive.isdisjoint(query.columns))
    return tally.metrics()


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
        counts = np.bincount(codes, minlength=1 + 2 * classes)[1:]
        covered[query.model][query.leaf] = counts.reshape(classes, 2)
    return covered


def _judged(
    model: ModelMetrics, tree: Tree, covered: Positions, weights: Floats, sampled: bool
) -> ModelMetrics:
    leaves = np.array(tree.leaves)
    training, testing = covered[leaves, :, 0] * weights, covered[leaves, :, 1]
    own_class = training[np.arange(len(leaves)), [tree.nodes[leaf].predicted for leaf in leaves]]
    is_empty = training.sum(axis=1) == 0
    artifactual = is_empty | (own_class < training.max(axis=1) * (1 - 1e-9))
    if sampled:  # A rule may cover nobody only because its people were not in the sample.
        artifactual = artifactual[~is_empty]
    leaf, truth = np.nonzero(testing)
    probabilities = tree.node_probabilities()[leaves[leaf]]
    return model.replace(
        artifactual_patterns=float(artifactual.mean()) if len(artifactual) else None,
        on_original=score(tree.classes, truth.astype(np.int32), probabilities, testing[leaf, truth])
        if len(leaf)
        else None,
    )


def _class_counts(label: Categories, is_test: NDArray[np.bool_]) -> Positions:
    return np.column_stack([label.take(~is_test).counts(), label.take(is_test).counts()])


def _next_codes(answers: BinaryIO, size: int) -> NDArray[np.uint8]:
    return np.frombuffer(answers.read(size), np.uint8)
