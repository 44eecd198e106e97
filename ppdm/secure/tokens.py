"""What stands for a person in the matching: keyed hashes, which only the parties can make."""

from __future__ import annotations

import hmac

import numpy as np
import pyarrow as pa
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from ppdm.common.basics.limits import TOKEN_BYTES
from ppdm.common.data.table import Categories, Positions
from ppdm.secure.keyed_hashes import blake2b_digests
from ppdm.secure.keys import StudyKey
from ppdm.secure.masked_sum import ascending


def sorted_tokens(key: StudyKey, ids: pa.Array) -> tuple[bytes, Positions]:
    """The IDs' tokens in ascending order, and the row that each one came from."""
    halves = blake2b_digests(key.subkey("tokens"), b"ID ", ids, TOKEN_BYTES).view(">u8")
    order = ascending(halves[:, 0], lambda tied: halves[tied, 1])
    return halves.take(order, axis=0).tobytes(), order


def label_checks(key: StudyKey, tokens: bytes, label: Categories) -> bytes:
    """For each token, four bytes that depend on it and on the person's class."""
    of_names = key.subkey("label checks")
    names = (*(f"class {name}" for name in label.names), "missing")  # The code -1 is the last.
    digests = b"".join(hmac.digest(of_names, name.encode(), "sha256")[:16] for name in names)
    of_class = np.frombuffer(digests, "<u8").reshape(-1, 2).take(label.codes, axis=0)
    blocks = np.frombuffer(tokens, "<u8").reshape(-1, 2) ^ of_class
    # One block a person, all different, so AES serves as a keyed function of each.
    cipher = Cipher(algorithms.AES(key.subkey("label cipher")), modes.ECB()).encryptor()
    return np.frombuffer(cipher.update(blocks.tobytes()), "<u4")[::4].tobytes()
