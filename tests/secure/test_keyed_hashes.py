import hashlib

import numpy as np
import pyarrow as pa
import pytest
from cryptography.hazmat.primitives.ciphers import algorithms
from cryptography.hazmat.primitives.cmac import CMAC

from ppdm.secure import keyed_hashes
from ppdm.secure.keyed_hashes import blake2b_digests, cmac_tags


def texts_of_every_length(rng):
    texts = [rng.bytes(length) for length in rng.integers(70, size=400)]
    return [*texts, b"", b"\0", b"a", b"a\0", b"a\x80", b"a\x80" + bytes(14), bytes(5000)]


@pytest.mark.parametrize("seed", range(8))  # The subkeys depend on the top bits of the key's block.
def test_tags_are_the_librarys_own_cmac(monkeypatch, seed):
    monkeypatch.setattr(keyed_hashes, "_TAGS_AT_ONCE", 150)
    rng = np.random.default_rng(seed)
    key, texts = rng.bytes(32), texts_of_every_length(rng)

    def one(text):
        cmac = CMAC(algorithms.AES(key))
        cmac.update(text)
        return cmac.finalize()

    found = cmac_tags(key, pa.array(texts).slice(3))
    assert list(map(bytes, found)) == list(map(one, texts[3:]))


def test_digests_are_the_librarys_own_blake2b(monkeypatch):
    monkeypatch.setattr(keyed_hashes, "_HASHES_AT_ONCE", 150)
    texts = texts_of_every_length(np.random.default_rng(0))
    found = blake2b_digests(b"key", b"ID ", pa.array(texts).slice(3), 8)
    plain = [hashlib.blake2b(b"ID " + t, key=b"key", digest_size=8).digest() for t in texts[3:]]
    assert list(map(bytes, found)) == plain


def test_no_texts_give_no_hashes():
    nothing = pa.array([], pa.large_string())
    assert cmac_tags(bytes(32), nothing).shape == (0, 16)
    assert blake2b_digests(b"key", b"", nothing, 8).shape == (0, 8)
