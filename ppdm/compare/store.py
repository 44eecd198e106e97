"""Finished cells on disk, by key, so that an interrupted comparison goes on where it stopped."""

from pathlib import Path

from ppdm.common.basics.errors import InputError
from ppdm.common.basics.files import write_atomically
from ppdm.compare.experiments import Experiment, Outcome


class CellStore:
    """It holds figures only: no row, and no model."""

    def __init__(self, out: Path) -> None:
        self._folder = out / "cells"
        self._folder.mkdir(parents=True, exist_ok=True)

    def find(self, cell: Experiment) -> Outcome | None:
        try:
            return Outcome.from_json(self._path(cell).read_bytes(), "A stored cell")
        except (OSError, InputError):
            return None

    def keep(self, cell: Experiment, outcome: Outcome) -> None:
        if outcome.is_final:
            write_atomically(self._path(cell), outcome.model_dump_json().encode())

    def _path(self, cell: Experiment) -> Path:
        return self._folder / f"{cell.key}.json"
