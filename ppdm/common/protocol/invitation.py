"""An invitation: where the aggregator is, how to recognise it, and a secret that works once."""

from __future__ import annotations

import base64
import hashlib
from dataclasses import dataclass, field

from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding

from ppdm.common.basics.addresses import Host, Port
from ppdm.common.basics.errors import InputError
from ppdm.common.basics.frozen import Frozen
from ppdm.common.model.study_names import PartyName

SECRET_BYTES = 24
_PREFIX = "ppdm1."
_CHECKSUM_BYTES = 4
_LONGEST = 4096


class Destination(Frozen):
    party: PartyName
    host: Host
    port: Port
    enrol_port: Port


@dataclass(frozen=True)
class Invitation:
    destination: Destination
    authority: x509.Certificate
    secret: bytes = field(repr=False)

    def encode(self) -> str:
        destination = self.destination.model_dump_json().encode()
        body = self.secret + destination + b"\n" + self.authority.public_bytes(Encoding.DER)
        return _PREFIX + base64.urlsafe_b64encode(body + _checksum(body)).decode().rstrip("=")

    @classmethod
    def decode(cls, text: str) -> Invitation:
        text = "".join(text.split()).lstrip("\ufeff")  # Mail programs wrap long lines.
        if not text.startswith(_PREFIX) or len(text) > _LONGEST:
            raise InputError(
                f"This is not an invitation. One starts with {_PREFIX!r}, and the aggregator's "
                "operator makes it with `ppdm-server invite PARTY`."
            )
        try:
            data = base64.urlsafe_b64decode(text.removeprefix(_PREFIX) + "==")
            body = data[:-_CHECKSUM_BYTES]
            if _checksum(body) == data[-_CHECKSUM_BYTES:]:
                destination, _, authority = body[SECRET_BYTES:].partition(b"\n")
                return cls(
                    Destination.model_validate_json(destination),
                    x509.load_der_x509_certificate(authority),
                    body[:SECRET_BYTES],
                )
        except (ValueError, x509.InvalidVersion):
            pass
        raise InputError("The invitation is cut short or altered. Copy all of it again.")


def _checksum(body: bytes) -> bytes:
    return hashlib.sha256(body).digest()[:_CHECKSUM_BYTES]
