"""After a wrong clock is put right, the federation goes on with no file edited by hand."""

from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

import pytest

from ppdm.client.transport.connection import Connection
from ppdm.common.basics.errors import NotAccepted
from ppdm.common.protocol import certificates
from tests.support.federation import Federation


@contextmanager
def clock_moved(days):
    """For all that ppdm issues and checks. TLS itself keeps the true time."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(certificates, "now", lambda: datetime.now(UTC) + timedelta(days=days))
        yield


@pytest.fixture
def small(tmp_path):
    with Federation(tmp_path) as federation:
        yield federation.start().join("hospital")


def is_accepted(federation):
    with Connection(federation.homes["hospital"]) as connection:
        connection.renew_if_due()
        return connection.studies() == []


def renew_while_ahead(federation, days):
    home = federation.homes["hospital"]
    with clock_moved(days):
        home.replace_certificate(federation.members.renew(home.certificate))
    assert certificates.is_not_yet_valid(home.certificate)
    return home


@pytest.mark.parametrize("days", [60, 5000, -400])
def test_the_server_was_started_with_a_wrong_clock(small, days):
    small.stop()
    before = (small.home.path / "server.pem").read_bytes()
    with clock_moved(days):
        small.start()
    assert (small.home.path / "server.pem").read_bytes() != before
    assert is_accepted(small)


def test_the_federation_was_made_with_the_clock_ahead(tmp_path):
    with clock_moved(60):
        federation = Federation(tmp_path)
    with federation:
        assert is_accepted(federation.start().join("hospital"))


def test_a_party_renewed_with_the_clocks_ahead(small):
    key = renew_while_ahead(small, 400).key.public_key()
    assert is_accepted(small)
    assert small.homes["hospital"].certificate.public_key() == key
    assert is_accepted(small)


def test_a_clock_that_is_far_behind_does_not_shorten_a_certificate(small):
    home = small.homes["hospital"]
    with clock_moved(-2000):
        issued = small.members.redate(certificates.signing_request(home.key))
    home.replace_certificate(issued)
    assert is_accepted(small)


def test_only_a_member_gets_a_certificate_that_way(small, tmp_path):
    stranger = certificates.signing_request(certificates.new_key(tmp_path / "key"))
    with pytest.raises(NotAccepted, match="unknown"):
        small.members.redate(stranger)
    home = renew_while_ahead(small, 400)
    small.members.revoke("hospital")
    with pytest.raises(NotAccepted, match=r"not valid until.*clock.*revoked"):
        Connection(home)
