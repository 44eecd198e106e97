"""The party's log of all that left. Entries are only ever added, each before its bytes leave."""

from __future__ import annotations

import os
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from filelock import FileLock
from pydantic import Field, JsonValue, ValidationError

from ppdm.common.basics.errors import InputError
from ppdm.common.basics.frozen import Frozen
from ppdm.common.model.metrics import Risk

_CUT_SHORT = b" (cut short)"


class Entry(Frozen):
    time: datetime = Field(default_factory=lambda: datetime.now(UTC).replace(microsecond=0))
    study: str
    study_uid: str
    sent: Literal[
        "tokens", "counts", "masked scores", "release", "audit answers", "consent to publish"
    ]
    rows: int | None = None
    columns: tuple[str, ...] | None = None
    label: str | None = None
    method: str | None = None
    settings: dict[str, JsonValue] | None = None
    risk: Risk | None = None
    max_risk: float | None = None
    shared_units: bool | None = None
    audit_queries: int | None = None
    exact_counts: int | None = None
    digest: str | None = None
    """SHA-256 of the bytes that left."""


class Ledger:
    def __init__(self, home: Path) -> None:
        self._path = home / "log.jsonl"
        self.lock = FileLock(home / "log.lock")

    def entries(self) -> list[Entry]:
        if not self._path.exists():
            return []
        entries = []
        # A last line with no line end was cut short, before anything left.
        for number, line in enumerate(self._path.read_bytes().split(b"\n")[:-1], 1):
            if line.strip() and not line.endswith(_CUT_SHORT):
                try:
                    entries.append(Entry.model_validate_json(line))
                except ValidationError:
                    raise InputError(
                        f"Line {number} of {self._path} is damaged, so ppdm cannot tell what has "
                        "been released before. Restore the file from a backup."
                    ) from None
        return entries

    def has(self, entry: Entry) -> bool:
        return any(_identity(known) == _identity(entry) for known in self.entries())

    def add(self, entry: Entry) -> None:
        """A retry sends the same bytes, and is not logged again."""
        with self.lock:
            if self.has(entry):
                return
            with open(
                self._path, "a+b", opener=lambda name, flags: os.open(name, flags, 0o600)
            ) as log:
                if log.tell():
                    log.seek(-1, os.SEEK_END)
                    log.write(b"" if log.read(1) == b"\n" else _CUT_SHORT + b"\n")
                log.write(entry.model_dump_json().encode() + b"\n")
                log.flush()
                os.fsync(log.fileno())


def _identity(entry: Entry) -> tuple[str, str, str | None]:
    return entry.study_uid, entry.sent, entry.digest
