"""A keyed hash of each text of a column."""

from __future__ import annotations

import hashlib
from collections import deque
from itertools import repeat

import numpy as np
import pyarrow as pa
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from numpy.lib.stride_tricks import sliding_window_view

from ppdm.common.data.packing import Bytes

_AES_BLOCK = 16
_HASHES_AT_ONCE, _TAGS_AT_ONCE = 1024, 2**16


def blake2b_digests(key: bytes, prefix: bytes, texts: pa.Array, size: int) -> Bytes:
    """By text, the keyed BLAKE2b of the prefix and the text. It takes a Python call for each."""
    keyed, texts = hashlib.blake2b(key=key, digest_size=size), texts.cast(pa.large_binary())
    keyed.update(prefix)  # With something after it, the key's block is hashed only once.
    digests = bytearray()
    for start in range(0, len(texts), _HASHES_AT_ONCE):
        block = texts.slice(start, _HASHES_AT_ONCE).to_numpy(zero_copy_only=False).tolist()
        hashes = list(map(hashlib.blake2b.copy, repeat(keyed, len(block))))
        deque(map(hashlib.blake2b.update, hashes, block), maxlen=0)
        digests += b"".join(map(hashlib.blake2b.digest, hashes))
    return np.frombuffer(digests, np.uint8).reshape(-1, size)


def cmac_tags(key: bytes, texts: pa.Array) -> Bytes:
    """By text, its AES-CMAC (NIST SP 800-38B), exactly as `cryptography` gives it for one.

    All texts of one length go through the library's AES together, a block at a time.
    """
    texts = texts.cast(pa.large_binary())
    offsets = np.frombuffer(texts.buffers()[1], np.int64, len(texts) + 1, 8 * texts.offset)
    data = np.frombuffer(texts.buffers()[2] or b"", np.uint8)
    tags = np.empty((len(texts), _AES_BLOCK), np.uint8)
    for first in range(0, len(texts), _TAGS_AT_ONCE):
        bounds = offsets[first : first + _TAGS_AT_ONCE + 1]
        lengths = np.diff(bounds)
        for length in np.flatnonzero(np.bincount(lengths)).tolist():
            rows = np.flatnonzero(lengths == length)
            tags[first + rows] = _tags(key, sliding_window_view(data, length)[bounds[rows]])
    return tags


def _tags(key: bytes, messages: Bytes) -> Bytes:
    encrypt = Cipher(algorithms.AES(key), modes.ECB()).encryptor().update
    count, length = messages.shape
    padded = np.zeros((count, max(-(-length // _AES_BLOCK), 1) * _AES_BLOCK), np.uint8)
    padded[:, :length] = messages
    subkey = _doubled(encrypt(bytes(_AES_BLOCK)))
    if length < padded.shape[1]:
        padded[:, length], subkey = 0x80, _doubled(subkey)
    padded[:, -_AES_BLOCK:] ^= np.frombuffer(subkey, np.uint8)
    chained = np.zeros((count, _AES_BLOCK), np.uint8)
    for start in range(0, padded.shape[1], _AES_BLOCK):
        blocks = chained ^ padded[:, start : start + _AES_BLOCK]
        chained = np.frombuffer(encrypt(blocks.tobytes()), np.uint8).reshape(count, _AES_BLOCK)
    return chained


def _doubled(block: bytes) -> bytes:
    """In GF(2^128), which is how the standard derives its two subkeys."""
    value = int.from_bytes(block) << 1
    return (value % 2**128 ^ 0x87 * (value >> 128)).to_bytes(_AES_BLOCK)
