"""What there is to tell the user about one column: by its name and lines, and never its values."""

from dataclasses import dataclass, field

import numpy as np

from ppdm.common.basics.errors import InputError
from ppdm.common.data.cells import Texts
from ppdm.common.data.table import Flags, Positions
from ppdm.readers.cells.places import place


@dataclass(frozen=True, eq=False)
class ColumnNotes:
    name: str
    lines: Positions | None
    warnings: list[str] = field(default_factory=list)

    def warn(self, finding: str) -> None:
        self.warnings.append(f"Column {self.name!r} {finding}")

    def refusal(self, finding: str) -> InputError:
        return InputError(f"Column {self.name!r} {finding}")

    def at(self, rows: Flags) -> str:
        return place(self.lines, np.flatnonzero(rows))

    def first(self, texts: Texts, spellings: Flags) -> str:
        return place(self.lines, [texts.first_row(spellings)])
