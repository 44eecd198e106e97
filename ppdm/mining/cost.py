"""The time and memory that fitting a model takes."""

import threading
import time
from collections.abc import Callable
from typing import TypeVar

import psutil

from ppdm.common.model.metrics import Cost

Result = TypeVar("Result")
_SECONDS_BETWEEN_LOOKS = 0.01


def with_cost(work: Callable[[], Result]) -> tuple[Result, Cost]:
    """Memory is the whole process's resident peak: Python's tracing misses compiled code."""
    process, done = psutil.Process(), threading.Event()
    peak = process.memory_info().rss

    def watch() -> None:
        nonlocal peak
        finished = False
        while not finished:
            finished = done.wait(_SECONDS_BETWEEN_LOOKS)
            peak = max(peak, process.memory_info().rss)

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    started = time.perf_counter()
    try:
        result = work()
        seconds = time.perf_counter() - started
    finally:
        done.set()
        watcher.join()
    return result, Cost(seconds=seconds, peak_memory_mb=peak / 1e6)
