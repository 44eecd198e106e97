"""Keyed hashes of IDs, for lists that must recognise a person without naming them.

The key is in the party's folder, so whoever reads the folder can still test a guessed ID.
"""

from __future__ import annotations

import fnmatch
import hashlib
import secrets
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pyarrow as pa
from filelock import FileLock
from numpy.typing import NDArray

from ppdm.client.governance.id_lists import loosely
from ppdm.common.basics.errors import PrivacyRefusal
from ppdm.common.basics.files import checked_folder, recorded_digests, replacing, write_atomically
from ppdm.common.basics.integrity import check_file
from ppdm.secure.keyed_hashes import blake2b_digests

Pseudonyms: TypeAlias = NDArray[np.uint64]

_KEY_BYTES, _CHECK_BYTES = 32, 32


class People:
    """The party's lists of pseudonyms, each under a name."""

    def __init__(self, home: Path) -> None:
        self._folder = home / "people"

    def lock(self) -> FileLock:
        return FileLock(checked_folder(self._folder) / "lock")

    def pseudonyms(self, ids: pa.Array) -> Pseudonyms:
        digests = blake2b_digests(self._key(), b"ID ", loosely(ids), 8)
        return digests.view("<u8").ravel().astype(np.uint64)

    def names(self, prefix: str = "") -> list[str]:
        """Lost ones too, so that reading them fails."""
        files = {path.name for path in self._folder.glob("*")} | set(recorded_digests(self._folder))
        return sorted(Path(name).stem for name in fnmatch.filter(files, f"{prefix}*.list"))

    def read(self, name: str) -> Pseudonyms:
        path = self._folder / f"{name}.list"
        check_file(path)  # A list that has vanished must not pass for an empty one.
        if not path.exists():
            return np.empty(0, np.uint64)
        data = path.read_bytes()
        if data[:_CHECK_BYTES] != self.keyed(data[_CHECK_BYTES:]):
            raise self._damaged(path)
        return np.frombuffer(data, "<u8", offset=_CHECK_BYTES).astype(np.uint64)

    def write(self, name: str, people: Pseudonyms) -> None:
        data = people.astype("<u8").tobytes()
        check = self.keyed(data)
        with replacing(checked_folder(self._folder) / f"{name}.list", private=True) as file:
            file.write(check)
            file.write(data)

    def keyed(self, data: bytes) -> bytes:
        """A digest under the party's key. A list read under another would silently match nobody."""
        return hashlib.blake2b(data, key=self._key(), digest_size=_CHECK_BYTES).digest()

    def _key(self) -> bytes:
        path = self._folder / "key"
        if not path.exists():
            with FileLock(checked_folder(self._folder) / "key.lock"):
                if not path.exists() and self.names():
                    raise self._damaged(path)
                if not path.exists():
                    write_atomically(path, secrets.token_bytes(_KEY_BYTES), private=True)
        if len(key := path.read_bytes()) != _KEY_BYTES:
            raise self._damaged(path)
        return key

    def _damaged(self, path: Path) -> PrivacyRefusal:
        return PrivacyRefusal(
            f"{path} is damaged or missing, so ppdm cannot tell who was erased, scored or "
            f"released before. Restore {self._folder} from a backup."
        )
