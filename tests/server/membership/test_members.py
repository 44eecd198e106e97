"""Joining, renewing, revoking, and what `doctor` says when the way is barred."""

import shutil
import ssl
import stat
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import grpc
import pytest

from ppdm.client.store.home import ClientHome
from ppdm.client.transport.connection import Connection, route_of
from ppdm.client.transport.diagnosis import check_route
from ppdm.client.transport.joining import join
from ppdm.client.transport.proxy import Route
from ppdm.common.basics import limits
from ppdm.common.basics.errors import InputError, NotAccepted, Unreachable
from ppdm.common.protocol import certificates
from ppdm.common.protocol.invitation import Invitation
from ppdm.common.v1 import federation_pb2 as wire
from ppdm.common.v1 import federation_pb2_grpc as stubs
from ppdm.server.rpc.aggregator import Aggregator
from ppdm.server.store.authority import Authority
from ppdm.server.store.home import ServerHome
from tests.support.federation import Federation, free_ports
from tests.support.proxies import Relay


def studies_seen_by(home):
    with Connection(home) as connection:
        return connection.studies()


def test_an_invitation_works_once_and_expires(federation, tmp_path):
    invitation = Invitation.decode(federation.members.invite("clinic").encode())
    assert join(tmp_path / "clinic", invitation).party == "clinic"
    with pytest.raises(NotAccepted, match="already been used"):
        join(tmp_path / "thief", invitation)
    with pytest.raises(NotAccepted, match="expired"):
        join(tmp_path / "late", federation.members.invite("late", timedelta(0)))
    withdrawn = federation.members.invite("gone")
    federation.members.revoke("gone")
    with pytest.raises(NotAccepted, match="withdrawn"):
        join(tmp_path / "gone", withdrawn)


def test_a_lost_reply_to_enrolment_can_be_asked_for_again(federation, tmp_path):
    secret = federation.members.invite("clinic").secret
    request = certificates.signing_request(certificates.new_key(tmp_path / "key"))
    first, again = (federation.members.enrol(secret, request) for _ in range(2))
    assert first[:2] == again[:2]


def test_failed_enrolments_are_rate_limited(federation):
    settings, codes = federation.home.settings, []
    with Route(
        settings.host, settings.enrol_port, federation.home.authority.certificate
    ).channel() as channel:
        for _ in range(limits.ENROLMENT_FAILURES_PER_MINUTE + 1):
            codes.append(stubs.EnrolmentStub(channel).Enrol.future(wire.EnrolRequest()).code())
    assert set(codes[:-1]) == {grpc.StatusCode.PERMISSION_DENIED}
    assert codes[-1] == grpc.StatusCode.RESOURCE_EXHAUSTED


@pytest.mark.parametrize("name", ["../up", "a/b", "a.b", "", "Hospital", "x" * 65, "a\n"])
def test_unusable_party_names_are_refused(federation, name):
    with pytest.raises(InputError):
        federation.members.invite(name)


def test_a_folder_belongs_to_one_party(federation):
    with pytest.raises(InputError, match="already belongs to 'hospital'"):
        join(federation.homes["hospital"].path, federation.members.invite("clinic"))


def test_keys_and_folders_are_private(federation):
    keys = list(federation.folder.rglob("*.key"))
    assert len(keys) == 5
    assert {stat.S_IMODE(key.stat().st_mode) for key in keys} == {0o600}
    assert {stat.S_IMODE(key.parent.stat().st_mode) for key in keys} == {0o700}


def test_a_party_that_lost_its_folder_is_invited_again_and_the_study_goes_on(federation):
    federation.open()
    federation.step("hospital", "insurer")
    shutil.rmtree(federation.homes["insurer"].path)
    federation.join("insurer").trust("insurer")
    assert federation.run()["insurer"]["rows"]["matched"] == 370


def test_a_revoked_party_is_told_so_and_can_be_invited_again(federation):
    federation.members.revoke("insurer")
    with pytest.raises(NotAccepted, match="revoked"):
        studies_seen_by(federation.homes["insurer"])
    assert studies_seen_by(federation.join("insurer").homes["insurer"]) == []


def with_life(federation, party, life):
    home = federation.homes[party]
    short = federation.home.authority.for_party(party, home.key.public_key(), life)
    (home.path / "client.pem").write_bytes(certificates.pem(short))
    return home


def test_a_client_renews_before_expiry_and_keeps_its_key(federation):
    home = with_life(federation, "insurer", timedelta(hours=1))
    key = home.key.public_key()
    with Connection(home) as connection:
        connection.renew_if_due()
    assert not certificates.is_due_for_renewal(home.certificate)
    assert home.certificate.public_key() == key
    assert studies_seen_by(home) == []


def test_an_open_connection_does_not_outlive_its_certificate(federation):
    home = with_life(federation, "insurer", timedelta(seconds=5))
    with Connection(home) as connection:
        assert connection.studies() == []
        time.sleep(max(0, home.certificate.not_valid_after_utc.timestamp() - time.time()) + 0.1)
        with pytest.raises(NotAccepted, match="expired"):
            connection.studies()
    with pytest.raises(NotAccepted, match="expired on"):
        Connection(home)


def test_the_server_renews_with_no_restart_and_keeps_its_key(federation):
    home = federation.home
    key = certificates.load_key(home.path / "server.key").public_key()
    old = home.authority.for_server("127.0.0.1", key, timedelta(hours=1))
    (home.path / "server.pem").write_bytes(certificates.pem(old))
    pem = ssl.get_server_certificate(("127.0.0.1", home.settings.enrol_port)).encode()
    served = certificates.load_certificate(pem)
    assert served.public_key() == key
    assert not certificates.is_due_for_renewal(served)
    assert (home.path / "server.pem").read_bytes() == certificates.pem(served)


def test_each_fault_on_the_way_has_its_own_diagnosis(federation, tmp_path):
    route = route_of(federation.homes["hospital"])
    check_route(route)
    foreign = Authority.create(certificates.new_key(tmp_path / "key")).certificate
    with pytest.raises(NotAccepted, match=r"Wrong CA.*TLS inspection"):
        check_route(Route(route.host, route.port, foreign))
    with pytest.raises(NotAccepted, match="Wrong host name"):
        check_route(Route("localhost", route.port, route.authority))
    federation.stop()
    with pytest.raises(Unreachable, match="stopped, or the port is blocked"):
        studies_seen_by(federation.homes["hospital"])


def test_a_foreign_or_missing_certificate_is_named_locally(federation):
    home = federation.homes["hospital"]
    foreign = Authority.create(home.key).for_party("hospital", home.key.public_key())
    (home.path / "client.pem").write_bytes(certificates.pem(foreign))
    with pytest.raises(NotAccepted, match="not issued by this federation"):
        Connection(home)
    (home.path / "client.pem").unlink()
    with pytest.raises(NotAccepted, match="is missing"):
        Connection(home)
    with pytest.raises(NotAccepted, match="has not joined"):
        ClientHome(federation.folder / "nowhere")


def test_a_study_runs_through_a_connect_proxy(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1,localhost")
    with Federation(tmp_path) as federation:
        settings = federation.start().home.settings
        with Relay([settings.port, settings.enrol_port], connect=True) as proxy:
            federation.join(proxy=f"http://ann:p%40ss@127.0.0.1:{proxy.port}").open()
            assert federation.run()["hospital"]["rows"]["matched"] == 370
            check_route(route_of(federation.homes["hospital"]))
    assert len(proxy.requests) >= 7
    assert all("YW5uOnBAc3M=" in request for request in proxy.requests)


def test_the_public_and_listening_addresses_are_separate(tmp_path):
    inner, enrol_inner = free_ports(2)
    listening = {"listen": f"127.0.0.1:{inner}", "enrol_listen": f"127.0.0.1:{enrol_inner}"}
    with (
        Relay([inner]) as front,
        Relay([enrol_inner]) as enrol_front,
        Federation(
            tmp_path, host="localhost", port=front.port, enrol_port=enrol_front.port, **listening
        ) as federation,
    ):
        assert studies_seen_by(federation.start().join("clinic").homes["clinic"]) == []
        assert front.sent > 0


def test_a_second_server_gets_neither_the_folder_nor_the_port(federation, tmp_path):
    with pytest.raises(InputError, match="already running"), Aggregator(federation.home):
        pass
    with (
        ServerHome.create(tmp_path / "other", federation.home.settings) as other,
        pytest.raises(InputError, match="port is in use"),
        Aggregator(other),
    ):
        pass


def test_many_handshakes_at_once_share_one_certificate(federation):
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(studies_seen_by, [federation.homes["insurer"]] * 200)) == [[]] * 200
    events = [event["event"] for event in federation.home.database.events()]
    assert events.count("server certificate issued") == 1
