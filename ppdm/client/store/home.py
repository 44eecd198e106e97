"""The party's folder: its key, its membership, its log and its studies."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Literal

from cryptography import x509
from pydantic import Field

from ppdm.common.basics.documents import NewerFormat, load_document
from ppdm.common.basics.errors import InputError, NotAccepted
from ppdm.common.basics.files import write_atomically
from ppdm.common.basics.frozen import Frozen
from ppdm.common.basics.integrity import Damaged
from ppdm.common.protocol import certificates
from ppdm.common.protocol.invitation import Destination

MEMBERSHIP, KEY, CERTIFICATE, AUTHORITY = "client.json", "client.key", "client.pem", "ca.pem"
JOIN_AGAIN = "Ask the operator for a new invitation, and run `ppdm-client join` with it."


def home_folder(given: str | os.PathLike[str] | None) -> Path:
    chosen = given or os.environ.get("PPDM_CLIENT_HOME") or "~/.ppdm/client"
    return Path(chosen).expanduser().absolute()


class Membership(Frozen):
    format: Literal[1] = 1
    destination: Destination
    proxy: str | None = Field(None, repr=False)


class ClientHome:
    def __init__(self, path: Path) -> None:
        if not (path / MEMBERSHIP).is_file():
            if (path / KEY).exists():
                raise NotAccepted(f"{path / MEMBERSHIP} is missing. {JOIN_AGAIN}")
            raise NotAccepted(
                f"{path} holds no certificate, as it has not joined a federation. Run "
                "`ppdm-client join INVITATION`, or point to your folder with --home."
            )
        self.path = path
        try:
            self.membership = load_document(Membership, path / MEMBERSHIP)
        except NewerFormat:
            raise
        except InputError:
            raise Damaged(path / MEMBERSHIP, remedy=JOIN_AGAIN) from None
        self.party = self.membership.destination.party

    @property
    def key(self) -> certificates.PrivateKey:
        return certificates.load_key(self._present(KEY), JOIN_AGAIN)

    @property
    def certificate(self) -> x509.Certificate:
        return certificates.stored_certificate(self._present(CERTIFICATE), JOIN_AGAIN)

    @property
    def authority(self) -> x509.Certificate:
        return certificates.stored_authority(self._present(AUTHORITY), JOIN_AGAIN)

    def check_credentials(self) -> None:
        """Checked here first: to gRPC, each of these faults is just a closed socket."""
        certificate = self.certificate
        fault = self.fault_of(certificate, self.key, self.authority, self.party)
        if fault:
            raise NotAccepted(
                f"This party's certificate, {self.path / CERTIFICATE}, {fault}. {JOIN_AGAIN}"
            )

    def replace_certificate(self, pem: bytes) -> None:
        fault = self.fault_of(
            certificates.load_certificate(pem), self.key, self.authority, self.party
        )
        if fault:
            raise NotAccepted(f"The server's new certificate {fault}, so the old one was kept.")
        write_atomically(self.path / CERTIFICATE, pem)

    @staticmethod
    def fault_of(
        certificate: x509.Certificate,
        key: certificates.PrivateKey,
        authority: x509.Certificate,
        party: str,
    ) -> str | None:
        if not certificates.issued_by(certificate, authority):
            return "was not issued by this federation's certificate authority (CA)"
        if certificate.public_key() != key.public_key():
            return f"does not belong to its private key, {KEY}"
        if certificates.holder_of(certificate) != party:
            return "names another party"
        if certificates.has_expired(certificate):
            return f"expired on {certificate.not_valid_after_utc:%Y-%m-%d}, by this machine's clock"
        return None

    def _present(self, name: str) -> Path:
        if not (self.path / name).is_file():
            raise NotAccepted(f"{self.path / name} is missing. {JOIN_AGAIN}")
        return self.path / name
