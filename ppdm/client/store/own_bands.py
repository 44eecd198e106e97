"""The bands into which a party cut its own columns, with the units that others may not see.

They have noise and are about nobody, so they outlast the copy of the table.
"""

from __future__ import annotations

from typing import Literal

from pydantic import Field

from ppdm.client.store.workspace import Workspace
from ppdm.common.basics.documents import load_document
from ppdm.common.basics.errors import PrivacyRefusal
from ppdm.common.basics.files import write_atomically
from ppdm.common.basics.frozen import Frozen
from ppdm.common.basics.integrity import check_file
from ppdm.common.model.bands import Bands

_FILE = "bands.json"


class OwnBands(Frozen):
    format: Literal[1] = 1
    by_source: dict[str, Bands] = Field(default_factory=dict)

    @classmethod
    def load(cls, workspace: Workspace) -> OwnBands:
        check_file(path := workspace.folder / _FILE)
        return load_document(cls, path) if path.exists() else cls()

    def save(self, workspace: Workspace) -> None:
        write_atomically(workspace.folder / _FILE, self.model_dump_json().encode(), private=True)

    def with_units(self, bands: Bands) -> Bands:
        """For one of this party's columns."""
        own = self.by_source.get(bands.source) if bands.is_hidden else bands
        if own is None or (own.column, own.width) != (bands.column, bands.width):
            raise PrivacyRefusal(
                f"The server names bands of {bands.column!r} that were never cut here."
            )
        return own
