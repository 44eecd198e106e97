"""The first run on a machine: say why it is slow, and put a second core to work.

numba compiles one kernel at a time in a process, but processes share its cache.
"""

import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from numba.core import event

from ppdm.common.basics import progress


class _FirstCompilation(event.Listener):  # type: ignore[misc]
    def __init__(self, act: Callable[[], None]) -> None:
        self._act, self._is_due = act, True

    def on_start(self, started: Any) -> None:
        if self._is_due and started.data["dispatcher"].py_func.__module__.startswith("ppdm."):
            self._is_due = False
            self._act()

    def on_end(self, ended: Any) -> None:
        pass


def announce_compiling() -> None:
    notice = "Compiling for this machine. Later runs start faster."
    event.register("numba:compile", _FirstCompilation(lambda: progress.note(notice)))


@contextmanager
def compiling_beside(module: str, *arguments: str) -> Iterator[None]:
    """If the block has to compile, run a module in another process until the block ends."""
    # -P, or a file in the working folder could pass for a library.
    command, quiet = [sys.executable, "-P", "-m", module, *arguments], subprocess.DEVNULL
    with ExitStack() as helpers:

        def start() -> None:
            with suppress(OSError):  # The block compiles whatever the helper does not.
                helper = subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet)
                helpers.callback(helpers.enter_context(helper).kill)

        with event.install_listener("numba:compile", _FirstCompilation(start)):
            yield
