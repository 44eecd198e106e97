"""What a party keeps of the study whose models score a batch."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ppdm.client.entry.column_choice import as_categories
from ppdm.client.governance.limits import strict_limits
from ppdm.client.store.fingerprints import reference_sample
from ppdm.client.store.record import Sent
from ppdm.client.store.workspace import Workspace
from ppdm.common.basics.errors import InputError
from ppdm.common.data.table import Table
from ppdm.common.model.options import ReaderOptions
from ppdm.common.model.study_config import StudyConfig

# A new export may well stand in another place, and have other lines round it.
_PLACE = {"sheet", "table", "query", "header_row", "skip_lines", "last_row"}
_INHERITED = {"match", *ReaderOptions.model_fields} - _PLACE


@dataclass(frozen=True)
class TrainedStudy:
    workspace: Workspace
    sent: Sent

    @classmethod
    def find(cls, home: Path, uid: str, config: StudyConfig) -> TrainedStudy | None:
        if (name := config.model_from) is None:
            return None
        workspace = Workspace(home, uid)
        if workspace.exists and workspace.record.config.name == name and workspace.record.release:
            return cls(workspace, workspace.record.release)
        raise InputError(
            f"Scoring new people with the models of {name!r} needs this party's disguise from "
            f"that study, and {home} does not hold it. Use the --home that took part in it."
        )

    def options(self) -> dict[str, Any]:
        """The same columns, read the same way."""
        record, sent = self.workspace.record, self.sent
        given = record.given_options
        inherited = {name: value for name, value in given.items() if name in _INHERITED} | {
            "id": None if record.table.is_numbered else record.table.id_name,
            "keep": list(sent.kinds) or [record.table.id_name],
            "categorical": [name for name, kind in sent.kinds.items() if kind == "category"],
            "sensitive": [name for name in sent.kinds if name in sent.sensitive],
            "method": sent.metrics.method,
        }
        # The server chooses the earlier study, so that can tighten a limit but not loosen it.
        return inherited | strict_limits(given)

    def some_rows(self) -> Table:
        """They show how much a column varies, which a small batch cannot."""
        return reference_sample(self.workspace)

    def categories(self, columns: Iterable[str]) -> dict[str, tuple[str, ...]]:
        """Those that the study's people had, in each of these columns that has categories."""
        workspace = self.workspace
        names = [name for name in columns if self.sent.kinds[name] == "category"]
        if names and workspace.has_table:
            cells = workspace.cells(workspace.rows("matched"), names)
            table = as_categories(cells, names)
        else:  # Once the copy is deleted, a rare category that the disguise lacks counts as unseen.
            table = self.some_rows().select(names) if names else Table({})
        disguised = {
            name: disguise.codes for name, disguise in self.sent.disguise.categories.items()
        }
        return {
            name: tuple(dict.fromkeys([*column.compact().names, *disguised.get(name, ())]))
            for name, column in table.categories.items()
        }
