"""The federation's certificate authority."""

from __future__ import annotations

import secrets
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.x509.oid import ExtendedKeyUsageOID

from ppdm.common.basics.addresses import ip_address_of
from ppdm.common.protocol import certificates
from ppdm.common.protocol.certificates import PrivateKey, PublicKey, named

AUTHORITY_LIFE = timedelta(days=30 * 365)
SERVER_LIFE = timedelta(days=90)
PARTY_LIFE = timedelta(days=2 * 365)
# A clock that is a minute behind would otherwise reject a new certificate.
_BACKDATING = timedelta(days=1)
# The authority is never replaced, so it must hold even if the clock was ahead when it was made.
_AUTHORITY_START = datetime(2000, 1, 1, tzinfo=UTC)


@dataclass(frozen=True)
class Authority:
    key: PrivateKey
    certificate: x509.Certificate

    @classmethod
    def create(cls, key: PrivateKey) -> Authority:
        name = named(f"ppdm CA {secrets.token_hex(4)}")
        builder = (
            _builder(name, name, key.public_key(), AUTHORITY_LIFE, _AUTHORITY_START)
            .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
            .add_extension(_usage(signs_certificates=True), critical=True)
            .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), False)
        )
        return cls(key, builder.sign(key, hashes.SHA256()))

    def for_party(
        self, party: str, key: PublicKey, life: timedelta = PARTY_LIFE
    ) -> x509.Certificate:
        builder = self._leaf(party, key, life, ExtendedKeyUsageOID.CLIENT_AUTH)
        return builder.sign(self.key, hashes.SHA256())

    def for_server(
        self, host: str, key: PublicKey, life: timedelta = SERVER_LIFE
    ) -> x509.Certificate:
        builder = self._leaf("ppdm aggregator", key, life, ExtendedKeyUsageOID.SERVER_AUTH)
        return builder.add_extension(host_names(host), False).sign(self.key, hashes.SHA256())

    def _leaf(
        self, name: str, key: PublicKey, life: timedelta, purpose: x509.ObjectIdentifier
    ) -> x509.CertificateBuilder:
        issuer = x509.AuthorityKeyIdentifier.from_issuer_public_key(self.key.public_key())
        return (
            _builder(named(name), self.certificate.subject, key, life)
            .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
            .add_extension(_usage(signs_certificates=False), critical=True)
            # Without a stated purpose, a party's certificate would pass as the server's.
            .add_extension(x509.ExtendedKeyUsage([purpose]), critical=False)
            .add_extension(issuer, critical=False)
        )


def host_names(host: str) -> x509.SubjectAlternativeName:
    address = ip_address_of(host)
    return x509.SubjectAlternativeName([x509.IPAddress(address) if address else x509.DNSName(host)])


def _builder(
    subject: x509.Name,
    issuer: x509.Name,
    key: PublicKey,
    life: timedelta,
    start: datetime | None = None,
) -> x509.CertificateBuilder:
    now = certificates.now()
    return x509.CertificateBuilder(
        issuer, subject, key, x509.random_serial_number(), start or now - _BACKDATING, now + life
    )


def _usage(*, signs_certificates: bool) -> x509.KeyUsage:
    return x509.KeyUsage(
        digital_signature=not signs_certificates,
        key_cert_sign=signs_certificates,
        crl_sign=signs_certificates,
        content_commitment=False,
        key_encipherment=False,
        data_encipherment=False,
        key_agreement=False,
        encipher_only=False,
        decipher_only=False,
    )
