"""Read the parts of a party's first upload, as common/protocol/alignment.py lays them out."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ppdm.common.basics.errors import InputError
from ppdm.common.basics.limits import TOKEN_BYTES
from ppdm.common.data.table import Flags
from ppdm.common.protocol.alignment import KEY_TOKEN_BYTES, LABEL_CHECK_BYTES, Entrance
from ppdm.common.protocol.notes import read_note
from ppdm.server.store.study import Study


class TokenFile:
    def __init__(self, path: Path, people: int) -> None:
        self._path, self.people = path, people
        self.entrance, size = read_note(path, Entrance)
        checks = LABEL_CHECK_BYTES * self.entrance.has_label_checks
        self._bitmap_start = people * (TOKEN_BYTES + checks)
        self._keys_start = self._bitmap_start + self.entrance.lists_unlabelled * -(-people // 8)
        self._key_size = people * (KEY_TOKEN_BYTES + checks)
        if size != self._keys_start + self.entrance.match_keys * self._key_size:
            raise InputError(f"The token list is not {people:,} tokens of {TOKEN_BYTES} bytes.")

    def tokens(self) -> pa.Array:
        # In Arrow, as numpy's byte strings lose their trailing zeros.
        data = pa.py_buffer(np.fromfile(self._path, np.uint8, self.people * TOKEN_BYTES))
        return pa.Array.from_buffers(pa.binary(TOKEN_BYTES), self.people, [None, data])

    def label_checks(self) -> NDArray[np.uint32]:
        return np.fromfile(self._path, "<u4", self.people, offset=self.people * TOKEN_BYTES)

    def is_unlabelled(self) -> Flags:
        bitmap = np.fromfile(self._path, np.uint8, -(-self.people // 8), offset=self._bitmap_start)
        return np.unpackbits(bitmap, count=self.people).astype(bool)

    def key_tokens(self, key: int) -> NDArray[np.uint64]:
        start = self._keys_start + key * self._key_size
        return np.fromfile(self._path, "<u8", self.people, offset=start)

    def key_label_checks(self, key: int) -> NDArray[np.uint32]:
        start = self._keys_start + key * self._key_size + self.people * KEY_TOKEN_BYTES
        return np.fromfile(self._path, "<u4", self.people, offset=start)


def token_files(study: Study) -> dict[str, TokenFile]:
    return {
        party: TokenFile(study.file_of(party, "tokens"), participant.people)
        for party, participant in study.participants.items()
    }
