"""How much memory there is, and handing what is freed back to the system."""

import ctypes
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pyarrow as pa


def return_freed_memory() -> None:
    """glibc keeps what a thread has freed for that thread, so the steps' peaks would add up."""
    pa.default_memory_pool().release_unused()
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)


def memory_limit(root: Path = Path("/")) -> int:
    """In bytes: the machine's, or less under a container's or a service's limit."""
    groups = root / "sys/fs/cgroup"
    files = [groups / "memory.max", groups / "memory/memory.limit_in_bytes"]
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            if line.startswith("0::/"):
                own = Path(line.removeprefix("0::/"))
                files += [groups / group / "memory.max" for group in (own, *own.parents)]
    limits = [psutil.virtual_memory().total]
    for file in files:
        with suppress(OSError, ValueError):  # No limit is written as "max".
            limits.append(int(file.read_text()))
    return min(limits)
