"""An upload of arrays can end with a note: a JSON document, then its length in eight bytes."""

import os
from pathlib import Path
from typing import BinaryIO, TypeVar

from ppdm.common.basics.errors import InputError
from ppdm.common.basics.frozen import Frozen

Note = TypeVar("Note", bound=Frozen)

MAX_NOTE_BYTES = 16 * 2**20
_LENGTH_BYTES = 8


def write_note(file: BinaryIO, note: Frozen) -> None:
    text = note.model_dump_json().encode()
    file.write(text + len(text).to_bytes(_LENGTH_BYTES, "big"))


def read_note(path: Path, kind: type[Note]) -> tuple[Note, int]:
    """The note, and how many bytes come before it."""
    with path.open("rb") as file:
        end = file.seek(max(file.seek(0, os.SEEK_END) - _LENGTH_BYTES, 0))
        length = int.from_bytes(file.read(_LENGTH_BYTES), "big")
        if not 0 < length <= min(end, MAX_NOTE_BYTES):
            raise InputError("The upload does not end with its note.")
        start = file.seek(end - length)
        return kind.from_json(file.read(length), "The upload's note"), start
