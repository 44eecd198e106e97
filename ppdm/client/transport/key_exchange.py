"""Seal the study key to each party, and open one's own copy."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives import hpke

from ppdm.client.store.home import ClientHome
from ppdm.common.basics.errors import NotAccepted, StudyFailed
from ppdm.common.protocol import certificates
from ppdm.common.v1 import federation_pb2 as wire
from ppdm.secure.keys import KEY_BYTES

_SUITE = hpke.Suite(hpke.KEM.P256, hpke.KDF.HKDF_SHA256, hpke.AEAD.AES_256_GCM)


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
