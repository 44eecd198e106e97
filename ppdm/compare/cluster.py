"""Run cells on a Dask cluster. The sample's original rows go there; no file system is shared."""

from __future__ import annotations

import logging
import warnings
from collections.abc import Generator, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit

from ppdm.common.basics import progress
from ppdm.common.basics.addresses import is_loopback
from ppdm.common.basics.errors import InputError, PpdmError, Unreachable
from ppdm.compare.datasets import PartitionedSample
from ppdm.compare.evaluation import evaluate
from ppdm.compare.experiments import Experiment, Outcome, failed_outcome
from ppdm.compare.workers import WORKER_DIED

CONNECT_SECONDS = 10


def run_on_cluster(
    samples: Mapping[str, PartitionedSample], cells: Sequence[Experiment], address: str
) -> Generator[tuple[Experiment, Outcome], None, None]:
    """Each outcome as it is ready. Closing the iterator withdraws the cells that remain."""
    try:
        import distributed
    except ImportError:
        raise InputError('--scheduler needs Dask. Install ppdm with its extra "dask".') from None
    with _client_quiet(), _connect(distributed, address) as client:
        _check_ppdm(client)
        if not client.nthreads():
            progress.note("The cluster has no workers yet. Waiting for one.")
        with warnings.catch_warnings():
            # Scattered data would be lost with a worker. A task can be run again.
            warnings.filterwarnings("ignore", "Sending large graph")
            held = {
                name: client.submit(_hold, samples[name], pure=False)
                for name in dict.fromkeys(cell.dataset for cell in cells)
            }
        running = {
            client.submit(evaluate, held[cell.dataset], cell, pure=False): cell for cell in cells
        }
        for future in distributed.as_completed(running, loop=client.loop):
            cell = running.pop(future)
            try:
                outcome = future.result()
            except distributed.KilledWorker:
                outcome = failed_outcome(cell.plan, WORKER_DIED)
            except (CancelledError, OSError):
                raise Unreachable(
                    f"The connection to the Dask scheduler at {address} was lost. Finished cells "
                    "are kept, so the same command goes on from here."
                ) from None
            except PpdmError:
                raise
            except Exception as error:
                raise InputError(
                    f"The cluster cannot run ppdm ({type(error).__name__}). Install the same "
                    "versions of Python, ppdm and Dask on its scheduler and on every worker."
                ) from None
            yield cell, outcome


def _check_ppdm(client: Any) -> None:
    """Before any row is sent. Another release may misread a cell, or fail to unpack it."""
    found = client.get_versions(packages=["ppdm"])
    ours = found["client"]["packages"]["ppdm"]
    for place, versions in {"The scheduler": found["scheduler"], **found["workers"]}.items():
        if (version := versions["packages"].get("ppdm")) != ours:
            raise InputError(
                f"{place} has {f'ppdm {version}' if version else 'no ppdm'}, and this machine has "
                f"{ours}. Install the same versions on the scheduler and on every worker."
            )


def _connect(distributed: Any, address: str) -> Any:
    try:
        parts = urlsplit(address if "://" in address else f"tcp://{address}")
        if not parts.hostname or parts.port is None:
            raise ValueError
        if parts.scheme not in ("tls", "wss") and not is_loopback(parts.hostname):
            progress.warn(f"The original rows travel to {address} unencrypted. Prefer tls://.")
        return distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (ValueError, TypeError):
        raise InputError(
            f"Cannot use {address!r} as a scheduler. Give an address such as tcp://host:8786. "
            "A tls:// address also needs the certificates in Dask's configuration."
        ) from None
    except (OSError, RuntimeError):
        raise Unreachable(
            f"No Dask scheduler accepts a connection at {address}. Check the address and Dask's "
            "TLS settings, or leave out --scheduler to run on this machine."
        ) from None


@contextmanager
def _client_quiet() -> Iterator[None]:
    """Dask logs a lost connection with tracebacks, and our error says it in a line."""
    log = logging.getLogger("distributed.client")
    level = log.level
    log.setLevel(logging.CRITICAL + 1)
    try:
        yield
    finally:
        log.setLevel(level)


def _hold(sample: PartitionedSample) -> PartitionedSample:
    return sample
