"""What a party keeps of one study, so that it can stop at any point and go on later."""

from __future__ import annotations

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from ppdm.client.store.record import Record, Sent
from ppdm.client.store.table_copy import TableCopy
from ppdm.common.basics.documents import load_document
from ppdm.common.basics.errors import InputError
from ppdm.common.basics.files import (
    checked_folder,
    discard,
    private_folder,
    sweep_unfinished,
    write_atomically,
)
from ppdm.common.basics.integrity import Damaged, check_file, damage_in, damage_to
from ppdm.common.protocol.steps import KINDS


class Busy(InputError):
    """Another command holds the study's lock."""


class Workspace:
    def __init__(self, home: Path, uid: str) -> None:
        self.home, self.uid, self.folder = home, uid, home / "studies" / uid
        self.release_file = self.folder / "release.arrows"
        self.record_file = self.folder / "study.json"
        self._record: Record | None = None

    @classmethod
    def all_in(cls, home: Path) -> list[Workspace]:
        return [cls(home, path.name) for path in sorted(home.glob("studies/*")) if path.is_dir()]

    @property
    def trained(self) -> Workspace:
        """For a batch, that of the study whose models score it. For a study, its own."""
        return Workspace(self.home, uid) if (uid := self.record.model_from_uid) else self

    @property
    def copy(self) -> TableCopy:
        return TableCopy(self)

    @property
    def holds_rows(self) -> bool:
        return self.copy.is_on_disk or self.release_file.exists()

    @property
    def exists(self) -> bool:
        return self.record_file.exists() or self.checked(self.record_file.name).exists()

    @property
    def record(self) -> Record:
        if self._record is None:
            self._record = load_document(Record, self.checked(self.record_file.name))
        return self._record

    def sent(self, sha256: bytes) -> Sent | None:
        """The stored release, if it is the one that the server holds."""
        release = self.record.release if self.exists else None
        return release if release and release.sha256 == sha256.hex() else None

    @contextmanager
    def locked(self, seconds: float = 2) -> Iterator[None]:
        """Two submits at once could each make a release."""
        private_folder(self.folder.parent)
        try:
            with FileLock(checked_folder(self.folder) / "lock", seconds):
                self._record = None  # Whoever held the lock may have changed it.
                sweep_unfinished(self.folder)
                yield
        except Timeout:
            raise Busy("Another `ppdm-client submit` is at work on this study.") from None

    def check(self) -> None:
        """Raise if any stored file is damaged, but for one that may never be needed again."""
        found = [each for each in damage_in(self.folder) if each.path.name != "token_order.npy"]
        is_whole = not found and self.exists and not self.record.erasure.places
        if is_whole and (sent := self.record.release):
            lost = damage_to(self.release_file, [sent.sha256])  # Release 1 kept this digest too.
            found += [lost] if lost and self.release_file.exists() else []
        if found:
            raise self._with_remedy(found[0])

    def save(self, record: Record) -> None:
        write_atomically(self.record_file, record.model_dump_json().encode(), private=True)
        self._record = record

    def update(self, **changes: Any) -> None:
        self.save(self.record.replace(**changes))

    def delete_table(self) -> None:
        self.copy.delete()
        self.delete_leftovers()

    def delete_release(self) -> None:
        discard(self.release_file)

    def delete_leftovers(self) -> None:
        """Uploads and downloads that were cut short."""
        uploads = {step.upload.name for steps in KINDS.values() for step in steps if step.upload}
        for path in self.folder.iterdir():
            if path.is_dir() and path.name.startswith("tmp"):
                shutil.rmtree(path)
            elif path.name.partition(".")[0] in uploads and path.suffix not in (".json", ".arrows"):
                discard(path)

    def checked(self, name: str) -> Path:
        try:
            check_file(self.folder / name)
        except Damaged as damage:
            raise self._with_remedy(damage) from None
        return self.folder / name

    def _with_remedy(self, damage: Damaged) -> Damaged:
        return Damaged(
            damage.path,
            damage.fault,
            "Restore it from a backup. Without one, move its whole folder away and run the command "
            "again: ppdm then goes on without it, or says that a new study is needed.",
        )
