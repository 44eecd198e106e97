"""Bytes as text, whichever editor or spreadsheet saved them."""

import codecs
from pathlib import Path

from ppdm.common.basics.errors import InputError

_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
# chardet would take a short text for binary over one stray control. Zero bytes still count.
_WITHOUT_CONTROLS = bytes.maketrans(bytes([*range(1, 9), *range(14, 32)]), b" " * 26)


def encoding_of(data: bytes) -> str | None:
    """Python's name for the encoding, or None if the bytes are not text."""
    import chardet

    data = data.translate(_WITHOUT_CONTROLS)
    found = chardet.detect(data, include_encodings=_ENCODINGS, max_bytes=len(data) + 1)
    return codecs.lookup(found["encoding"]).name if found["encoding"] else None


def decoded(data: bytes, source: Path | str) -> str:
    """The text, less any byte order mark. `source` is what an error calls it."""
    try:
        if encoding := encoding_of(data):
            return data.decode(encoding)
    except UnicodeDecodeError:
        pass
    raise InputError(f"{source} is not a text file. Save it again as text, in UTF-8.")
