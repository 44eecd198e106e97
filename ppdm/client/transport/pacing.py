"""Keep only a few seconds of an upload under way, however slow the line.

Buffers on the way would take megabytes at once. Pings and other calls queue behind those, time
out, and end the connection before a large chunk has arrived whole.
"""

import time
from collections.abc import Callable, Iterator
from typing import BinaryIO

from ppdm.common.basics import limits
from ppdm.common.v1 import federation_pb2 as wire

_FIRST_BURST, _MIN_BURST, _MAX_BURST = 2**15, 2**12, 2**26
_BURST_SECONDS = 4
_MAX_GROWTH = 4


def paced_chunks(file: BinaryIO, drain: Callable[[], object]) -> Iterator[wire.Chunk]:
    """The rest of the file. `drain` returns once what was sent before it has arrived."""
    burst = _FIRST_BURST
    while True:
        started, end = time.monotonic(), file.tell() + burst
        while (offset := file.tell()) < end:
            if not (data := file.read(min(end - offset, limits.CHUNK_BYTES))):
                return
            yield wire.Chunk(offset=offset, data=data)
        drain()
        seconds = max(time.monotonic() - started, _BURST_SECONDS / _MAX_GROWTH)
        burst = min(max(int(burst * _BURST_SECONDS / seconds), _MIN_BURST), _MAX_BURST)
