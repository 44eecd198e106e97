"""A keyed hash of each text of a column."""

import hashlib
from collections import deque
from itertools import repeat

import numpy as np
import pyarrow as pa

from ppdm.common.data.packing import Bytes

_HASHES_AT_ONCE = 1024


def blake2b_digests(key: bytes, prefix: bytes, texts: pa.Array, size: int) -> Bytes:
    """By text, the keyed BLAKE2b of the prefix and the text. A million take 0.7 s."""
    keyed, texts = hashlib.blake2b(key=key, digest_size=size), texts.cast(pa.large_binary())
    keyed.update(prefix)  # With something after it, the key's block is hashed only once.
    digests = bytearray()
    for start in range(0, len(texts), _HASHES_AT_ONCE):
        block = texts.slice(start, _HASHES_AT_ONCE).to_numpy(zero_copy_only=False).tolist()
        hashes = list(map(hashlib.blake2b.copy, repeat(keyed, len(block))))
        deque(map(hashlib.blake2b.update, hashes, block), maxlen=0)
        digests += b"".join(map(hashlib.blake2b.digest, hashes))
    return np.frombuffer(digests, np.uint8).reshape(-1, size)
