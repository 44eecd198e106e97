"""Hand freed memory back to the system between a study's steps."""

import ctypes
import sys

import pyarrow as pa


def return_freed_memory() -> None:
    """glibc keeps what a thread has freed for that thread, so the steps' peaks would add up."""
    pa.default_memory_pool().release_unused()
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
