"""What a party sees of its own release. None of it goes to the server."""

from __future__ import annotations

from typing import Any

import numpy as np
from pydantic import Field

from ppdm import __version__
from ppdm.common.basics.frozen import Frozen
from ppdm.common.basics.text import counted
from ppdm.common.data.dataset import Dataset
from ppdm.common.data.table import Categories, Column, Kind, Positions
from ppdm.common.model.idle_limits import idle_limits
from ppdm.common.model.metrics import REPORT_FORMAT, ColumnRisk, JointRisk, PartyMetrics
from ppdm.common.model.options import DEFAULT_MAX_DISCLOSURE
from ppdm.common.model.release import Release
from ppdm.measures.disclosure.rare_values import is_continuous, rare_values_read
from ppdm.report.column_changes import Change, cell_texts, change_of
from ppdm.report.formatting import listed, percent, settings_line, shortened
from ppdm.report.notes import preview_notes

_ROWS_SHOWN = 3
_MAX_ROWS_SUMMED = 20_000
_MIN_ROWS_SUMMED = 2_000
_MAX_CELLS_SUMMED = 4_000_000


class ExampleCells(Frozen):
    """A column's first few cells. None is a missing value."""

    before: tuple[str | None, ...]
    sent: tuple[str | None, ...]
    undisguised: tuple[str | None, ...]
    """What was sent, back in real units."""

    def stages(self, disguised: bool) -> dict[str, tuple[str | None, ...]]:
        stages = {"yours": self.before, "sent": self.sent}
        return {**stages, "undisguised": self.undisguised} if disguised else stages


class ColumnPreview(Frozen):
    name: str
    kind: Kind
    missing: int
    categories: int | None
    sensitive: bool
    disguised: bool
    risk: ColumnRisk
    rare_values_read: float | None = None
    """For a column that is not marked: how surely its released cell gives a rare value away."""
    missing_redrawn: bool = False
    change: Change
    cells: ExampleCells


class Preview(Frozen):
    """It holds a few real rows, without their IDs."""

    rows: int
    rows_summed: int
    """How many rows the columns' changes were taken from."""
    id_name: str | None
    label: str | None
    label_is_sensitive: bool
    sensitive_risks: tuple[ColumnRisk, ...] = ()
    """Of each column that is marked: the label and those that stay at home too."""
    unlabelled: int
    withheld: tuple[str, ...]
    """The columns of the file that do not leave, other than the ID."""
    columns: tuple[ColumnPreview, ...]
    metrics: PartyMetrics = Field(alias="figures")
    max_hiding_failure: float | None = None
    releases_spread: bool = False
    joint_risk: JointRisk | None = None
    """In a joint study, the bound that was calibrated for the merged table."""
    written_to: str | None = None
    """The file that `ppdm anonymize` made. Its page may travel with it, so it shows no real row."""

    @property
    def is_disguised(self) -> bool:
        return any(column.disguised for column in self.columns)

    @property
    def sensitive_first(self) -> list[ColumnPreview]:
        return sorted(self.columns, key=lambda column: not column.sensitive)

    @property
    def rows_shown(self) -> int:
        return min(self.rows, _ROWS_SHOWN)

    @property
    def notes(self) -> tuple[str, ...]:
        marked = self.label_is_sensitive or any(column.sensitive for column in self.columns)
        idle = idle_limits(self.metrics, self.max_hiding_failure)
        notes = preview_notes(self.metrics, marked=marked, merged=self.written_to is None)
        return (*notes, *idle, *self._on_rare_values())

    @property
    def nearly_true(self) -> dict[str, float]:
        """The unmarked columns whose rare values can be read off the release, the worst first."""
        found = {column.name: column.rare_values_read or 0.0 for column in self.columns}
        ranked = sorted(found.items(), key=lambda pair: -pair[1])
        return {name: read for name, read in ranked if read > DEFAULT_MAX_DISCLOSURE}

    def _on_rare_values(self) -> list[str]:
        named = [f"'{shortened(name)}' ({percent(x)})" for name, x in self.nearly_true.items()]
        if not named:
            return []
        return [
            f"Rare values arrive nearly true in {listed(named, len(named))}. The figure is how "
            "surely the released cell names their holders. To protect one, mark it --sensitive."
        ]

    @property
    def terms(self) -> list[tuple[str, str]]:
        """What becomes of each part of the file."""
        method, settings = self.metrics.method, settings_line(self.metrics.settings)
        named = any(column.kind == "category" and not column.disguised for column in self.columns)
        in_clear = "Column names, category names" if named else "Column names"
        columns = counted(len(self.columns), "column")
        redrawn = [f"'{shortened(each.name)}'" for each in self.columns if each.missing_redrawn]
        but = f", but for the missing cells of {listed(redrawn, 30)}" if redrawn else ""
        terms = [
            ("Released", f"{columns}. {in_clear} and missing cells leave as they are{but}."),
            ("Method", f"{method} ({settings})" if settings else method),
        ]
        if not self.columns:
            terms = [("Released", "No column.")]
        if self.label is not None:
            marked = ", though it is marked sensitive" if self.label_is_sensitive else ""
            empty = f" It is empty in {counted(self.unlabelled, 'row')}." if self.unlabelled else ""
            terms.append(("Label", f"'{self.label}' leaves as it is{marked}.{empty}"))
        if self.id_name is not None:
            hashes = "The rows are shuffled" if self.written_to else "Only keyed hashes of it leave"
            terms.append(("ID", f"'{self.id_name}' stays here. {hashes}."))
        if self.joint_risk and self.columns:
            terms.append(("Leaves", listed((shortened(c.name) for c in self.columns), 64)))
        if self.withheld:
            terms.append(("Stays here", listed(map(shortened, self.withheld), 30)))
        return terms

    def to_dict(self, party: str = "preview") -> dict[str, Any]:
        """The content of a preview's report.json: figures, and no cell or category name."""
        return {
            "format": REPORT_FORMAT,
            "preview": True,
            "label": self.label,
            "rows": {"read": self.rows, "unlabelled": self.unlabelled},
            "parties": {party: self.metrics.model_dump(mode="json")},
            "columns": [
                {
                    **column.risk.model_dump(mode="json", exclude={"disclosure_by_label"}),
                    **column.model_dump(include={"kind", "missing", "categories", "sensitive"}),
                    "changed": column.change.changed,
                }
                for column in self.columns
            ],
            "withheld": list(self.withheld),
            "max_hiding_failure": self.max_hiding_failure,
            "versions": {"ppdm": __version__},
            "notes": list(self.notes),
        }


def preview_of(
    dataset: Dataset,
    release: Release,
    *,
    max_hiding_failure: float | None = None,
    places: Positions | None = None,
) -> Preview:
    """With each row's place in the party's file, the rows shown do not follow the study's order."""
    sample = _sample(dataset.rows, len(dataset.features))
    sample = sample if places is None else np.argsort(places)[sample]
    label_name = None if dataset.label is None else dataset.label_name
    placed = {*dataset.features, dataset.id_name, label_name}
    return Preview(
        rows=dataset.rows,
        rows_summed=len(sample),
        id_name=dataset.id_name,
        label=label_name,
        label_is_sensitive=label_name in dataset.sensitive,
        sensitive_risks=tuple(r for r in release.column_risks if r.disclosure_by_label is not None),
        unlabelled=0 if dataset.label is None else int(np.count_nonzero(dataset.label.missing)),
        withheld=tuple(name for name in dataset.all_columns if name not in placed),
        columns=_columns(dataset, release, sample),
        metrics=release.metrics,
        max_hiding_failure=max_hiding_failure,
        releases_spread=bool(release.spread.variances or release.spread.shares),
    )


def _columns(dataset: Dataset, release: Release, sample: Positions) -> tuple[ColumnPreview, ...]:
    before, sent = dataset.features.take(sample), release.table.take(sample)
    undisguised = release.disguise.invert(sent)
    risks = {risk.column: risk for risk in release.column_risks}
    disguise = release.disguise
    disguised = {
        *disguise.numbers,
        *disguise.categories,
        *(disguise.rotation.columns if disguise.rotation else ()),
    }
    shown, rotated = (
        slice(_ROWS_SHOWN),
        disguise.invert(release.table) if disguise.rotation else None,
    )

    def in_full(name: str) -> Column:
        """A sample would miss rare values. One column at a time spares memory."""
        return (rotated or disguise.invert(release.table.select([name])))[name]

    return tuple(
        ColumnPreview(
            name=name,
            kind=column.kind,
            missing=int(np.count_nonzero(column.missing)),
            categories=(
                int(np.count_nonzero(column.counts())) if isinstance(column, Categories) else None
            ),
            sensitive=name in dataset.sensitive,
            disguised=name in disguised,
            risk=risks.get(name) or ColumnRisk(column=name),
            rare_values_read=(
                None
                if name in dataset.sensitive or is_continuous(column)
                else rare_values_read(column, in_full(name))
            ),
            missing_redrawn=not np.array_equal(column.missing, release.table[name].missing),
            change=change_of(before[name], undisguised[name]),
            cells=ExampleCells(
                before=cell_texts(before[name].take(shown), digits=12),
                sent=cell_texts(sent[name].take(shown)),
                undisguised=cell_texts(undisguised[name].take(shown)),
            ),
        )
        for name, column in dataset.features.items()
    )


def _sample(rows: int, columns: int) -> Positions:
    """The rows that are shown, then enough others to draw a column's shape."""
    most = min(_MAX_ROWS_SUMMED, max(_MIN_ROWS_SUMMED, _MAX_CELLS_SUMMED // max(columns, 1)))
    if rows <= most:
        return np.arange(rows)
    others = np.random.default_rng(0).choice(rows - _ROWS_SHOWN, most - _ROWS_SHOWN, replace=False)
    return np.concatenate([np.arange(_ROWS_SHOWN), np.sort(others) + _ROWS_SHOWN])
