"""The study key, which the parties share and the aggregator never sees."""

from __future__ import annotations

import hashlib
import hmac
from dataclasses import dataclass, field
from pathlib import Path

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from ppdm.common.basics import progress
from ppdm.common.basics.decoding import encoding_of
from ppdm.common.basics.errors import InputError

KEY_BYTES = 32
_SHORT_SECRET = 16


@dataclass(frozen=True)
class StudyKey:
    drawn: bytes = field(repr=False)
    """What one party drew and sealed to the others."""
    secret: bytes = field(default=b"", repr=False)
    """The parties' own shared secret, stretched, or empty."""

    @property
    def id(self) -> bytes:
        return hmac.digest(self.drawn, b"ppdm key id", "sha256")

    @property
    def check(self) -> bytes:
        return self.subkey("check")

    def subkey(self, purpose: str) -> bytes:
        return hmac.digest(self.drawn, f"ppdm {purpose}\0".encode() + self.secret, "sha256")

    def keystream(self, purpose: str, block: int, size: int) -> bytes:
        """Random bytes that every party shares. Stored predictions are read with them."""
        counter = block.to_bytes(8, "big") + bytes(8)
        cipher = Cipher(algorithms.AES(self.subkey(purpose)), modes.CTR(counter))
        return cipher.encryptor().update(bytes(size))


def stretched_secret(path: Path) -> bytes:
    data = path.read_bytes()
    # The same words, whichever editor saved them. With no mark, the bytes are the secret.
    if encoding_of(data[:2]) == "utf-16":
        data = data.decode("utf-16", "replace").encode()
    data = data.removeprefix(b"\xef\xbb\xbf").strip().replace(b"\r\n", b"\n")
    if not data:
        raise InputError(f"The shared secret in {path} is empty.")
    if len(data) < _SHORT_SECRET:
        progress.warn(f"A shared secret under {_SHORT_SECRET} characters may be guessed.")
    return hashlib.scrypt(data, salt=b"ppdm shared secret", n=2**14, r=8, p=1, dklen=KEY_BYTES)
