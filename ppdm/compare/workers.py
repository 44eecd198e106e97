"""Run cells on this machine's cores, each core in a process of its own."""

import signal
import warnings
from collections.abc import Generator, Mapping, Sequence
from concurrent.futures import BrokenExecutor, as_completed

from joblib.externals.loky import ProcessPoolExecutor

from ppdm.common.basics import progress
from ppdm.compare.datasets import PartitionedSample
from ppdm.compare.evaluation import evaluate
from ppdm.compare.experiments import Experiment, Failure, Outcome, failed_outcome

WORKER_DIED = Failure(
    message="Its worker died, perhaps for lack of memory. Lower max_rows in the grid.",
    is_final=False,
)
_IDLE_SECONDS = 10
"""After these a worker ends, so that none outlives a command that was killed."""


def run_here(
    samples: Mapping[str, PartitionedSample], cells: Sequence[Experiment], workers: int
) -> Generator[tuple[Experiment, Outcome], None, None]:
    """Each outcome as it is ready. Closing the iterator ends the processes at once."""
    left, workers = list(cells), min(workers, len(cells))
    if workers <= 1:
        yield from ((cell, evaluate(samples[cell.dataset], cell)) for cell in cells)
        return
    warnings.filterwarnings("ignore", "A worker stopped while")  # The pool replaces it.
    deaf = {"initializer": signal.signal, "initargs": (signal.SIGINT, signal.SIG_IGN)}
    while left:
        pool = ProcessPoolExecutor(workers, timeout=_IDLE_SECONDS, **deaf)
        try:
            running = {pool.submit(evaluate, samples[cell.dataset], cell): cell for cell in left}
            for future in as_completed(running):
                if not isinstance(future.exception(), BrokenExecutor):
                    left.remove(running[future])
                    yield running[future], future.result()
        finally:
            pool.shutdown(kill_workers=True)
        if left and workers > 1:
            progress.warn("A worker died, perhaps for lack of memory. Going on with one core.")
            workers = 1
        elif left:  # One worker takes the cells in order, so the first is what killed it.
            cell = left.pop(0)
            yield cell, failed_outcome(cell.plan, WORKER_DIED)
