"""A real aggregator and real clients in the test's process."""

import json
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import grpc

from ppdm.client.governance.trust import trust
from ppdm.client.results.outputs import write_outputs
from ppdm.client.study import take_part
from ppdm.client.submission import ApprovesAll, Submission
from ppdm.client.transport.connection import Connection
from ppdm.client.transport.joining import join
from ppdm.common.basics.errors import PpdmError, StillWaiting
from ppdm.common.model.options import PartyOptions
from ppdm.common.model.study_config import StudyConfig
from ppdm.common.protocol import certificates
from ppdm.common.protocol.greeting import GREETING
from ppdm.common.protocol.steps import phase_of
from ppdm.common.v1 import federation_pb2_grpc as stubs
from ppdm.server.engine import operations
from ppdm.server.membership.members import Members
from ppdm.server.rpc.aggregator import Aggregator
from ppdm.server.store.home import ServerHome
from ppdm.server.store.settings import ServerSettings
from ppdm.server.store.studies import Studies
from tests.support.people import PARTIES, population, split

PLAIN = {"max_joint_risk": 1, "classifiers": ("cart", "c45")}
"""The quickest study with rows, which most tests of the transport need no more than."""
CONSENTING = {"max_joint_risk": 1, "max_epsilon": 1e9, "max_total_epsilon": 1e12, "min_leaf": 1}


class _Greeting(
    grpc.UnaryUnaryClientInterceptor,
    grpc.UnaryStreamClientInterceptor,
    grpc.StreamUnaryClientInterceptor,
):
    def intercept_unary_unary(self, proceed, details, request):
        return proceed(details._replace(metadata=details.metadata or GREETING), request)

    intercept_unary_stream = intercept_stream_unary = intercept_unary_unary


def free_ports(count):
    with ExitStack() as stack:
        sockets = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [each.getsockname()[1] for each in sockets]


def eventually(condition, seconds=120):
    give_up = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < give_up, "it never happened"
        time.sleep(0.02)
    return result


class Federation(ExitStack):
    def __init__(self, folder, **settings):
        super().__init__()
        self.folder, self.homes, self.aggregator = folder, {}, None
        port, enrol_port = free_ports(2)
        settings = {"host": "127.0.0.1", "port": port, "enrol_port": enrol_port, **settings}
        self.use(ServerHome.create(folder / "server", ServerSettings(**settings)))
        self.callback(self.stop)

    def use(self, home):
        self.home = self.enter_context(home)
        home.noise_secret = bytes(32)
        self.members, self.studies = Members(home), Studies(home)

    def start(self):
        self.aggregator = Aggregator(self.home).__enter__()
        return self

    def stop(self):
        if self.aggregator:
            self.aggregator.__exit__(None, None, None)
            bug, self.aggregator = self.aggregator.coordinator.last_bug, None
            if bug:
                raise bug

    def join(self, *parties, proxy=None):
        for party in parties or PARTIES:
            self.homes[party] = join(self.folder / party, self.members.invite(party), proxy)
        return self

    def trust(self, party):
        """All the others accept this party's new key."""
        for home in (home for name, home in self.homes.items() if name != party):
            with Connection(home) as connection:
                trust(home, party, connection.studies())

    def open(self, name="study", tables=None, crossing=(), **config):
        """Open a study, and save each party's table for it. `crossing` is the key `tables`."""
        config["tables"] = crossing
        tables = split(population()) if tables is None else tables
        for party, table in tables.items():
            table.to_csv(self.file(party, name), index=False)
        config = {"name": name, "label": "outcome", "parties": tuple(tables), **PLAIN, **config}
        return operations.open_study(self.home, StudyConfig.from_file(config, "test"))

    def file(self, party, study="study"):
        return self.folder / f"{study}-{party}.csv"

    def out(self, party, study="study"):
        return self.folder / "out" / study / party

    def stub(self, party):
        """The raw calls, with this party's certificate."""
        home = self.homes[party]
        channel = Connection(home).route.channel(
            certificates.key_pem(home.key), certificates.pem(home.certificate)
        )
        return stubs.AggregatorStub(
            grpc.intercept_channel(self.enter_context(channel), _Greeting())
        )

    def submission(self, party, study="study", wait=True, again=False, noise_seed=0, **options):
        return Submission(
            study,
            self.file(party, study),
            PartyOptions(**CONSENTING | options),
            wait,
            allow_repeat_release=again,
            noise_seed=None if noise_seed is None else noise_seed + sum(party.encode()),
            drawn_key=bytes(range(32)),
        )

    def submit(self, party, study="study", approver=None, **how):
        with Connection(self.homes[party]) as connection:
            state = take_part(
                connection, self.submission(party, study, **how), approver or ApprovesAll()
            )
            write_outputs(connection, state, self.out(party, study))
        return json.loads((self.out(party, study) / "report.json").read_text())

    def step(self, *parties, study="study", **how):
        """As `submit --no-wait`."""
        for party in parties:
            with suppress(StillWaiting):
                self.submit(party, study, wait=False, **how)

    def advance_to(self, phase, study="study", each=None, **how):
        """Stop as soon as the study is there, before anyone acts in it."""

        def is_there():
            for party in self.studies.named(study).participants:
                with suppress(StillWaiting, _Reached), _StopsAt(self.homes[party]) as connection:
                    connection.phase = phase
                    own = how | (each or {}).get(party, {})
                    take_part(
                        connection, self.submission(party, study, False, **own), ApprovesAll()
                    )
            now = self.studies.named(study)
            assert not now.has_ended, now.failure
            return now.phase == phase

        eventually(is_there)

    def run(self, study="study", each=None, **how):
        """All parties submit at once. Gives each one's report, or its error."""

        def outcome(party):
            try:
                return self.submit(party, study, **how | (each or {}).get(party, {}))
            except Exception as error:
                with suppress(PpdmError):
                    self.studies.cancel(study)
                if not isinstance(error, PpdmError):
                    raise
                return error

        parties = list(self.studies.named(study).participants)
        with ThreadPoolExecutor(len(parties)) as pool:
            return dict(zip(parties, pool.map(outcome, parties), strict=True))


class _Reached(Exception):
    pass


class _StopsAt(Connection):
    """Each step but the first starts with a download."""

    def download(self, name, *rest, **more):
        if phase_of(self.study(name)) == self.phase:
            raise _Reached
        return super().download(name, *rest, **more)
