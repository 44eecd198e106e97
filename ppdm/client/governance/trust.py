"""The other parties' public keys, each pinned when a study with it is first agreed to.

The operator can certify anyone under a party's name, so a certificate alone is not believed.
"""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Literal

from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from filelock import FileLock
from pydantic import Field

from ppdm.client.store.home import ClientHome
from ppdm.common.basics.documents import load_document
from ppdm.common.basics.errors import InputError, NotAccepted, PrivacyRefusal
from ppdm.common.basics.files import write_atomically
from ppdm.common.basics.frozen import Frozen
from ppdm.common.basics.names import unknown
from ppdm.common.protocol import certificates
from ppdm.common.v1 import federation_pb2 as wire

NEW = "(new)"
_FILE = "trusted.json"


class _Pins(Frozen):
    format: Literal[1] = 1
    keys: dict[str, str] = Field(default_factory=dict)
    """By party, its point on P-256 in hex."""


def fingerprint(key: str) -> str:
    return hashlib.sha256(bytes.fromhex(key)).digest()[:16].hex(" ", 2)


def own_key(home: ClientHome) -> str:
    return _as_text(home.key.public_key())


def checked_keys(home: ClientHome, state: wire.StudyState) -> dict[str, str]:
    """Those of the study's seats, as far as they are known. A changed one is refused."""
    pinned, shown = _pinned(home) | {home.party: own_key(home)}, _shown(home, state.parties)
    for party, key in shown.items():
        if party == home.party and key != pinned[party]:
            raise PrivacyRefusal(
                f"The server shows the others a key for {party} that is not this party's, so "
                "nothing was sent. Tell the other parties, and ask the operator why."
            )
        if key != pinned.get(party, key):
            raise PrivacyRefusal(
                f"The key of {party} has changed, so nothing was sent. Its fingerprint was "
                f"{fingerprint(pinned[party])}, and is now {fingerprint(key)}. Either it has "
                f"joined again, or someone else has taken its name. Ask {party} itself, not the "
                "operator, which fingerprint `ppdm-client doctor` shows there. If it is the new "
                f"one, run `ppdm-client trust {party}`."
            )
    known = pinned | shown
    return {party.name: known[party.name] for party in state.parties if party.name in known}


def pin_keys(home: ClientHome, state: wire.StudyState) -> dict[str, str]:
    """As `checked_keys`, and from now on those that are new are held to."""
    with FileLock(home.path / "trusted.lock"):
        _store(home, keys := checked_keys(home, state))
    return keys


def key_lines(home: ClientHome, state: wire.StudyState) -> list[str]:
    """What a steward compares with the other parties before agreeing."""
    keys, pinned = checked_keys(home, state), _pinned(home)
    remarks = dict.fromkeys(pinned, "(as before)") | {home.party: "(yours)"}
    width = max(len(party.name) for party in state.parties)
    return [
        f"{name:<{width}}  {fingerprint(keys[name])}  {remarks.get(name, NEW)}"
        if name in keys
        else f"{name:<{width}}  has not joined yet"
        for name in (party.name for party in state.parties)
    ]


def trust(home: ClientHome, party: str, states: Iterable[wire.StudyState]) -> str:
    """Accept the key that the server now shows for this party. The result is its fingerprint."""
    if party == home.party:
        raise InputError(f"{party} is this party. Its fingerprint is {fingerprint(own_key(home))}.")
    seats = {seat.name: seat for state in states for seat in state.parties}
    if party not in seats:
        raise unknown("party", party, seats)
    if not (shown := _shown(home, [seats[party]])):
        raise InputError(f"{party} has no valid certificate now. Try again once it has joined.")
    with FileLock(home.path / "trusted.lock"):
        _store(home, shown)
    return fingerprint(shown[party])


def _shown(home: ClientHome, parties: Iterable[wire.PartyState]) -> dict[str, str]:
    authority = home.authority
    return {p.name: _key_in(p.certificate, p.name, authority) for p in parties if p.certificate}


@lru_cache(maxsize=1024)  # The gate checks every party's key before each upload.
def _key_in(pem: bytes, party: str, authority: x509.Certificate) -> str:
    certificate = certificates.load_certificate(pem)
    is_theirs = certificates.holder_of(certificate) == party
    if not is_theirs or not certificates.issued_by(certificate, authority):
        raise NotAccepted(f"The server gave a false certificate for {party}.")
    return _as_text(certificates.public_key_of(certificate))


def _as_text(key: certificates.PublicKey) -> str:
    return key.public_bytes(Encoding.X962, PublicFormat.CompressedPoint).hex()


def _pinned(home: ClientHome) -> dict[str, str]:
    path = home.path / _FILE
    return load_document(_Pins, path).keys if path.exists() else {}


def _store(home: ClientHome, keys: Mapping[str, str]) -> None:
    pinned = _pinned(home)
    if (now := pinned | {p: key for p, key in keys.items() if p != home.party}) != pinned:
        text = _Pins(keys=now).model_dump_json(indent=2)
        write_atomically(home.path / _FILE, text.encode(), private=True)
