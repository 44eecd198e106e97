"""Loops that numba compiles and caches, free of the GIL so that threads can share them.

numba is slow to import, so it is left until the first call of a kernel.
"""

import inspect
import threading
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache, cached_property, update_wrapper
from pathlib import Path
from typing import Any, TypeVar, cast

from ppdm import __version__
from ppdm.common.basics import progress

Function = TypeVar("Function", bound=Callable[..., Any])

_new_parts: list[Callable[..., Any]] = []
_setting_up = threading.Lock()


def kernel(function: Function) -> Function:
    return cast(Function, _Kernel(function))


def fast_kernel(function: Function) -> Function:
    """A kernel whose sums may be reordered so that they vectorize. NaN keeps its meaning."""
    return cast(Function, _Kernel(function, fastmath={"reassoc", "contract", "nsz", "arcp"}))


def kernel_part(function: Function) -> Function:
    """A function that only kernels call, and that makes no array.

    With no entry from Python to build and no references to count, it compiles sooner.
    """
    _new_parts.append(function)
    return function


class _Kernel:
    def __init__(self, function: Callable[..., Any], **options: Any) -> None:
        update_wrapper(self, function)
        self.py_func, self._options = function, options
        # numba notices a change to the kernel's own file only, though it compiles in what the
        # kernel takes from others. It names its cache files after the function.
        function.__qualname__ += _edition(Path(inspect.getfile(function)).parent)

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        return self.compiled(*arguments, **named)

    @cached_property
    def compiled(self) -> Any:
        with _setting_up:
            numba = _numba()
            while _new_parts:
                numba.extending.register_jitable(error_model="numpy", _nrt=False)(_new_parts.pop())
        options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
        compiled = numba.njit(**options, **self._options)(self.py_func)
        with suppress(RuntimeError):  # No folder can be written, so each run compiles.
            compiled.enable_caching()
        return compiled


@cache
def _edition(folder: Path) -> str:
    sources = b"".join(file.read_bytes() for file in sorted(folder.glob("*.py")))
    return f"_{zlib.crc32(__version__.encode() + sources):08x}"


@cache
def _numba() -> Any:
    import numba.extending
    from numba.core import event

    class Notice(event.Listener):  # type: ignore[misc]
        is_due = True

        def on_start(self, started: Any) -> None:
            if self.is_due and started.data["dispatcher"].py_func.__module__.startswith("ppdm."):
                self.is_due = False
                progress.note("Compiling for this machine. Later runs start faster.")

        def on_end(self, ended: Any) -> None:
            pass

    event.register("numba:compile", Notice())
    # One kernel may call another.
    numba.extending.typeof_impl.register(_Kernel, lambda called, _: numba.typeof(called.compiled))
    return numba
