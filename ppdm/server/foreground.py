"""`ppdm-server run`: serve in this process until SIGTERM or Ctrl-C."""

import logging
import os
import signal
import threading

from ppdm.common.basics import progress
from ppdm.server.aggregator import Aggregator
from ppdm.server.database import log
from ppdm.server.home import ServerHome
from ppdm.server.logs import JsonLines


def serve(home: ServerHome) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonLines())
    for logger in (log, progress.log):
        logger.handlers = [handler]
        logger.setLevel(logging.INFO)
    logging.captureWarnings(True)  # A library's warning could quote a cell.
    logging.getLogger("py.warnings").disabled = True

    stop = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stop.set())
    with Aggregator(home) as aggregator:
        while not stop.wait(1):
            pass
    if not aggregator.is_idle:
        # Python would wait for the abandoned step's threads. It is run again at the next start.
        os._exit(0)
