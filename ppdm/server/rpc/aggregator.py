"""The running server: two listeners, the coordinator and the metrics."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack

import grpc
from filelock import FileLock, Timeout
from grpc_health.v1 import health, health_pb2, health_pb2_grpc

from ppdm.common.basics.errors import InputError
from ppdm.common.basics.files import sweep_unfinished
from ppdm.common.protocol import channel_options
from ppdm.common.v1 import federation_pb2_grpc as stubs
from ppdm.server.engine.coordinator import Coordinator
from ppdm.server.membership.members import Members
from ppdm.server.membership.renewal import renewing_credentials
from ppdm.server.rpc.guard import Admission, FewFailures, Guard, MembersOnly
from ppdm.server.rpc.metrics import Metrics
from ppdm.server.rpc.service import AggregatorService, EnrolmentService
from ppdm.server.store.database import log
from ppdm.server.store.home import STUDIES, ServerHome

_MAX_CALLS = 1024
_MAX_ENROLMENTS = 128
_GRACE_SECONDS = 3
# Anyone can reach this port, so calls are small, few and soon ended.
_ENROLMENT_OPTIONS = (
    ("grpc.max_receive_message_length", 16_384),
    ("grpc.max_concurrent_streams", 4),
    ("grpc.max_connection_age_ms", 10_000),
    ("grpc.max_connection_age_grace_ms", 5_000),
)


class Aggregator(AbstractContextManager["Aggregator"]):
    def __init__(self, home: ServerHome, *, isolated: bool = False) -> None:
        """If `isolated`, each heavy step runs in a process of its own."""
        self._home, self._metrics, self._cleanup = home, Metrics(home.database), ExitStack()
        self.coordinator = Coordinator(home, isolated=isolated)
        self.is_idle = True
        """False after stopping, if a step was abandoned on its thread."""

    def __enter__(self) -> Aggregator:
        try:
            self._start()
        except BaseException:
            self._cleanup.close()
            raise
        return self

    def __exit__(self, *error: object) -> None:
        self.coordinator.stopping.set()
        self.coordinator.announce()  # Waiting calls return now, not at the end of the grace.
        self._cleanup.close()
        log.info("stopped")

    def _start(self) -> None:
        home, settings = self._home, self._home.settings
        try:
            self._cleanup.enter_context(FileLock(home.path / "run.lock", 0, thread_local=False))
        except Timeout:
            raise InputError(f"Another ppdm-server is already running in {home.path}.") from None
        sweep_unfinished(home.path / STUDIES)
        self._cleanup.callback(self._stop_coordinator)

        address, enrol_address = settings.listening_on()
        members = self._server(MembersOnly(Members(home)), _MAX_CALLS, ())
        service = AggregatorService(home, self.coordinator, self._metrics)
        stubs.add_AggregatorServicer_to_server(service, members)
        port = self._listen(members, address, mutual=True)
        # A server object of its own: two ports on one would both offer every service.
        enrolment = self._server(FewFailures(), _MAX_ENROLMENTS, _ENROLMENT_OPTIONS)
        stubs.add_EnrolmentServicer_to_server(EnrolmentService(home), enrolment)
        enrol_port = self._listen(enrolment, enrol_address, mutual=False)
        # Port 0 asks for any free one, which invitations must then carry.
        home.settings = settings.replace(
            port=settings.port or port, enrol_port=settings.enrol_port or enrol_port
        )
        if settings.metrics_port is not None:
            metrics_address = settings.metrics_listen or "127.0.0.1"
            self._cleanup.callback(self._metrics.serve(metrics_address, settings.metrics_port))
        self.coordinator.start()
        log.info("listening", extra={"fields": {"address": address, "enrolment": enrol_address}})

    def _stop_coordinator(self) -> None:
        self.is_idle = self.coordinator.stop(_GRACE_SECONDS)

    def _server(
        self, admit: Admission, calls: int, options: tuple[tuple[str, int], ...]
    ) -> grpc.Server:
        server = grpc.server(
            ThreadPoolExecutor(calls),
            interceptors=[Guard(admit, self._metrics)],
            options=(*channel_options.SERVER, *options),
            maximum_concurrent_rpcs=calls,
        )
        status = health.HealthServicer()
        status.set("ppdm.common.v1.Aggregator", health_pb2.HealthCheckResponse.SERVING)
        health_pb2_grpc.add_HealthServicer_to_server(status, server)
        return server

    def _listen(self, server: grpc.Server, address: str, *, mutual: bool) -> int:
        credentials = renewing_credentials(self._home, mutual=mutual)
        try:
            port = server.add_secure_port(address, credentials)
        except RuntimeError:
            raise InputError(
                f"Cannot listen on {address}: the port is in use, or the address is not this "
                f"machine's. The ports and `listen` are set in {self._home.path / 'server.toml'}."
            ) from None
        server.start()
        self._cleanup.callback(lambda: server.stop(_GRACE_SECONDS).wait())
        return port
