"""The study key, which the parties share and the aggregator never sees, and all that it keys."""

from __future__ import annotations

import hashlib
import hmac
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives import hpke
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from numpy.typing import NDArray

from ppdm.client.store.home import ClientHome
from ppdm.common.basics import progress
from ppdm.common.basics.decoding import encoding_of
from ppdm.common.basics.errors import InputError, NotAccepted, StudyFailed
from ppdm.common.basics.kernels import kernel
from ppdm.common.basics.limits import TOKEN_BYTES
from ppdm.common.data.table import Categories, Positions
from ppdm.common.protocol import certificates
from ppdm.common.protocol.masked_sum import Words, masked
from ppdm.common.v1 import federation_pb2 as wire
from ppdm.secure.keyed_hashes import blake2b_digests

CodeArray = TypeVar("CodeArray", bound=NDArray[Any])

KEY_BYTES = 32
_SUITE = hpke.Suite(hpke.KEM.P256, hpke.KDF.HKDF_SHA256, hpke.AEAD.AES_256_GCM)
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
        return self._for(b"check")

    def sorted_tokens(self, ids: pa.Array) -> tuple[bytes, Positions]:
        """The IDs' tokens in ascending order, and the row that each one came from."""
        tokens = blake2b_digests(self._for(b"tokens"), b"ID ", ids, TOKEN_BYTES)
        halves = tokens.view(">u8")
        order = _ascending(halves)
        return halves.take(order, axis=0).tobytes(), order

    def label_checks(self, tokens: bytes, label: Categories) -> bytes:
        """For each token, four bytes that depend on it and on the person's class."""
        key = self._for(b"label checks")
        names = (*(f"class {name}" for name in label.names), "missing")  # The code -1 is the last.
        digests = b"".join(hmac.digest(key, name.encode(), "sha256")[:16] for name in names)
        of_class = np.frombuffer(digests, "<u8").reshape(-1, 2).take(label.codes, axis=0)
        blocks = np.frombuffer(tokens, "<u8").reshape(-1, 2) ^ of_class
        # One block a person, all different, so AES serves as a keyed function of each.
        cipher = Cipher(algorithms.AES(self._for(b"label cipher")), modes.ECB()).encryptor()
        return np.frombuffer(cipher.update(blocks.tobytes()), "<u4")[::4].tobytes()

    def keystream(self, purpose: str, query: int, size: int) -> bytes:
        """Random bytes that every party shares. AES, as numpy's generators change with its version.

        Each purpose has a key of its own, and each query a stretch of the stream of its own.
        """
        counter = query.to_bytes(8, "big") + bytes(8)
        cipher = Cipher(algorithms.AES(self._for(purpose.encode())), modes.CTR(counter))
        return cipher.encryptor().update(bytes(size))

    def shuffled(self, query: int, codes: CodeArray, purpose: str = "audit") -> CodeArray:
        """One query's codes, in an order that is the same at every party."""
        draws = np.frombuffer(self.keystream(purpose, query, 4 * len(codes)), "<u4")
        return _fisher_yates(codes.copy(), draws)

    def mask(self, purpose: str, query: int, values: Words, position: int, parties: int) -> Words:
        """One party's part of a masked sum. A query's number must never serve other values."""

        def pad_of(party: int) -> bytes:
            return self.keystream(f"{purpose} mask {party}", query, values.nbytes)

        return masked(values, pad_of, position, parties)

    def _for(self, purpose: bytes) -> bytes:
        return hmac.digest(self.drawn, b"ppdm " + purpose + b"\0" + self.secret, "sha256")


def _ascending(halves: NDArray[np.uint64]) -> Positions:
    """Sorting each token's leading bits above its row is several times faster than argsort."""
    row_bits = np.uint64(len(halves).bit_length())
    keys = halves[:, 0] >> row_bits << row_bits | np.arange(len(halves), dtype=np.uint64)
    keys.sort()
    leading = keys >> row_bits
    order = (keys - (leading << row_bits)).view(np.intp)
    ties = np.flatnonzero(leading[1:] == leading[:-1])
    in_doubt = np.union1d(ties, ties + 1)
    order[in_doubt] = order[in_doubt][np.lexsort(halves[order[in_doubt]].T[::-1])]
    return order


@kernel
def _fisher_yates(codes: CodeArray, draws: NDArray[np.uint32]) -> CodeArray:
    for last in range(1, len(codes)):
        other = (np.int64(draws[last]) * (last + 1)) >> 32
        codes[last], codes[other] = codes[other], codes[last]
    return codes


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


def seal(
    drawn: bytes, uid: str, parties: Iterable[wire.PartyState], home: ClientHome
) -> dict[str, bytes]:
    sealed = {}
    for party in parties:
        certificate = certificates.load_certificate(party.certificate)
        is_theirs = certificates.holder_of(certificate) == party.name
        if not is_theirs or not certificates.issued_by(certificate, home.authority):
            raise NotAccepted(f"The server gave a false certificate for {party.name}.")
        key = certificates.public_key_of(certificate)
        sealed[party.name] = _SUITE.encrypt(drawn, key, _context(uid, party.name))
    return sealed


def holders_digest(parties: Iterable[wire.PartyState]) -> str:
    keys = (
        certificates.public_key_of(certificates.load_certificate(party.certificate))
        .public_numbers()
        .x
        for party in parties
        if party.certificate
    )
    return hashlib.sha256(" ".join(map(str, keys)).encode()).hexdigest()


def unseal(sealed: bytes, uid: str, home: ClientHome) -> bytes:
    key = home.key
    try:
        drawn = _SUITE.decrypt(sealed, key, _context(uid, home.party))
        if len(drawn) == KEY_BYTES:
            return drawn
    except (InvalidTag, ValueError):
        pass
    raise StudyFailed(
        "The study key was not sealed to this party's present private key, so it cannot take "
        "part. Ask the operator to cancel the study and open a new one."
    )


def _context(uid: str, party: str) -> bytes:
    return f"ppdm study key\0{uid}\0{party}".encode()
