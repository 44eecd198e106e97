"""Timing, peak memory and the one-line result that every benchmark prints."""

import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

SHARED = Path(os.environ.get("PPDM_SHARED", Path(__file__).parents[2] / "shared"))


@dataclass(frozen=True)
class Timing:
    wall: float
    cpu: float
    peak_mb: float
    result: Any = None

    def __str__(self) -> str:
        return f"{self.wall:.2f} s wall, {self.cpu:.2f} s CPU, {self.peak_mb:,.0f} MB"


def timed(work: Callable[[], Any], *, in_children: bool = False) -> Timing:
    """Run once. Memory is this process's peak resident size, or its largest child's."""
    me, done, peak = psutil.Process(), threading.Event(), 0

    def watch() -> None:
        nonlocal peak
        while True:
            for process in me.children(recursive=True) if in_children else [me]:
                with suppress(psutil.Error):
                    peak = max(peak, process.memory_info().rss)
            if done.wait(0.1 if in_children else 0.01):
                return

    watcher = threading.Thread(target=watch)
    watcher.start()
    started, cpu_before = time.perf_counter(), sum(os.times()[:4])
    try:
        result = work()
        wall, cpu = time.perf_counter() - started, sum(os.times()[:4]) - cpu_before
    finally:
        done.set()
        watcher.join()
    return Timing(wall, cpu, peak / 1e6, result)


def show(work: str, ours: Timing, peer_name: str, peer: Timing | None) -> None:
    print(f"{work}\n  ppdm: {ours}")
    if peer is None:
        print(f"  {peer_name}: not installed, so there is no ratio", flush=True)
        return
    wall, cpu = peer.wall / ours.wall, peer.cpu / max(ours.cpu, 0.01)
    print(
        f"  {peer_name}: {peer}\n  peer / ppdm: {wall:.2f} by wall time, {cpu:.2f} by CPU",
        flush=True,
    )
