"""Join a federation with an invitation. The private key is made here, and never leaves."""

from __future__ import annotations

import hashlib
from contextlib import suppress
from pathlib import Path

from ppdm.client.store import home as layout
from ppdm.client.store.home import ClientHome, Membership
from ppdm.client.transport.proxy import Route, checked_proxy
from ppdm.client.transport.retries import Retries
from ppdm.common.basics.errors import InputError, NotAccepted, Unreachable
from ppdm.common.basics.files import private_folder, write_atomically
from ppdm.common.basics.integrity import Damaged
from ppdm.common.protocol import certificates
from ppdm.common.protocol.greeting import GREETING
from ppdm.common.protocol.invitation import Invitation
from ppdm.common.v1 import federation_pb2 as wire
from ppdm.common.v1 import federation_pb2_grpc as stubs


def join(path: Path, invitation: Invitation, proxy: str | None = None) -> ClientHome:
    """A party that joins again gets a new key, and keeps its log and its studies."""
    destination, proxy = invitation.destination, proxy and checked_proxy(proxy)
    _refuse_other_member(path, invitation)
    private_folder(path)
    # Kept until the end, so that a join which is cut short asks again for the same key.
    draft = path / f"joining-{hashlib.sha256(invitation.secret).hexdigest()[:16]}.key"
    key = certificates.load_key(draft) if draft.exists() else certificates.new_key(draft)

    route = Route(destination.host, destination.enrol_port, invitation.authority, proxy)
    try:
        issued = _enrol(route, key, invitation.secret)
    except NotAccepted:
        draft.unlink()
        raise
    certificate = certificates.load_certificate(issued)
    if fault := ClientHome.fault_of(certificate, key, invitation.authority, destination.party):
        raise NotAccepted(f"The certificate that the server sent {fault}. Tell its operator.")

    membership = Membership(destination=destination, proxy=proxy).model_dump_json(indent=2)
    write_atomically(path / layout.AUTHORITY, certificates.pem(invitation.authority))
    write_atomically(path / layout.CERTIFICATE, issued)
    write_atomically(path / layout.KEY, certificates.key_pem(key), private=True)
    write_atomically(path / layout.MEMBERSHIP, membership.encode(), private=True)
    draft.unlink()
    return ClientHome(path)


def redate_certificate(home: ClientHome) -> None:
    """Replace one that is not yet valid. TLS refuses it, so this goes by the enrolment port."""
    place, start = home.membership.destination, home.certificate.not_valid_before_utc
    route = Route(place.host, place.enrol_port, home.authority, home.membership.proxy)
    try:
        home.replace_certificate(_enrol(route, home.key, secret=b""))
    except (NotAccepted, Unreachable) as error:
        raise NotAccepted(
            f"This party's certificate is not valid until {start:%Y-%m-%d}, and this machine's "
            f"clock says {certificates.now():%Y-%m-%d}. If the clock is wrong, set it. If not, "
            f"ppdm needs a new certificate from the enrolment port, which failed: {error}"
        ) from None


def _enrol(route: Route, key: certificates.PrivateKey, secret: bytes) -> bytes:
    request = wire.EnrolRequest(
        invitation_secret=secret, signing_request=certificates.signing_request(key)
    )
    with route.channel() as channel:
        stub = stubs.EnrolmentStub(channel)
        return bytes(Retries(route).run(lambda: stub.Enrol(request, 15, GREETING)).certificate)


def _refuse_other_member(path: Path, invitation: Invitation) -> None:
    if (path / "server.toml").exists():
        raise InputError(f"{path} is a server's folder. Give the party its own with --home.")
    if not (path / layout.MEMBERSHIP).exists():
        return
    try:
        home = ClientHome(path)
    except Damaged:  # Joining again is the remedy.
        return
    same_authority = True
    with suppress(NotAccepted, Damaged):
        same_authority = home.authority == invitation.authority
    if home.party != invitation.destination.party or not same_authority:
        raise InputError(
            f"{path} already belongs to {home.party!r} at {home.membership.destination.host}, and "
            "this invitation is for another party or federation. Choose a new folder with --home."
        )
