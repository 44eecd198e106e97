"""Join a federation with an invitation. The private key is made here, and never leaves."""

from __future__ import annotations

import hashlib
from pathlib import Path

from ppdm.client import home as layout
from ppdm.client.home import ClientHome, Membership
from ppdm.client.retries import Retries
from ppdm.client.route import Route, checked_proxy
from ppdm.common.basics.errors import InputError, NotAccepted
from ppdm.common.basics.files import private_folder, write_atomically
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
    request = wire.EnrolRequest(
        invitation_secret=invitation.secret, signing_request=certificates.signing_request(key)
    )
    with route.channel() as channel:
        stub = stubs.EnrolmentStub(channel)
        try:
            issued = Retries(route).run(lambda: stub.Enrol(request, 15, GREETING)).certificate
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


def _refuse_other_member(path: Path, invitation: Invitation) -> None:
    if (path / "server.toml").exists():
        raise InputError(f"{path} is a server's folder. Give the party its own with --home.")
    if not (path / layout.MEMBERSHIP).exists():
        return
    home = ClientHome(path)
    same_authority = (
        not (path / layout.AUTHORITY).exists() or home.authority == invitation.authority
    )
    if home.party != invitation.destination.party or not same_authority:
        raise InputError(
            f"{path} already belongs to {home.party!r} at {home.membership.destination.host}, and "
            "this invitation is for another party or federation. Choose a new folder with --home."
        )
