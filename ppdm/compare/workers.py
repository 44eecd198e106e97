"""Run cells on this machine's cores, each core in a process of its own.

The standard pool loses all its work when one process dies, and cannot be stopped in mid-task.
"""

import multiprocessing
import signal
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from multiprocessing import resource_tracker
from multiprocessing.connection import Connection, wait

from ppdm.common.basics.errors import PpdmError
from ppdm.compare.datasets import PartitionedSample
from ppdm.compare.evaluation import evaluate
from ppdm.compare.experiments import Experiment, Failure, Outcome, failed_outcome

WORKER_DIED = Failure(
    message="Its worker died, perhaps for lack of memory. Lower workers or max_rows in the grid.",
    is_final=False,
)


def run_here(
    samples: Mapping[str, PartitionedSample], cells: Sequence[Experiment], workers: int
) -> Generator[tuple[Experiment, Outcome], None, None]:
    """Each outcome as it is ready. Closing the iterator ends the processes at once."""
    if min(workers, len(cells)) <= 1:
        for cell in cells:
            yield cell, evaluate(samples[cell.dataset], cell)
        return
    waiting, pool = list(reversed(cells)), list[_Worker]()
    try:
        while waiting or pool:
            while len(pool) < workers and sum(not own.cell for own in pool) < len(waiting):
                pool.append(_Worker())
            for worker in [own for own in pool if not own.cell]:
                if waiting:
                    worker.begin(samples[waiting[-1].dataset], waiting.pop())
                else:
                    worker.stop()
                    pool.remove(worker)
            ready = wait([worker.pipe for worker in pool]) if pool else []
            yield from [worker.finish() for worker in pool if worker.pipe in ready]
            pool = [worker for worker in pool if not worker.pipe.closed]
    finally:
        for worker in pool:
            worker.stop()


class _Worker:
    def __init__(self) -> None:
        context = multiprocessing.get_context("spawn")
        self.cell: Experiment | None = None
        self.pipe, far_end = context.Pipe()
        self._process = context.Process(target=_serve, args=(far_end,), daemon=True)
        with _interrupts_held():
            self._process.start()
        far_end.close()

    def begin(self, sample: PartitionedSample, cell: Experiment) -> None:
        self.cell = cell
        with suppress(OSError):  # If it has died, `finish` says so.
            self.pipe.send((sample, cell))

    def finish(self) -> tuple[Experiment, Outcome]:
        cell, self.cell = self.cell, None
        assert cell is not None
        try:
            answer: Outcome | PpdmError = self.pipe.recv()
        except (EOFError, OSError):
            self.stop()
            return cell, failed_outcome(cell.plan, WORKER_DIED)
        if isinstance(answer, PpdmError):
            raise answer
        return cell, answer

    def stop(self) -> None:
        self._process.kill()
        self._process.join()
        self.pipe.close()


def _serve(pipe: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    with suppress(EOFError, OSError):  # The command was killed.
        while True:
            sample, cell = pipe.recv()
            try:
                pipe.send(evaluate(sample, cell))
            except PpdmError as error:
                pipe.send(error)


@contextmanager
def _interrupts_held() -> Iterator[None]:
    """A child inherits the block, so Ctrl-C during its imports prints no traceback."""
    if not hasattr(signal, "pthread_sigmask"):
        yield
        return
    resource_tracker.ensure_running()  # Starting it later would lift the block.
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
