"""A party's codes in the audit, which sets its release against its true values."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ppdm.client.store.workspace import Workspace
from ppdm.common.basics import limits
from ppdm.common.basics.errors import PrivacyRefusal
from ppdm.common.basics.names import qualified
from ppdm.common.data.dataset import Dataset
from ppdm.common.data.split import held_out
from ppdm.common.data.table import Categories, Codes, Column, Numbers, Table
from ppdm.common.model.rounds import Figures
from ppdm.common.model.row_queries import Items, LogOdds, OwnPatterns, Rules
from ppdm.common.protocol.release_file import ReleaseFile
from ppdm.measures.utility.patterns import ROWS_PER_SUPPORT, bins, items, quartile_cuts, tally_table


class Audited:
    def __init__(self, workspace: Workspace, party: str) -> None:
        record, release = workspace.record, ReleaseFile(workspace.release_file)
        assert record.release is not None
        first = np.arange(min(release.rows, limits.AUDIT_ROWS))
        self._party, self._disguise = party, record.release.disguise
        self._label, self._test_share = release.label(), record.config.test_share
        self._dataset = workspace.copy.released_original(workspace.copy.rows("matched")[first])
        self._released = release.features(first)
        self._undisguised = self._dataset.labelled(self._disguise.invert(self._released))
        self._items = items_of(self._dataset, self._undisguised)

    def item_codes(self, digit: Items) -> Codes:
        found = self._items[digit.column][digit.of_release]
        return np.where((found < 0) | (found >= digit.width), digit.width - 1, found).astype(
            np.int32
        )

    def own_patterns(self, query: OwnPatterns) -> Figures:
        """A table about one party's own columns never leaves, only what it shows."""
        dataset, sensitive = self._dataset, set(self._dataset.sensitive)
        if query.label_is_sensitive and dataset.label_name is not None:
            sensitive.add(dataset.label_name)
        return tuple(tally_table(dataset.labelled(), self._undisguised, sensitive).ravel().tolist())

    def rule_codes(self, query: Rules, label_holder: str) -> Iterator[Codes]:
        when_met, party = self._by_class(query.classes, label_holder), self._party
        reached = query.tree.reach(self._as_models_read, party)
        for (_, tested), (_, rows) in zip(query.leaves(), reached, strict=True):
            if party == label_holder or party in tested:
                codes = np.full(len(when_met), -1, np.int32)
                codes[rows] = when_met[rows]
                yield codes

    def log_odds_codes(self, query: LogOdds, label_holder: str) -> Codes:
        by_class, (low, high) = (
            self._by_class(2, label_holder),
            query.spans.get(self._party, (0, 0)),
        )
        own = query.linear.steps(self._as_models_read, query.step)[:, 0].clip(low, high) - low
        return np.where(by_class < 0, -1, 4 * own + by_class).astype(np.int32)

    @cached_property
    def _as_models_read(self) -> Table:
        """The counts are exact, so a sensitive column is read as it was released."""
        dataset, released = self._dataset, self._released
        marked = {name: released[name] for name in dataset.sensitive if name in released}
        cells = self._disguise.apply(dataset.features).updated(marked)
        return Table({qualified(self._party, n): each for n, each in cells.items()}, dataset.rows)

    def _by_class(self, classes: int, label_holder: str) -> Codes:
        """The holder's digits: the class, and whether the person tests. -1 has no label."""
        if self._party != label_holder or self._label is None:
            return np.zeros(self._dataset.rows, np.int32)
        label = self._label.compact()
        if len(label.names) != classes:
            raise PrivacyRefusal("The audit is wrong about this party's label.")
        by_class = 2 * label.codes + held_out(label, self._test_share)
        return np.where(label.missing, -1, by_class)[: self._dataset.rows].astype(np.int32)


def items_of(original: Dataset, undisguised: Table) -> dict[str, tuple[NDArray[Any], NDArray[Any]]]:
    """By column, each person's item in the original and in the release, or -1."""
    marked = set(original.sensitive) - {original.label_name}
    return {
        name: (_items_by_release if name in marked else items)(column, undisguised[name])
        for name, column in original.labelled().items()
    }


def item_sizes(original: Dataset, undisguised: Table) -> tuple[dict[str, int], dict[str, int]]:
    """For the manifest: how many codes each column's true values have, and how many items."""
    used, counts = {}, {}
    for name, (true, released) in items_of(original, undisguised).items():
        if name in original.sensitive and name != original.label_name:
            true = released
        used[name], counts[name] = len(np.unique(true)), int(max(true.max(), released.max())) + 1
    return used, counts


def _items_by_release(original: Column, undisguised: Column) -> tuple[NDArray[Any], NDArray[Any]]:
    """So that a person's item depends on nobody else's true value, as a noisy count needs."""
    if isinstance(original, Numbers) and isinstance(undisguised, Numbers):
        cuts = quartile_cuts(undisguised)
        return bins(original, cuts), bins(undisguised, cuts)
    assert isinstance(original, Categories) and isinstance(undisguised, Categories)
    is_frequent = undisguised.counts() * ROWS_PER_SUPPORT >= len(undisguised)
    names = sorted(compress(undisguised.names, is_frequent))
    return original.codes_in(names), undisguised.codes_in(names)
