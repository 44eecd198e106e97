"""Seal the study key to each party, and open one's own copy.

Anyone can seal to a public key, the aggregator too. So whoever draws the study key signs each copy,
and each copy is bound to all of the public keys to which it was sealed. `keys` are those that this
party has pinned, for every seat.
"""

from __future__ import annotations

import json
from collections.abc import Mapping
from contextlib import suppress

from cryptography.exceptions import InvalidSignature, InvalidTag
from cryptography.hazmat.primitives import hashes, hpke
from cryptography.hazmat.primitives.asymmetric import ec

from ppdm.client.store.home import ClientHome
from ppdm.common.basics.errors import PrivacyRefusal
from ppdm.secure.keys import KEY_BYTES

_SUITE = hpke.Suite(hpke.KEM.P256, hpke.KDF.HKDF_SHA256, hpke.AEAD.AES_256_GCM)
_SIGNING = ec.ECDSA(hashes.SHA256())
_SEALED_BYTES = 65 + KEY_BYTES + 16  # HPKE's point, the key and its tag. The signature follows.


def seal(drawn: bytes, uid: str, keys: Mapping[str, str], home: ClientHome) -> dict[str, bytes]:
    copies, own = {}, home.key
    for party, key in keys.items():
        context = _context(uid, party, keys)
        sealed = _SUITE.encrypt(drawn, _loaded(key), context)
        copies[party] = sealed + own.sign(context + sealed, _SIGNING)
    return copies


def unseal(copy: bytes, uid: str, keys: Mapping[str, str], home: ClientHome) -> bytes:
    sealed, signature = copy[:_SEALED_BYTES], copy[_SEALED_BYTES:]
    context, own = _context(uid, home.party, keys), home.key
    for key in keys.values():
        with suppress(InvalidSignature, InvalidTag, ValueError):
            _loaded(key).verify(signature, context + sealed, _SIGNING)
            return _SUITE.decrypt(sealed, own, context)
    raise PrivacyRefusal(
        "The study key was not drawn by one of the study's parties and sealed to just the keys "
        "that this party trusts, so nothing was sent. Compare fingerprints with the other "
        "parties, and ask the operator to cancel the study and open a new one."
    )


def _loaded(key: str) -> ec.EllipticCurvePublicKey:
    return ec.EllipticCurvePublicKey.from_encoded_point(ec.SECP256R1(), bytes.fromhex(key))


def _context(uid: str, party: str, keys: Mapping[str, str]) -> bytes:
    return json.dumps(["ppdm study key", uid, party, sorted(keys.items())]).encode()
