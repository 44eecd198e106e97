"""One study as four processes, at 1M and at 10M people. It needs about 15 GB of disk and memory."""

import os
import subprocess
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from benchmarks.party_files import write_party_files
from benchmarks.processes import federation, open_study, submit

PARTIES = ["a", "b", "c"]


def study(rows: int) -> float:
    with TemporaryDirectory() as name, federation(Path(name), PARTIES) as server:
        folder = Path(name)
        files = write_party_files(folder, rows, PARTIES)
        open_study(folder, "growth", PARTIES)
        os.sync()
        started = time.perf_counter()
        clients = [submit(folder, "growth", party, file) for party, file in files.items()]
        peaks = _peaks_until_done(server, clients)
        seconds = time.perf_counter() - started
    if any(client.returncode for client in clients):
        raise RuntimeError("A client failed.")
    memory = f"server {peaks[0] / 1e9:.2f} GB, largest client {max(peaks[1:]) / 1e9:.2f} GB"
    print(f"{rows:,} × 30 in four processes: {seconds:.1f} s, {memory}", flush=True)
    return seconds


def _peaks_until_done(
    server: subprocess.Popen[bytes], clients: list[subprocess.Popen[bytes]]
) -> list[int]:
    watched = [psutil.Process(process.pid) for process in (server, *clients)]
    peaks = [0] * len(watched)
    while None in (statuses := [client.poll() for client in clients]):
        for i, (process, status) in enumerate(zip(watched, [None, *statuses], strict=True)):
            if status is None:
                peaks[i] = max(peaks[i], process.memory_info().rss)
            elif status:  # The others would wait for it for ever.
                for client in clients:
                    client.terminate()
        time.sleep(0.02)
    return peaks


def main() -> None:
    study(100_000)  # Compiles the kernels.
    small, large = study(1_000_000), study(10_000_000)
    print(f"  10M / 1M: {large / small:.1f} times the time")


if __name__ == "__main__":
    main()
