"""20 parties in one study, then 10 studies at once, with `status` asked throughout."""

import json
import statistics
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.party_files import write_party_files
from benchmarks.processes import federation, open_study, submit
from ppdm.client.connection import Connection
from ppdm.client.home import ClientHome

PARTIES = [f"party{number}" for number in range(20)]
ROWS = 10_000
LONGEST_SECONDS = 900


def load(folder: Path, title: str, studies: dict[str, dict[str, Path]]) -> None:
    for name, files in studies.items():
        open_study(folder, name, files)
    started, delays = time.perf_counter(), []
    clients = [
        submit(folder, name, *own) for name, files in studies.items() for own in files.items()
    ]
    try:
        with Connection(ClientHome(folder / PARTIES[0])) as watcher:
            while None in [client.poll() for client in clients]:
                asked = time.perf_counter()
                if asked - started > LONGEST_SECONDS or any(
                    client.returncode for client in clients
                ):
                    raise RuntimeError("A client failed, or the studies did not end.")
                watcher.studies()
                delays.append(time.perf_counter() - asked)
                time.sleep(0.2)
    finally:
        for client in clients:
            client.kill()
    seconds = time.perf_counter() - started
    for name, files in studies.items():
        (report,) = {(folder / "out" / name / party / "report.json").read_text() for party in files}
        if json.loads(report)["rows"]["matched"] != ROWS:
            raise RuntimeError("People were lost.")
    print(
        f"{title}: {seconds:.0f} s, every party with its study's report on all {ROWS:,} people\n"
        f"  status answered {len(delays)} times: median {statistics.median(delays) * 1000:.0f} ms, "
        f"slowest {max(delays) * 1000:.0f} ms",
        flush=True,
    )


def main() -> None:
    with TemporaryDirectory() as name, federation(Path(name), PARTIES):
        folder = Path(name)
        load(
            folder,
            "20 parties in one study",
            {"wide": write_party_files(folder, ROWS, PARTIES, 60)},
        )
        many = {
            f"study{i}": write_party_files(
                folder, ROWS, [PARTIES[0], *PARTIES[i : i + 2]], first_id=i * ROWS
            )
            for i in range(1, 11)
        }
        load(folder, "10 studies of 3 parties at once", many)


if __name__ == "__main__":
    main()
