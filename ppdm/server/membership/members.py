"""Who belongs to the federation: invitations, enrolment, renewal and revocation."""

from __future__ import annotations

import hashlib
import secrets
import sqlite3
import time
from datetime import datetime, timedelta
from functools import lru_cache
from typing import Literal

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm

from ppdm.common.basics.errors import InputError, NotAccepted
from ppdm.common.basics.frozen import Frozen
from ppdm.common.basics.names import unknown
from ppdm.common.model.study_names import check_party_name
from ppdm.common.protocol import certificates
from ppdm.common.protocol.invitation import SECRET_BYTES, Destination, Invitation
from ppdm.server.store.home import ServerHome

INVITATION_LIFE = timedelta(days=7)
_ASK_AGAIN = "Ask the operator for a new invitation."


class NotAMember(NotAccepted):
    """The caller's certificate does not, or no longer, stand for a party."""


class Member(Frozen):
    party: str
    standing: Literal["invited", "enrolled", "expired", "revoked"]
    valid_until: datetime


class Members:
    def __init__(self, home: ServerHome) -> None:
        self._home, self._db = home, home.database

    def invite(self, party: str, life: timedelta = INVITATION_LIFE) -> Invitation:
        """Inviting a member again lets it enrol a new key, which then replaces the old one."""
        check_party_name(party)
        self.refuse_near_miss(party)
        secret, settings = secrets.token_bytes(SECRET_BYTES), self._home.settings
        with self._db.transaction():
            self._db.run(
                "INSERT INTO invitations VALUES (?, ?, ?, NULL)",
                *(_digest(secret), party, time.time() + life.total_seconds()),
            )
            self._db.record("invited", party=party)
        destination = Destination(
            party=party, host=settings.host, port=settings.port, enrol_port=settings.enrol_port
        )
        return Invitation(destination, self._home.authority.certificate, secret)

    def enrol(self, secret: bytes, signing_request: bytes) -> tuple[str, bytes, bool]:
        """The party, its certificate, and whether that is new. A repeat gets the same one."""
        with self._db.transaction():
            rows = self._db.run(
                "SELECT * FROM invitations WHERE secret_sha256 = ?", _digest(secret)
            )
            if not rows:
                raise NotAccepted(f"The invitation is unknown or was withdrawn. {_ASK_AGAIN}")
            party, issued = rows[0]["party"], rows[0]["certificate"]
            key = _requested_key(signing_request)
            if issued:
                if _key_of(issued) != key:
                    raise NotAccepted(f"The invitation has already been used. {_ASK_AGAIN}")
                return party, issued, False
            if rows[0]["expires_at"] <= time.time():
                raise NotAccepted(f"The invitation has expired. {_ASK_AGAIN}")
            issued = certificates.pem(self._home.authority.for_party(party, key))
            # Its other invitations go, as one of them could otherwise take the party's place.
            self._db.run(
                "DELETE FROM invitations WHERE party = ? AND secret_sha256 != ?",
                *(party, _digest(secret)),
            )
            self._db.run("UPDATE invitations SET certificate = ? WHERE party = ?", issued, party)
            self._db.run(
                "INSERT OR REPLACE INTO parties (name, certificate) VALUES (?, ?)", party, issued
            )
            self._db.record("enrolled", party=party)
        return party, issued, True

    def identify(self, certificate: x509.Certificate) -> str:
        """Run on every call: a connection outlives both expiry and revocation."""
        party = certificates.holder_of(certificate)
        row = self._rows().get(party)
        if row is None or _key_of(row["certificate"]) != certificate.public_key():
            raise NotAMember(f"This certificate is unknown or was replaced. {_ASK_AGAIN}")
        if row["revoked"]:
            raise NotAMember(f"The operator has revoked this party's certificate. {_ASK_AGAIN}")
        if certificates.has_expired(certificate):
            raise NotAMember(f"This party's certificate has expired. {_ASK_AGAIN}")
        return party

    def note_protocol(self, party: str, protocol: int) -> None:
        if self.protocol_of(party) != protocol:
            self._db.run("UPDATE parties SET protocol = ? WHERE name = ?", protocol, party)

    def protocol_of(self, party: str) -> int | None:
        """What the party's client spoke when it last called. None if it has not joined."""
        row = self._rows().get(party)
        return None if row is None else int(row["protocol"])

    def renew(self, certificate: x509.Certificate) -> bytes:
        with self._db.transaction():
            party, key = self.identify(certificate), certificates.public_key_of(certificate)
            issued = certificates.pem(self._home.authority.for_party(party, key))
            self._db.run("UPDATE parties SET certificate = ? WHERE name = ?", issued, party)
            self._db.record("renewed", party=party)
        return issued

    def redate(self, signing_request: bytes) -> bytes:
        """A member's certificate, issued anew if it dates from a clock that was ahead.

        TLS refuses such a one, so the member cannot renew it, and comes to the enrolment port.
        A certificate is public, and of use only to the holder of the member's key.
        """
        key = _requested_key(signing_request)
        with self._db.transaction():
            rows = self._db.run("SELECT name, certificate FROM parties WHERE NOT revoked")
            party, issued = next((row for row in rows if _key_of(row[1]) == key), (None, None))
            if party is None or issued is None:
                raise NotAccepted(f"This key is unknown, replaced or revoked. {_ASK_AGAIN}")
            stored = certificates.load_certificate(issued)
            if certificates.is_not_yet_valid(stored):
                # It keeps its end, in case it is the present clock that is wrong.
                life = stored.not_valid_after_utc - certificates.now()
                issued = certificates.pem(self._home.authority.for_party(party, key, life))
                self._db.run("UPDATE parties SET certificate = ? WHERE name = ?", issued, party)
                self._db.record("renewed", party=party)
        return bytes(issued)

    def revoke(self, party: str) -> None:
        with self._db.transaction():
            known = [member.party for member in self.all()]
            if party not in known:
                raise unknown("party", party, known)
            self._db.run("UPDATE parties SET revoked = 1 WHERE name = ?", party)
            self._db.run("DELETE FROM invitations WHERE party = ?", party)
            self._db.record("revoked", party=party)

    def refuse_near_miss(self, party: str) -> None:
        for member in self.all():
            if member.party != party and member.party.casefold() == party.casefold():
                raise InputError(f"{party!r} differs from the party {member.party!r} in case only.")

    def withdraw_invitations(self) -> None:
        self._db.run("DELETE FROM invitations")

    def certificates_and_protocols(self) -> dict[str, tuple[bytes, int]]:
        """Of each party that has joined. A certificate is in PEM, or empty if it is not valid."""

        def certificate(row: sqlite3.Row) -> bytes:
            is_void = row["revoked"] or certificates.has_expired(_parsed(row["certificate"]))
            return b"" if is_void else bytes(row["certificate"])

        return {party: (certificate(row), row["protocol"]) for party, row in self._rows().items()}

    def _rows(self) -> dict[str, sqlite3.Row]:
        def read() -> dict[str, sqlite3.Row]:
            return {row["name"]: row for row in self._db.run("SELECT * FROM parties")}

        return self._db.remembered("parties", read)

    def all(self) -> list[Member]:
        members = {
            party: Member(party=party, standing="invited", valid_until=expires_at)
            for party, expires_at in self._db.run(
                "SELECT party, CAST(expires_at AS INTEGER) FROM invitations "
                "WHERE expires_at > ? ORDER BY expires_at",
                time.time(),
            )
        }
        for party, pem, revoked in self._db.run("SELECT name, certificate, revoked FROM parties"):
            certificate = certificates.load_certificate(pem)
            expired = certificates.has_expired(certificate)
            members[party] = Member(
                party=party,
                standing="revoked" if revoked else "expired" if expired else "enrolled",
                valid_until=certificate.not_valid_after_utc,
            )
        return [members[party] for party in sorted(members)]


def _digest(secret: bytes) -> bytes:
    return hashlib.sha256(secret).digest()


_parsed = lru_cache(maxsize=4096)(certificates.load_certificate)


def _key_of(pem: bytes) -> certificates.PublicKey:
    return certificates.public_key_of(_parsed(pem))


def _requested_key(pem: bytes) -> certificates.PublicKey:
    try:
        request = x509.load_pem_x509_csr(pem)
        if request.is_signature_valid:
            return certificates.public_key_of(request)
    except (ValueError, UnsupportedAlgorithm, x509.InvalidVersion):
        pass
    raise InputError("The signing request must be for a P-256 key, and signed with it.")
