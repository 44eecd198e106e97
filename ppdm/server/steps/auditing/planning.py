"""Plan the audit within the budget of exact counts."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache
from itertools import combinations
from typing import Literal

import numpy as np

from ppdm.common.basics import limits
from ppdm.common.basics.documents import parse_document
from ppdm.common.basics.files import write_atomically
from ppdm.common.basics.frozen import Frozen
from ppdm.common.data.table import Positions
from ppdm.common.protocol.audit import AuditPlan
from ppdm.common.protocol.counts import ColumnRef, count_budget, free_counts
from ppdm.common.protocol.release_file import ReleaseFile
from ppdm.measures.utility.patterns import ROWS_PER_SUPPORT, item_width
from ppdm.server.steps.auditing.merged_bound import audit_grid
from ppdm.server.store.merge import Merge
from ppdm.server.store.results import StoredResults
from ppdm.server.store.study import Study

Pair = tuple[int, int]

_QUARTILES = 4


class PendingAudit(Frozen):
    """A study between mining and the audit's end."""

    format: Literal[1] = 1
    results: StoredResults
    columns: tuple[ColumnRef, ...]
    sensitive: tuple[ColumnRef, ...]
    models: tuple[str, ...]
    """Those whose rules are audited."""
    widths: tuple[int, ...] | None = None
    pairs: tuple[Pair, ...] | None = None
    tallying: tuple[str, ...] = ()
    strata: tuple[int, int] | None = None
    """How many pairs across parties there are: plain ones, and sensitive ones."""
    grid: float | None = None

    def plan(self, reader: str | None) -> AuditPlan:
        trees = self.results.trees_for(reader)
        return AuditPlan(
            rows=min(self.results.report.rows.matched, limits.AUDIT_ROWS),
            label_holder=self.results.label_holders[0],
            columns=self.columns,
            trees={name: trees[name] for name in self.models},
            widths=self.widths,
            pairs=self.pairs,
            tallying=self.tallying,
            label_is_sensitive=self.columns[0] in self.sensitive,
            grid=self.grid,
        )


def pending_audit(study: Study) -> PendingAudit:
    return _parsed(study.mined_file.read_bytes())


def plan_for(study: Study, party: str) -> AuditPlan:
    return _plan(study.mined_file.read_bytes(), party)


def store_for_audit(study: Study, results: StoredResults) -> None:
    merge, holder = Merge(study), results.label_holders[0]
    label = ColumnRef(party=holder, column=merge.manifests[holder].label)
    marked = dict.fromkeys(
        label if column == manifest.label else ColumnRef(party=party, column=column)
        for party, manifest in merge.manifests.items()
        for column in manifest.sensitive
    )
    ranked = [
        ColumnRef(party=feature.party, column=feature.column)
        for feature in results.report.features
        if feature.column in merge.releases[feature.party].cells.columns
    ]
    columns = [label, *sorted(ranked, key=lambda column: column not in marked)]
    widths = [item_width(merge.label().take(slice(limits.AUDIT_ROWS)))]
    widths += [_width(merge.releases[column.party], column.column) for column in columns[1:]]
    budget = count_budget(study.matched_rows) - (results.report.audit.exact_counts or 0)
    tallying = [party for party, each in merge.manifests.items() if each.item_widths is not None]

    homes = _homes(columns, tallying, results.label_holders)
    if len(tallying) < len(study.participants):
        pairs = _first_columns(homes, widths, budget)
        size = 1 + max((second for _, second in pairs), default=0)
        columns, widths, strata = columns[:size], widths[:size], None
    else:
        is_marked = np.array([column in marked for column in columns])
        rng = np.random.default_rng(int.from_bytes(study.key_id or b""))
        pairs, strata = _sampled_pairs(homes, widths, is_marked, budget, rng)
    pending = PendingAudit(
        results=results,
        columns=tuple(columns),
        sensitive=tuple(marked),
        models=_models(results),
        widths=tuple(widths),
        pairs=tuple(pairs),
        tallying=tuple(tallying),
        strata=strata,
        grid=audit_grid(study, merge),
    )
    write_atomically(study.mined_file, pending.model_dump_json().encode())


@lru_cache(maxsize=4)  # Each party's every call during the audit needs it.
def _parsed(document: bytes) -> PendingAudit:
    return parse_document(PendingAudit, document, "The mined study")


@lru_cache(maxsize=8)
def _plan(document: bytes, party: str) -> AuditPlan:
    return _parsed(document).plan(party)


def _models(results: StoredResults) -> tuple[str, ...]:
    models, rules = [], 0
    for name, tree in results.trees.items():
        if rules + len(tree.leaves) <= limits.AUDIT_RULES:
            models.append(name)
            rules += len(tree.leaves)
    return tuple(models)


def _width(release: ReleaseFile, name: str) -> int:
    """As the party states it, or else the most that a column like the released one can have."""
    if release.manifest.item_widths is not None:
        return release.manifest.item_widths[name]
    column = release.cells.columns[name]
    items = len(column.categories) if column.kind == "category" else _QUARTILES
    return min(items, ROWS_PER_SUPPORT) + 1


def _homes(
    columns: Sequence[ColumnRef], tallying: Collection[str], label_holders: Collection[str]
) -> list[frozenset[str]]:
    """For each column, the parties that can count it at home."""
    homes = [frozenset({column.party}) & frozenset(tallying) for column in columns]
    if homes[0]:
        homes[0] = frozenset(label_holders) & frozenset(tallying)
    return homes


def _first_columns(
    homes: Sequence[frozenset[str]], widths: Sequence[int], budget: int
) -> list[Pair]:
    """A client of protocol 1 answers for all pairs of the plan's columns, so those are few."""
    pairs: list[Pair] = []
    for size in range(2, min(len(homes), limits.AUDIT_COLUMNS) + 1):
        more = [(i, j) for i, j in combinations(range(size), 2) if not homes[i] & homes[j]]
        if sum(free_counts((widths[i], widths[j])) for i, j in more) > budget:
            break
        pairs = more
    return pairs


def _sampled_pairs(
    homes: Sequence[frozenset[str]],
    widths: Sequence[int],
    is_marked: np.ndarray,
    budget: int,
    rng: np.random.Generator,
) -> tuple[list[Pair], tuple[int, int]]:
    """All pairs across parties if they fit, or else a random sample of each stratum."""
    first, second = _pairs_across(homes)
    costs = (np.array(widths) - 1)[first] * (np.array(widths) - 1)[second]
    is_sensitive = is_marked[first] | is_marked[second]
    strata = [rng.permutation(np.flatnonzero(is_sensitive == kind)) for kind in (False, True)]
    # Taking turns between the strata gives the few sensitive pairs up to half of the budget.
    turns = np.concatenate([np.arange(len(stratum)) for stratum in reversed(strata)])
    order = np.concatenate(strata[::-1])[np.argsort(turns, kind="stable")]
    affordable = np.searchsorted(np.cumsum(costs[order]), budget, side="right")
    chosen = np.sort(order[: min(affordable, limits.AUDIT_PAIRS)])
    pairs = list(zip(first[chosen].tolist(), second[chosen].tolist(), strict=True))
    return pairs, (len(strata[0]), len(strata[1]))


def _pairs_across(homes: Sequence[frozenset[str]]) -> tuple[Positions, Positions]:
    """Those that no party can count at home, in order."""
    kinds: Mapping[frozenset[str], int] = {home: i for i, home in enumerate(dict.fromkeys(homes))}
    apart = np.array([[not one & other for other in kinds] for one in kinds])
    kind_of = np.array([kinds[home] for home in homes])
    first, second = np.nonzero(np.triu(apart[np.ix_(kind_of, kind_of)], 1))
    return first, second
