"""Work shared among threads.

numba's own `parallel=True` is not used: its default thread pool aborts when two threads enter it.
"""

import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ContextDecorator, ExitStack
from functools import cache
from typing import TypeVar

import numpy  # noqa: F401  Loads BLAS, so that the controller below finds it.
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")


@cache
def cores() -> int:
    """How many this process may use. A container's CPU quota counts, which affinity ignores."""
    import joblib  # Here, since most commands never ask.

    return int(joblib.cpu_count())


def on_all_cores(work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Map in order, on threads. It pays only where `work` releases the GIL."""
    with ThreadPoolExecutor(cores()) as pool:
        return list(pool.map(work, items))


class _OneBlasThread(ContextDecorator):
    """For many small matrix products, between which BLAS's own threads only spin.

    The limit is the whole process's, so it is lifted when the last thread leaves.
    """

    def __init__(self) -> None:
        self._lock, self._inside, self._limit = threading.Lock(), 0, ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._inside:
                self._limit.enter_context(_thread_pools.limit(limits=1, user_api="blas"))
            self._inside += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._inside -= 1
            if not self._inside:
                self._limit.close()


one_blas_thread = _OneBlasThread()
# Found now: listing libraries can deadlock with another thread that is loading one.
_thread_pools = ThreadpoolController()
