import hashlib

import numpy as np
import pyarrow as pa

from ppdm.secure import keyed_hashes
from ppdm.secure.keyed_hashes import blake2b_digests


def texts_of_every_length(rng):
    texts = [rng.bytes(length) for length in rng.integers(70, size=400)]
    return [*texts, b"", b"\0", b"a", b"a\0", b"a\x80", b"a\x80" + bytes(14), bytes(5000)]


def test_digests_are_the_librarys_own_blake2b(monkeypatch):
    monkeypatch.setattr(keyed_hashes, "_HASHES_AT_ONCE", 150)
    texts = texts_of_every_length(np.random.default_rng(0))
    found = blake2b_digests(b"key", b"ID ", pa.array(texts).slice(3), 8)
    plain = [hashlib.blake2b(b"ID " + t, key=b"key", digest_size=8).digest() for t in texts[3:]]
    assert list(map(bytes, found)) == plain


def test_no_texts_give_no_hashes():
    nothing = pa.array([], pa.large_string())
    assert blake2b_digests(b"key", b"", nothing, 8).shape == (0, 8)
