"""Random bytes from a secret: AES in counter mode, which is the same in every version of numpy."""

from __future__ import annotations

import hmac
from typing import Any

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from numpy.typing import DTypeLike, NDArray


def derived(secret: bytes, *purpose: str | int | bytes) -> bytes:
    """A key for one purpose. Each part goes in with its length, so no two purposes coincide."""
    parts = (part if isinstance(part, bytes) else str(part).encode() for part in purpose)
    return hmac.digest(secret, b"".join(len(p).to_bytes(8) + p for p in parts), "sha256")


class Keystream:
    """Each call goes on where the last one stopped."""

    def __init__(self, secret: bytes, *purpose: str | int | bytes) -> None:
        key = derived(secret, "keystream", *purpose)
        self._cipher = Cipher(algorithms.AES(key), modes.CTR(bytes(16))).encryptor()

    def bytes(self, size: int) -> bytes:
        return self._cipher.update(bytes(size))

    def words(self, count: int, dtype: DTypeLike = "<u8") -> NDArray[Any]:
        return np.frombuffer(self.bytes(count * np.dtype(dtype).itemsize), dtype)
