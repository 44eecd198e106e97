"""Find the stored release of a failed study whose noisy cells this study can send again."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ppdm.client.governance.fingerprints import Remains, cells_digest
from ppdm.client.governance.repeats import earlier_releases, rows_in
from ppdm.client.store.selection import select_columns
from ppdm.client.store.workspace import Workspace
from ppdm.common.basics.names import quoted
from ppdm.common.data.dataset import Dataset
from ppdm.common.data.table import Positions
from ppdm.common.model.release import Release
from ppdm.common.protocol.release_file import ReleaseFile
from ppdm.sanitizers.tuning.reuse import CannotReuse, EarlierCells


@dataclass(frozen=True, eq=False)
class FailedRelease:
    study: Workspace
    columns: list[str]
    """Those of its columns that are wanted again."""
    own_rows: Positions
    """For each of its people, their row in this study's copy, or −1."""

    @property
    def name(self) -> str:
        return self.study.record.config.name

    @property
    def origins(self) -> dict[str, str]:
        sent = self.study.record.release
        assert sent is not None
        return {name: sent.origins.get(name, self.study.uid) for name in self.columns}

    def release(
        self,
        workspace: Workspace,
        rows: Positions,
        dataset: Dataset,
        protect: Callable[[Dataset, EarlierCells], Release],
    ) -> Release:
        """For `dataset`, which is these rows of the copy, and in their order."""
        again, order = self.check_fits(workspace, rows)
        # Measured in the earlier order: the measures sample rows, and so give the same figures.
        ordered = dataset.take(order)
        made, back = protect(ordered, self._cells(again, ordered)), np.argsort(order)
        return replace(made, table=made.table.take(back), spread=made.spread.take(back))

    def check_fits(self, workspace: Workspace, rows: Positions) -> tuple[Positions, Positions]:
        """The result is each person's place in the failed study, and in this one."""
        if not workspace.copy.has_record(rows).all():
            raise CannotReuse("they do not cover the people whom this party lacks")
        self._check_cells(workspace)
        place_of_row = np.full(workspace.record.table.rows, -1)
        place_of_row[rows] = np.arange(len(rows))
        places = np.where(self.own_rows < 0, -1, place_of_row[self.own_rows])
        again = np.flatnonzero(places >= 0)
        if not np.array_equal(np.sort(places[again]), np.arange(len(rows))):
            raise CannotReuse("they do not cover all of this study's people")
        return again, places[again]

    def advice(self, reason: CannotReuse) -> str:
        return f"The cells of the failed {self.name!r} cannot be reused, as {reason}. "

    def _check_cells(self, workspace: Workspace) -> None:
        remains = Remains.load(self.study)
        rows = np.delete(self.own_rows, list(remains.left_out))
        if rows.min(initial=0) < 0 or len(np.unique(rows)) < len(rows):
            raise CannotReuse("the table now lacks some of its people, so it cannot be compared")
        if (self.own_rows[list(remains.left_out)] >= 0).any():
            raise CannotReuse("someone who had opted out is back")
        now = select_columns(workspace.copy.dataset(rows), workspace.record.options).features
        if changed := [n for n in self.columns if cells_digest(now[n]) != remains.cells[n]]:
            raise CannotReuse(f"the true values of {quoted(changed)} have changed since")

    def _cells(self, places: Positions, dataset: Dataset) -> EarlierCells:
        self.study.check()
        record, stored = self.study.record, ReleaseFile(self.study.release_file)
        sent = record.release
        assert sent is not None
        release = Release(
            stored.features(places, self.columns),
            sent.disguise,
            sent.metrics,
            spread=stored.spread(places),
            noise=stored.manifest.noise,
            level_noise=stored.manifest.level_noise,
        )
        is_label_marked = record.table.label_name in sent.sensitive
        then, now, has_everyone = stored.label(), dataset.label, len(places) == stored.rows
        is_same = bool(then and now and (then.codes_in(now.names, -2)[places] == now.codes).all())
        return EarlierCells(release, sent.sensitive, is_label_marked, has_everyone, is_same)


def failed_release(
    workspace: Workspace, rows: Positions, features: list[str]
) -> FailedRelease | None:
    """Of those that share people with this study, the first that has the most of its columns."""
    best = None
    for _, earlier, released in earlier_releases(workspace):
        columns = [name for name in features if name in released]
        if not columns or (best and len(best.columns) >= len(columns)) or not _is_kept(earlier):
            continue
        own_rows = rows_in(workspace, earlier)
        if np.isin(rows, own_rows).any():
            best = FailedRelease(earlier, columns, own_rows)
    return best


def _is_kept(earlier: Workspace) -> bool:
    if not earlier.exists or not earlier.record.has_failed or earlier.copy.has_ids:
        return False
    return earlier.record.release is not None and earlier.release_file.exists()
