"""Look over an Arrow stream's framing before Arrow decodes any of it.

A few kilobytes of compressed batch can expand to gigabytes, and pyarrow has no way to refuse one.
"""

import struct
from typing import BinaryIO

from ppdm.common.basics import limits

# Constants from Arrow's Message.fbs.

_COMPRESSION = 3
_SCHEMA, _RECORD_BATCH = 1, 3
_V5 = 4
_CONTINUATION = 0xFFFFFFFF
_MAX_BATCHES = 100_000


def check_frames(stream: BinaryIO) -> None:
    """ValueError unless this is one schema, uncompressed batches, an end mark and no more."""
    size = stream.seek(0, 2)
    stream.seek(0)
    try:
        for position in range(_MAX_BATCHES):
            mark, length = struct.unpack("<II", stream.read(8))
            if mark != _CONTINUATION or length > min(size, limits.MAX_DOCUMENT_BYTES):
                raise ValueError("its framing is broken")
            if length == 0:
                if stream.tell() != size:
                    raise ValueError("it goes on past its end")
                return
            body = _body_length(stream.read(length), _RECORD_BATCH if position else _SCHEMA)
            if not 0 <= body <= size:
                raise ValueError("its framing is broken")
            stream.seek(body, 1)
    except struct.error:
        raise ValueError("it is cut short") from None
    raise ValueError("it has too many batches")


def _body_length(message: bytes, expected_type: int) -> int:
    root = _read("<I", message, 0)
    version, header_type, header, body, custom = (_field(message, root, i) for i in range(5))
    if not (version and header_type and header) or custom or _read("<h", message, version) != _V5:
        raise ValueError("it is not in Arrow's current format")
    if _read("<B", message, header_type) != expected_type:
        raise ValueError("it holds something other than a schema and batches")
    header += _read("<I", message, header)
    if expected_type == _RECORD_BATCH and _field(message, header, _COMPRESSION):
        raise ValueError("it is compressed")
    return _read("<q", message, body) if body else 0


def _field(message: bytes, table: int, index: int) -> int:
    """Where a flatbuffer table keeps a field, or 0 if it has none."""
    vtable = table - _read("<i", message, table)
    entry = 4 + 2 * index
    offset = _read("<H", message, vtable + entry) if entry < _read("<H", message, vtable) else 0
    return table + offset if offset else 0


def _read(layout: str, message: bytes, at: int) -> int:
    if at < 0:
        raise ValueError("its framing is broken")
    return int(struct.unpack_from(layout, message, at)[0])
