"""The party's log of all that left. Entries are only ever added, each before its bytes leave.

Each line's `chain` is the SHA-256 of all the bytes before it, and log.head holds the file's size
and SHA-256. So a line that is changed or removed shows, even the last. A second head, kept with the
lists of people, shows when both files are deleted or set back.
"""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path
from typing import Final, Literal

from filelock import FileLock
from pydantic import Field, JsonValue

from ppdm.client.store.workspace import Workspace
from ppdm.common.basics.errors import InputError
from ppdm.common.basics.files import private_folder, replacing, sync, write_atomically
from ppdm.common.basics.frozen import Frozen
from ppdm.common.model.metrics import Risk
from ppdm.secure.budget import Spending

LOST: Final = "whatever a lost log held"
_CUT_SHORT = b" (cut short)"


class Entry(Frozen):
    time: datetime = Field(default_factory=lambda: datetime.now(UTC).replace(microsecond=0))
    study: str
    study_uid: str
    sent: Literal[
        "tokens",
        "names of bands",
        "counts for tables",  # These two are exact, and from before budgets.
        "noisy counts",
        "counts",
        "masked scores",
        "release",
        "audit answers",
        "consent to publish",
        "withdrawal of consent",
        "whatever a lost log held",
        "request to erase",
        "parts of predictions",
        "anonymized file",
    ]
    round: str | None = None
    """The upload's key, which names its step and round."""
    request: str | None = None
    """SHA-256 of what the party was asked."""
    rho: float | None = None
    """What this adds to each matched person's total."""
    reserved_rho: float | None = None
    """With the tokens: the most that the study may spend."""
    asked_about: int | None = None
    """With a service's tokens for a batch: the people whom the others ask about."""
    cost: Spending | None = None
    rows: int | None = None
    columns: tuple[str, ...] | None = None
    label: str | None = None
    method: str | None = None
    settings: dict[str, JsonValue] | None = None
    risk: Risk | None = None
    max_risk: float | None = None
    shared_units: bool | None = None
    reused_from: tuple[str, ...] | None = None
    """The failed studies whose noisy cells left again."""
    audit_queries: int | None = None
    exact_counts: int | None = None
    purpose: str | None = None
    goes_to: tuple[str, ...] | None = None
    digest: str | None = None
    """SHA-256 of the bytes that left."""


@dataclass(frozen=True)
class Reading:
    entries: list[Entry]
    sha256: str
    """Of the whole file. Kept elsewhere, it also shows a log that was rewritten, chain and all."""
    fault: str | None
    """The first sign that the log is not as it was written."""


class Ledger:
    def __init__(self, home: Path) -> None:
        self._path, self._head = home / "log.jsonl", home / "log.head"
        self._home, self._second_head = home, home / "people" / "log.head"
        self.lock = FileLock(home / "log.lock")

    def read(self) -> Reading:
        # In the reverse order of their writing, as the log may grow meanwhile.
        second, head = (
            path.read_bytes() if path.exists() else None for path in (self._second_head, self._head)
        )
        reading = _read(self._path, self._head, data := self._data(), head)
        if second is None:  # Earlier releases kept none.
            is_lost = not data and any(self._home.glob("studies/*/matched.npy"))
        else:
            is_lost = second != head and not _starts_as_recorded(data, second)
        if is_lost and not reading.fault:
            return replace(reading, fault=f"{self._path} was deleted, moved or set back")
        return reading

    def entries(self) -> list[Entry]:
        reading = self.read()
        self.refuse_fault(reading)
        return reading.entries

    def refuse_fault(self, reading: Reading) -> None:
        if reading.fault:
            raise InputError(
                f"{reading.fault}. So ppdm cannot tell what has left before, or what each person "
                f"has spent. Put back {self._path.name} and {self._head.name} as they last were. "
                "Failing that, `ppdm-client log --start-again` counts each study in full."
            )

    def has(self, entry: Entry) -> bool:
        return any(_identity(known) == _identity(entry) for known in self.entries())

    def add(self, entry: Entry) -> None:
        """A retry sends the same bytes, and is not logged again."""
        with self.lock:
            if self.has(entry):
                return
            data = self._data()
            if not self._head.exists():  # Or a crash below would look like a deleted head.
                self._record_head(data)
            added = b"" if data.endswith(b"\n") or not data else _CUT_SHORT + b"\n"
            added += _line(entry, data + added)
            with open(
                self._path, "ab", opener=lambda name, flags: os.open(name, flags, 0o600)
            ) as log:
                log.write(added)
                sync(log, self._path)
            self._record_head(data + added)

    def replace_with(self, entries: Iterable[Entry]) -> None:
        """The caller holds the lock. What is left of the old log stays beside the new one."""
        data = b""
        for entry in entries:
            data += _line(entry, data)
        if old := self._data():
            name = f"log-until-{datetime.now(UTC):%Y%m%dT%H%M%S}.jsonl"
            write_atomically(self._home / name, old, private=True)
        write_atomically(self._path, data, private=True)
        self._record_head(data)

    def _data(self) -> bytes:
        return self._path.read_bytes() if self._path.exists() else b""

    def _record_head(self, data: bytes) -> None:
        private_folder(self._second_head.parent)
        for path in (self._head, self._second_head):
            with replacing(path, private=True, kept=False) as file:
                file.write(_head_of(data))


def entries_of(workspace: Workspace) -> list[Entry]:
    return [entry for entry in Ledger(workspace.home).entries() if entry.study_uid == workspace.uid]


def has_sent_data(workspace: Workspace) -> bool:
    """Whether anything may have left that rests on the study key's row order."""
    reading = Ledger(workspace.home).read()
    own = {entry.sent for entry in reading.entries if entry.study_uid == workspace.uid}
    return bool(
        workspace.record.release
        or reading.fault
        or own - {"tokens", "request to erase", "consent to publish", "withdrawal of consent"}
    )


@lru_cache(maxsize=8)  # A study looks at the log many times between two entries.
def _read(path: Path, head_path: Path, data: bytes, head: bytes | None) -> Reading:
    entries, faults, before, is_chained = [], [], hashlib.sha256(), False
    # A last line with no line end was cut short, before anything left.
    for number, line in enumerate(data.split(b"\n")[:-1], 1):
        if line.strip() and not line.endswith(_CUT_SHORT):
            try:
                chain, entry = _parsed(line)
            except (ValueError, TypeError, AttributeError, RecursionError):
                faults.append(f"Line {number} of {path} is damaged")
            else:
                entries.append(entry)
                is_chained |= chain is not None  # Release 1's lines have no chain.
                if is_chained and chain != before.hexdigest():
                    faults.append(
                        f"The hash chain of {path} is broken at line {number}: it or an "
                        "earlier line was changed, added or removed"
                    )
        before.update(line + b"\n")
    if head is None and is_chained:
        faults.append(f"{head_path} is missing, so the log's end may have been cut off")
    if head is not None and not _starts_as_recorded(data, head):
        faults.append(
            f"The hash chain of {path} is broken: its end was cut off or changed, or "
            f"{head_path.name} was"
        )
    return Reading(entries, hashlib.sha256(data).hexdigest(), next(iter(faults), None))


def _line(entry: Entry, before: bytes) -> bytes:
    chain = hashlib.sha256(before).hexdigest()
    line = entry.model_dump(mode="json", exclude_none=True)
    line["chain"] = chain
    if entry.risk:  # A release of no columns has no figures, and `Risk` needs these keys.
        line["risk"] = {"linkage": None, "interval": None} | line["risk"]
    return json.dumps(line, separators=(",", ":")).encode() + b"\n"


def _parsed(line: bytes) -> tuple[str | None, Entry]:
    fields = json.loads(line)
    return fields.pop("chain", None), Entry.model_validate(fields)


def _head_of(data: bytes) -> bytes:
    return f"{len(data)} {hashlib.sha256(data).hexdigest()}\n".encode()


def _starts_as_recorded(data: bytes, head: bytes) -> bool:
    """After a crash, the log may be one line ahead."""
    size = head.partition(b" ")[0][:18]
    return size.isdigit() and head == _head_of(data[: int(size)])


def _identity(entry: Entry) -> tuple[object, ...]:
    return entry.study_uid, entry.sent, entry.round, entry.digest, entry.rows
