"""`ppdm-server run`: serve in this process until SIGTERM or Ctrl-C."""

import os
import signal
import threading

from ppdm.server.rpc.aggregator import Aggregator
from ppdm.server.store.home import ServerHome
from ppdm.server.store.logs import log_json_lines


def serve(home: ServerHome) -> None:
    log_json_lines()
    stop = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stop.set())
    with Aggregator(home, isolated=True) as aggregator:
        while not stop.wait(0.2) and not aggregator.coordinator.damage:
            pass
    if damage := aggregator.coordinator.damage:
        raise damage
    if not aggregator.is_idle:
        # Python would wait for the abandoned step's threads. It is run again at the next start.
        os._exit(0)
