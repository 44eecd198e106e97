"""A study that scores new people: its release is made like the one that trained the trees."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ppdm.client.column_choice import select_columns
from ppdm.client.workspace import Sent, Workspace
from ppdm.common.basics.errors import InputError
from ppdm.common.data.dataset import Dataset
from ppdm.common.data.table import Table
from ppdm.common.model.options import DEFAULT_MAX_RISK, PartyOptions, ReaderOptions

_REFERENCE_ROWS = 20_000
# A new export may well be on another sheet, or have its header on another line.
_INHERITED = {*ReaderOptions.model_fields, "max_hiding_failure"} - {"sheet", "header_row"}


@dataclass(frozen=True)
class EarlierStudy:
    workspace: Workspace
    sent: Sent

    @classmethod
    def find(cls, home: Path, uid: str, name: str | None) -> EarlierStudy | None:
        if name is None:
            return None
        workspace = Workspace(home, uid)
        if workspace.exists and workspace.record.config.name == name and workspace.record.release:
            return cls(workspace, workspace.record.release)
        raise InputError(
            f"This study scores new people with the trees of {name!r}, which needs the mask from "
            f"that study, and {home} does not hold it. Use the --home that took part in it."
        )

    def options(self) -> dict[str, Any]:
        """The same columns, read the same way."""
        given, preview = self.workspace.record.given_options, self.sent.preview
        inherited = {name: value for name, value in given.items() if name in _INHERITED} | {
            "id": preview.id_name,
            "keep": [column.name for column in preview.columns] or [str(preview.id_name)],
            "categorical": [column.name for column in preview.columns if column.kind == "category"],
            "sensitive": [column.name for column in preview.columns if column.sensitive],
            "method": preview.metrics.method,
        }
        # The server chooses the earlier study, so that can tighten the ceiling but not loosen it.
        if (preview.metrics.max_risk or 1) < DEFAULT_MAX_RISK:
            inherited["max_risk"] = preview.metrics.max_risk
        return inherited

    def some_rows(self) -> Table:
        """They show how much a column varies, which a small batch cannot."""
        rows = self.workspace.rows("matched")[:_REFERENCE_ROWS]
        return select_columns(self.workspace.dataset(rows), self.workspace.record.options).features

    def check_like(self, dataset: Dataset, options: PartyOptions) -> None:
        name, preview = self.workspace.record.config.name, self.sent.preview
        if options.method != preview.metrics.method:
            raise InputError(f"The trees of {name!r} need its method, {preview.metrics.method}.")
        kinds = {column.name: column.kind for column in preview.columns}
        for column in (*kinds, *dataset.features):
            if column not in kinds:
                raise InputError(
                    f"{column!r} was not released to {name!r}. Leave it out, or spell it as then."
                )
            if column not in dataset.features:
                raise InputError(f"The trees of {name!r} need the column {column!r}.")
            found = dataset.features[column]
            # An empty column does not show whether it is of numbers or of dates.
            is_blank = found.missing.all() and "category" not in (found.kind, kinds[column])
            if found.kind != kinds[column] and not is_blank:
                raise InputError(
                    f"{column!r} was a {kinds[column]} in {name!r}, and is now a {found.kind}."
                )
