"""Compiled loops: built once, cached on disk, and free of the GIL so that threads can share them.

numba's own `parallel=True` is not used: its default thread pool aborts when two threads enter it.
"""

import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ContextDecorator, ExitStack, suppress
from functools import cache
from typing import Any, TypeVar, cast

import numba
from numba.extending import register_jitable
from threadpoolctl import ThreadpoolController

from ppdm.common.basics.compiling import announce_compiling
from ppdm.common.basics.kernel_cache import KernelCache

Function = TypeVar("Function", bound=Callable[..., Any])
Item = TypeVar("Item")
Result = TypeVar("Result")


def kernel(function: Function) -> Function:
    return _compiled(function)


def fast_kernel(function: Function) -> Function:
    """A kernel whose sums may be reordered so that they vectorize. NaN keeps its meaning."""
    return _compiled(function, fastmath={"reassoc", "contract", "nsz", "arcp"})


def kernel_part(function: Function) -> Function:
    """A function that only kernels call, and that makes no array.

    With no entry from Python to build and no references to count, it compiles sooner.
    """
    return cast(Function, register_jitable(error_model="numpy", _nrt=False)(function))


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


def _compiled(function: Function, **options: Any) -> Function:
    options |= {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    compiled = numba.njit(**options)(function)
    # In a read-only install numba turns to the user's cache folder, and raises if that fails too.
    with suppress(RuntimeError):
        compiled._cache = KernelCache(function, options)
    return cast(Function, compiled)


announce_compiling()
