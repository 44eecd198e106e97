"""Which queries a party answers: only those of the agreed study, and none about a few."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from ppdm.client.governance.noisy_answers import Answers
from ppdm.client.store.selection import select_columns
from ppdm.client.store.workspace import Workspace
from ppdm.common.basics import limits
from ppdm.common.basics.errors import PrivacyRefusal
from ppdm.common.basics.names import folded, qualified, unqualified
from ppdm.common.data.table import Table
from ppdm.common.model.queries import Band, Banding, Count
from ppdm.common.model.rounds import AnyQuery
from ppdm.common.model.row_queries import (
    MAX_ALTERNATIVES,
    Calibration,
    Class,
    Correlation,
    CrossCount,
    Items,
    LogOdds,
    MergedBound,
    Rules,
    max_rules,
)
from ppdm.common.model.study_config import SCORECARD, StudyConfig
from ppdm.common.model.tree import Tree
from ppdm.common.protocol.release_file import ReleaseFile
from ppdm.common.protocol.steps import Step
from ppdm.secure.round_plan import Planned


def check_queries(answers: Answers, step: Step) -> None:
    record, party = answers.workspace.record, answers.party
    if not all(isinstance(planned.query, step.queries) for planned in answers.plan.queries):
        raise PrivacyRefusal(f"The server asks for something that has no place in {step.phase}.")
    if (
        record.table.label_name is None
        and answers.plan.round.label_holder == record.config.party_of(party)
    ):
        raise PrivacyRefusal("The server asks for a label that this party lacks.")
    marked = set(
        map(
            folded,
            select_columns(answers.workspace.copy.dataset(np.arange(1)), record.options).sensitive,
        )
    )
    for planned in answers.queries:
        query = planned.query
        own = set(map(folded, _own_columns(query, record.config.party_of(party))))
        if step.name == "count":
            _check_agreed(query, own, record.config, record.config.party_of(party))
        elif isinstance(query, Banding) and query.is_shown:
            raise PrivacyRefusal("The server asks for the units of a column that it only screens.")
        is_exact = isinstance(query, CrossCount) and not (query.rho or query.is_of_release)
        if step.name == "screen" and (is_exact or isinstance(query, Correlation)) and own & marked:
            raise PrivacyRefusal(
                "A column was marked sensitive after this party's tokens had left, and the server "
                "asks for exact counts of it. Leave it out with --drop, or ask for a new study."
            )
        if isinstance(query, CrossCount):
            _check_cross_count(query, planned, answers, step, is_exact=is_exact)
    if step.name == "audit":
        _check_audit([planned.query for planned in answers.plan.queries], party, answers.workspace)


def columns_read(answers: Answers) -> tuple[tuple[str, ...], str | None]:
    """For the log: the party's columns that the answers rest on, and its label if they do."""
    record, party = answers.workspace.record, answers.plan.config.party_of(answers.party)
    asked = dict.fromkeys(name for q in answers.queries for name in _own_columns(q.query, party))
    spelled = {folded(name): name for name in record.table.all_columns}
    names = dict.fromkeys(spelled.get(folded(name), name) for name in asked)
    if record.release:
        names |= dict.fromkeys(record.release.kinds)
    label = record.table.label_name
    is_counted = record.config.row_classifiers or answers.plan.round.label_holder == party
    return tuple(name for name in names if name != label), label if is_counted else None


def _own_columns(query: AnyQuery, party: str) -> Iterator[str]:
    if isinstance(query, Count):
        yield from (b.column for digit in query.digits for b in digit.columns if b.party == party)
    elif isinstance(query, CrossCount):
        named = (
            d.bands if isinstance(d, Band) else d for d in query.digits if not isinstance(d, Class)
        )
        yield from (each.column for each in named if each.party == party)
    elif isinstance(query, Calibration):
        yield from (each.column for each in query.columns if each.party == party)
    elif isinstance(query, Banding):
        yield query.column
    elif isinstance(query, Correlation):
        yield from query.columns


def _check_agreed(query: AnyQuery, own: set[str], config: StudyConfig, party: str) -> None:
    def of_party(names: Iterable[str | None]) -> set[str]:
        pairs = map(unqualified, filter(None, names))
        return {folded(config.label), *(folded(column) for p, column in pairs if p == party)}

    shown = of_party([*config.counted_columns, config.time_at(party)])
    takes_any = SCORECARD in config.classifiers and not config.predictors
    if not (takes_any or own <= shown | of_party(config.named_columns)):
        raise PrivacyRefusal(
            "The server asks about a column that the agreed study file does not name."
        )
    if isinstance(query, Banding) and query.is_shown and not own <= shown:
        raise PrivacyRefusal(
            "The server asks for the units of a column that is in no agreed table."
        )


def _check_cross_count(
    query: CrossCount, planned: Planned, answers: Answers, step: Step, *, is_exact: bool
) -> None:
    party, digits = answers.party, query.digits
    needs_label = party == query.trained_at or any(
        isinstance(d, Class) and d.party == party for d in digits
    )
    if needs_label and answers.workspace.record.table.label_name is None:
        raise PrivacyRefusal("The server asks for a label that this party lacks.")
    is_class_sizes = len(digits) == 1 and isinstance(digits[0], Class)
    if is_exact and not is_class_sizes and (len(digits) < 2 or len(planned.sums[0].senders) < 2):
        raise PrivacyRefusal("The server asks for an exact table of this party's own columns.")
    if any(isinstance(digit, Items) != (step.name == "audit") for digit in digits):
        raise PrivacyRefusal(f"The server asks for something that has no place in {step.phase}.")


def _check_audit(queries: Sequence[AnyQuery], party: str, workspace: Workspace) -> None:
    release = ReleaseFile(workspace.release_file)
    manifest, refusal = release.manifest, "The audit does not fit this party's release"
    for query in queries:
        if (
            isinstance(query, MergedBound)
            and manifest.features
            and not manifest.metrics.risk.is_bounded
        ):
            raise PrivacyRefusal(f"{refusal}: it asks for densities that the method cannot give.")
        if not isinstance(query, CrossCount):
            continue
        for digit in (d for d in query.digits if isinstance(d, Items) and d.party == party):
            if digit.column not in manifest.items:
                raise PrivacyRefusal(f"{refusal}: it asks about a column that did not leave.")
            if digit.used < (manifest.item_widths or {})[digit.column]:
                raise PrivacyRefusal(f"{refusal}: it understates the size of its tables.")
            is_marked = digit.column in manifest.sensitive and digit.column != manifest.label
            if is_marked and not (digit.of_release or query.rho):
                raise PrivacyRefusal(f"{refusal}: it asks for exact counts of a sensitive column.")
    sums = [query for query in queries if isinstance(query, LogOdds)]
    if len(sums) > workspace.record.config.row_classifiers.count("logistic"):
        raise PrivacyRefusal("The audit asks about more linear models than the study trains.")
    for term in (term for each in sums for term in each.linear.terms):
        if term.party != party or term.column not in manifest.features:
            raise PrivacyRefusal(f"{refusal}: a term reads something that did not leave.")
        if (release.cells.columns[term.column].kind == "category") != (term.slope is None):
            raise PrivacyRefusal(f"{refusal}: a term takes a column for another kind.")
    trees = [query for query in queries if isinstance(query, Rules)]
    for feature in (f for each in trees for f in each.tree.features if f.party == party):
        if feature.units != "released" or feature.column not in manifest.features:
            raise PrivacyRefusal(f"{refusal}: a rule tests something that did not leave.")
        if (release.cells.columns[feature.column].kind == "category") != (
            feature.kind == "category"
        ):
            raise PrivacyRefusal(f"{refusal}: a rule takes a column for another kind.")
    _check_rules(trees, party, release, workspace.record.config)


def _check_rules(
    trees: Sequence[Rules], party: str, release: ReleaseFile, config: StudyConfig
) -> None:
    min_leaf = config.leaf_size(training_rows=0)  # The least, as few parties know how many train.
    rules: Counter[str] = Counter()
    for each in trees:
        rules[each.model.partition(" ")[0]] += len(each.tree.leaves)
    trees_each = 1 + MAX_ALTERNATIVES if config.kind == "joint" else 1
    if len(rules) > len(config.row_classifiers) or len(trees) > trees_each * len(rules):
        raise PrivacyRefusal("The audit asks about more trees than the study trains.")
    if (
        max(rules.values(), default=0) > max_rules(release.rows, config)
        or rules.total() > limits.AUDIT_RULES
    ):
        raise PrivacyRefusal(
            f"The audit asks about more rules than {release.rows:,} people can fill, at "
            f"{min_leaf} each."
        )
    if not _is_each_rule_met(
        {str(n): each.tree for n, each in enumerate(trees)}, party, release, min_leaf
    ):
        raise PrivacyRefusal(f"The audit asks about a rule that fewer than {min_leaf} people meet.")


def _is_each_rule_met(
    trees: Mapping[str, Tree], party: str, release: ReleaseFile, least: int
) -> bool:
    """By so many released rows, as far as the party's own conditions go.

    The first rows usually settle it, which spares reading a large release whole.
    """
    tested = {f.column for tree in trees.values() for f in tree.features if f.party == party}
    met = {name: dict.fromkeys(tree.leaves, 0) for name, tree in trees.items()}
    start = 0
    while met and start < release.rows:
        rows = np.arange(start, min(max(2 * start, limits.AUDIT_ROWS), release.rows))
        cells = release.features(rows, tested)
        table = Table({qualified(party, name): column for name, column in cells.items()}, len(rows))
        for name, counts in met.items():
            for leaf, reached in trees[name].reach(table, party):
                counts[leaf] += len(reached)
        met = {name: counts for name, counts in met.items() if min(counts.values()) < least}
        start += len(rows)
    return not met
