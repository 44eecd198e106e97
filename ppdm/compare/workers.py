"""Run cells on this machine's cores, each core in a process of its own."""

import signal
import warnings
from collections.abc import Generator, Mapping, Sequence
from concurrent.futures import BrokenExecutor, Future, as_completed
from contextlib import suppress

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
    while left:
        with suppress(BrokenExecutor):
            yield from _in_pool(samples, left, workers)
        if left and workers > 1:
            progress.warn("A worker died, perhaps for lack of memory. Going on with one core.")
            workers = 1
        elif left:  # One worker takes the cells in order, so the first is what killed it.
            cell = left.pop(0)
            yield cell, failed_outcome(cell.plan, WORKER_DIED)


def _in_pool(
    samples: Mapping[str, PartitionedSample], left: list[Experiment], workers: int
) -> Generator[tuple[Experiment, Outcome], None, None]:
    """Takes each finished cell out of `left`. None is queued, as that would spoil a clean stop."""
    deaf = {"initializer": signal.signal, "initargs": (signal.SIGINT, signal.SIG_IGN)}
    pool = ProcessPoolExecutor(workers, timeout=_IDLE_SECONDS, **deaf)
    running: dict[Future[Outcome], Experiment] = {}
    try:
        while left:
            for cell in left[len(running) : workers]:
                running[pool.submit(evaluate, samples[cell.dataset], cell)] = cell
            done = next(as_completed(running))
            cell, outcome = running.pop(done), done.result()
            left.remove(cell)
            yield cell, outcome
    finally:
        pool.shutdown(kill_workers=True)
