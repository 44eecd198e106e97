"""Every RPC in proto/, with every kind of wrong caller."""

from datetime import timedelta

import grpc
import pytest
from google.protobuf import message_factory
from grpc_health.v1 import health_pb2, health_pb2_grpc

from ppdm.client.transport.connection import route_of
from ppdm.client.transport.proxy import Route
from ppdm.common.basics import limits
from ppdm.common.basics.errors import NotAccepted
from ppdm.common.protocol import certificates
from ppdm.common.protocol.greeting import GREETING
from ppdm.common.v1 import federation_pb2 as wire
from ppdm.common.v1 import federation_pb2_grpc as stubs
from ppdm.server.engine import operations
from ppdm.server.store.authority import Authority
from tests.support.federation import Federation, eventually

Code = grpc.StatusCode
SERVICES = wire.DESCRIPTOR.services_by_name
METHODS = list(SERVICES["Aggregator"].methods)
# These name no study, and answer only about the caller.
ABOUT_THE_CALLER = {"Renew", "ListStudies"}


def request_for(method):
    request = message_factory.GetMessageClass(method.input_type)()
    target = request.header if isinstance(request, wire.UploadPart) else request
    if method.name not in ABOUT_THE_CALLER | {"Enrol"}:
        target.study = "study"
    return request.SerializeToString()


def call(channel, method, greeting=GREETING):
    path = f"/{method.containing_service.full_name}/{method.name}"
    try:
        return Code.OK, list(
            channel.stream_stream(path)(iter([request_for(method)]), timeout=20, metadata=greeting)
        )
    except grpc.RpcError as error:
        return error.code(), []


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    with Federation(tmp_path_factory.mktemp("guard")) as federation:
        federation.start().join().join("outsider").open()
        federation.run()
        route, authority = route_of(federation.homes["hospital"]), federation.home.authority

        def channel(key, certificate):
            pems = certificates.key_pem(key), certificates.pem(certificate)
            return federation.enter_context(route.channel(*pems))

        def of(party):
            return channel(federation.homes[party].key, federation.homes[party].certificate)

        key, own_key = (
            certificates.new_key(federation.folder / "spare"),
            federation.homes["hospital"].key,
        )
        expired = authority.for_party("hospital", own_key.public_key(), timedelta(hours=-1))
        callers = {
            "no certificate": federation.enter_context(route.channel()),
            "no TLS": grpc.insecure_channel(route.address, [("grpc.enable_http_proxy", 0)]),
            "foreign": channel(key, Authority.create(key).for_party("hospital", key.public_key())),
            "the server's kind": channel(key, authority.for_server("hospital", key.public_key())),
            "expired": channel(own_key, expired),
            "never enrolled": channel(key, authority.for_party("stranger", key.public_key())),
            "revoked": of("insurer"),
            "replaced": of("pharmacy"),
            "not listed": of("outsider"),
            "listed": of("hospital"),
        }
        federation.members.revoke("insurer")
        federation.join("pharmacy")
        settings = federation.home.settings
        enrolment = Route(settings.host, settings.enrol_port, authority.certificate).channel()
        yield federation, callers | {"enrolment port": federation.enter_context(enrolment)}


@pytest.mark.parametrize("method", METHODS, ids=lambda method: method.name)
def test_no_wrong_caller_gets_anything(world, method):
    federation, callers = world
    before = federation.studies.named("study")
    expected = {
        Code.UNAVAILABLE: ["no certificate", "no TLS", "foreign", "the server's kind", "expired"],
        Code.UNAUTHENTICATED: ["never enrolled", "revoked", "replaced"],
        Code.UNIMPLEMENTED: ["enrolment port"],
        Code.NOT_FOUND: [] if method.name in ABOUT_THE_CALLER else ["not listed"],
    }
    for code, kinds in expected.items():
        for kind in kinds:
            assert call(callers[kind], method) == (code, []), kind
    assert federation.studies.named("study") == before
    assert call(callers["listed"], method)[0] not in expected


def test_the_walk_covers_every_service_and_an_outsider_sees_no_study(world):
    _, callers = world
    assert set(SERVICES) == {"Aggregator", "Enrolment"}
    assert call(callers["not listed"], SERVICES["Aggregator"].methods_by_name["ListStudies"]) == (
        Code.OK,
        [],
    )
    for method in SERVICES["Enrolment"].methods:
        assert call(callers["enrolment port"], method)[0] == Code.PERMISSION_DENIED
        assert call(callers["listed"], method)[0] == Code.UNIMPLEMENTED


@pytest.mark.parametrize("caller", ["listed", "enrolment port"])
def test_both_ports_serve_the_health_check(world, caller):
    reply = health_pb2_grpc.HealthStub(world[1][caller]).Check(health_pb2.HealthCheckRequest(), 20)
    assert reply.status == reply.SERVING


def test_revoking_ends_a_waiting_call(federation):
    version = federation.open().version
    stub = federation.stub("insurer")
    stub.GetStudy(wire.GetStudyRequest(study="study"))
    waiting = stub.GetStudy.future(wire.GetStudyRequest(study="study", known_version=version))
    federation.members.revoke("insurer")
    assert waiting.exception(15).code() == Code.UNAUTHENTICATED


def test_one_party_cannot_take_all_waiting_calls(federation):
    request = wire.GetStudyRequest(study="study", known_version=federation.open().version)
    stub = federation.stub("insurer")
    calls = [stub.GetStudy.future(request) for _ in range(limits.MAX_CALLS_PER_PARTY + 3)]
    eventually(lambda: sum(each.done() for each in calls) >= 3)
    assert {each.code() for each in calls if each.done()} == {Code.RESOURCE_EXHAUSTED}
    assert federation.stub("hospital").GetStudy(wire.GetStudyRequest(study="study")).version == 1


@pytest.mark.parametrize(
    ("greeting", "who"), [((), "This party"), ((("ppdm-protocol", "9"),), "operator")]
)
def test_another_protocol_is_refused_and_told_who_must_upgrade(federation, greeting, who):
    federation.open()
    home = federation.homes["insurer"]
    pems = certificates.key_pem(home.key), certificates.pem(home.certificate)
    with route_of(home).channel(*pems) as channel, pytest.raises(grpc.RpcError) as refusal:
        stubs.AggregatorStub(channel).GetStudy(wire.GetStudyRequest(study="study"), 20, greeting)

    assert f"{who} must upgrade ppdm" in refusal.value.details()
    status = operations.status_of(federation.home, federation.studies.named("study"))
    assert status.parties["insurer"].must_upgrade == (not greeting)


def test_a_client_refuses_an_older_aggregator(federation, monkeypatch):
    federation.open()
    monkeypatch.setattr("ppdm.server.engine.state.PROTOCOL", 2)

    with pytest.raises(NotAccepted, match="operator must upgrade"):
        federation.submit("insurer")
