"""What a party will answer in an audit: only about what it released, and never about a few."""

from __future__ import annotations

from collections import Counter

import numpy as np

from ppdm.client.store.workspace import Workspace
from ppdm.common.basics import limits
from ppdm.common.basics.errors import InputError, PrivacyRefusal
from ppdm.common.basics.names import qualified
from ppdm.common.data.table import Table
from ppdm.common.model.study_config import StudyConfig
from ppdm.common.protocol.audit import MAX_ALTERNATIVES, AuditPlan, max_rules, model_of
from ppdm.common.protocol.release_file import ReleaseFile
from ppdm.measures.utility.patterns import item_width

_USUAL_WIDTH = 4
"""Quartiles. It stands in for the other parties' widths, which release 1's server does not give."""


def check_plan(plan: AuditPlan, party: str, workspace: Workspace) -> int:
    """Refuse a plan that asks too much, or give the exact counts that its tables carry."""
    release = ReleaseFile(workspace.release_file)
    _check_fit(plan, party, release)
    _check_rules(plan, party, release, workspace.record.config)
    original = workspace.released_original(workspace.rows("matched")[: plan.rows]).labelled()
    widths = list(plan.widths or [_USUAL_WIDTH] * len(plan.columns))
    for place in {place for pair in plan.counted_pairs for place in pair}:
        if plan.columns[place].party == party:
            width = item_width(original[plan.columns[place].column])
            if plan.widths is None:
                widths[place] = width
            elif width > widths[place]:
                raise PrivacyRefusal("The audit's plan understates the size of its tables.")
    return plan.exact_counts(widths)


def _check_fit(plan: AuditPlan, party: str, release: ReleaseFile) -> None:
    manifest, refusal = release.manifest, "The audit's plan does not fit this party's release"
    if plan.rows != min(release.rows, limits.AUDIT_ROWS):
        raise InputError(f"{refusal}: it asks about a chosen part of the people.")
    if plan.label_holder == party and manifest.label is None:
        raise InputError(f"{refusal}: it asks for a label that the party lacks.")
    if plan.grid and manifest.features and not manifest.metrics.risk.is_bounded:
        raise InputError(f"{refusal}: it asks for scores that the method cannot give.")
    asked = {column.column for column in plan.columns if column.party == party}
    if not asked <= {*manifest.features, manifest.label}:
        raise InputError(f"{refusal}: it asks about a column that did not leave.")
    for feature in (f for tree in plan.trees.values() for f in tree.features if f.party == party):
        if feature.units != "released" or feature.column not in manifest.features:
            raise InputError(f"{refusal}: a rule tests something that did not leave.")
        is_category = release.cells.columns[feature.column].kind == "category"
        if is_category != (feature.kind == "category"):
            raise InputError(f"{refusal}: a rule takes a column for another kind.")
    own_pairs = (q for q in plan.pair_queries() if all(c.party == party for c in q.columns))
    if party in plan.tallying and any(own_pairs):
        raise PrivacyRefusal("The audit asks for a table of this party's own columns.")


def _check_rules(plan: AuditPlan, party: str, release: ReleaseFile, config: StudyConfig) -> None:
    min_leaf = config.leaf_size(training_rows=0)  # The least, as few parties know how many train.
    rules: Counter[str] = Counter()
    for name, tree in plan.trees.items():
        rules[model_of(name)] += len(tree.leaves)
    trees_each = 1 + MAX_ALTERNATIVES if config.max_joint_risk else 1
    if len(rules) > len(config.classifiers) or len(plan.trees) > trees_each * len(rules):
        raise PrivacyRefusal("The audit asks about more trees than the study trains.")
    if any(count > max_rules(release.rows, config) for count in rules.values()):
        raise PrivacyRefusal(
            f"The audit asks about more rules than {release.rows:,} people can fill, at "
            f"{min_leaf} each."
        )
    if not _is_each_rule_met(plan, party, release, min_leaf):
        raise PrivacyRefusal(f"The audit asks about a rule that fewer than {min_leaf} people meet.")


def _is_each_rule_met(plan: AuditPlan, party: str, release: ReleaseFile, least: int) -> bool:
    """By so many released rows, as far as the party's own conditions go.

    The first rows usually settle it, which spares reading a large release whole.
    """
    tested = {f.column for tree in plan.trees.values() for f in tree.features if f.party == party}
    met = {name: dict.fromkeys(tree.leaves, 0) for name, tree in plan.trees.items()}
    start = 0
    while met and start < release.rows:
        rows = np.arange(start, min(max(2 * start, plan.rows), release.rows))
        cells = release.features(rows, tested)
        table = Table({qualified(party, name): column for name, column in cells.items()}, len(rows))
        for name, counts in met.items():
            for leaf, reached in plan.trees[name].reach(table, party):
                counts[leaf] += len(reached)
        met = {name: counts for name, counts in met.items() if min(counts.values()) < least}
        start += len(rows)
    return not met
