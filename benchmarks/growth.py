"""One study as four processes, at two sizes. 10M people need 15 GB of disk and memory.

python -m benchmarks.growth [scorecard|default] [PEOPLE...]
"""

import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from benchmarks.party_files import write_party_files
from benchmarks.processes import federation, open_study, submit

PARTIES = ["a", "b", "c"]
SIZES = (1_000_000, 10_000_000)


def study(kind: str, rows: int) -> None:
    with TemporaryDirectory() as name, federation(Path(name), PARTIES) as server:
        folder = Path(name)
        files = write_party_files(folder, rows, PARTIES)
        open_study(folder, "growth", PARTIES, kind)
        os.sync()
        started = time.perf_counter()
        clients = [submit(folder, "growth", party, file) for party, file in files.items()]
        peaks = _peaks_until_done(server, clients)
        seconds = time.perf_counter() - started
    if any(client.returncode for client in clients):
        raise RuntimeError("A client failed.")
    memory = f"server {peaks[0] / 1e9:.2f} GB, largest client {max(peaks[1:]) / 1e9:.2f} GB"
    print(
        f"A {kind} study, {rows:,} × 30, in four processes: {seconds:.1f} s, {memory}", flush=True
    )


def _peaks_until_done(
    server: subprocess.Popen[bytes], clients: list[subprocess.Popen[bytes]]
) -> list[int]:
    """The server's includes the workers that it starts."""
    aggregator, *parties = (psutil.Process(process.pid) for process in (server, *clients))
    peaks = [0] * (1 + len(parties))
    while None in (statuses := [client.poll() for client in clients]):
        if any(statuses):  # The others would wait for it for ever.
            for client in clients:
                client.terminate()
        now = [sum(map(_memory, [aggregator, *aggregator.children()])), *map(_memory, parties)]
        peaks = list(map(max, peaks, now))
        time.sleep(0.05)
    return peaks


def _memory(process: psutil.Process) -> int:
    with suppress(psutil.Error):
        return process.memory_info().rss
    return 0


def main(kind: str = "scorecard", *sizes: str) -> None:
    for rows in (100_000, *map(int, sizes or SIZES)):  # The first compiles any kernels.
        study(kind, rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
