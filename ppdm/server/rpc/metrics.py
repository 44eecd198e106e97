"""Prometheus metrics. They count calls and studies, and name no party or study."""

from collections.abc import Callable, Iterator

from prometheus_client import CollectorRegistry, Counter, ProcessCollector, start_http_server
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from ppdm.common.basics.addresses import endpoint
from ppdm.common.basics.errors import InputError
from ppdm.common.protocol.steps import PHASES
from ppdm.server.store.database import Database


class Metrics(Collector):
    def __init__(self, database: Database) -> None:
        self._db, self._registry = database, CollectorRegistry()
        self.calls = Counter(
            "ppdm_calls", "Calls, by outcome.", ["method", "code"], registry=self._registry
        )
        self.received_bytes = Counter(
            "ppdm_received_bytes", "Bytes of uploads.", registry=self._registry
        )

    def collect(self) -> Iterator[GaugeMetricFamily]:
        counts = {
            row[0]: row[1] for row in self._db.run("SELECT phase, count(*) FROM studies GROUP BY 1")
        }
        studies = GaugeMetricFamily("ppdm_studies", "Studies, by phase.", labels=["phase"])
        for phase in PHASES:
            studies.add_metric([phase], counts.get(phase, 0))
        yield studies
        members = self._db.run("SELECT count(*) FROM parties WHERE NOT revoked")[0][0]
        yield GaugeMetricFamily("ppdm_parties", "Parties that are not revoked.", members)

    def serve(self, address: str, port: int) -> Callable[[], None]:
        """The result stops it."""
        self._registry.register(self)
        ProcessCollector(registry=self._registry)
        try:
            server, _ = start_http_server(port, address, self._registry)
        except OSError as error:
            where = endpoint(address, port)
            raise InputError(f"Cannot serve metrics on {where}: {error.strerror}.") from None

        def stop() -> None:
            server.shutdown()
            server.server_close()

        return stop
