"""100 parties in one joint study, then 50 joint studies at once, with `status` asked throughout.

The server is a process of its own. The parties are threads of four more, as a hundred processes
would spend the machine's memory on their imports.

python -m benchmarks.load [parties] [studies]
"""

import statistics
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import ppdm
from benchmarks.party_files import write_party_files
from benchmarks.processes import federation, open_study
from ppdm.client.store.home import ClientHome
from ppdm.client.transport.connection import Connection

PARTIES = [f"party{number}" for number in range(100)]
ROWS = 2000
PROCESSES = 4
LONGEST_SECONDS = 900

Studies = dict[str, dict[str, Path]]
Submit = tuple[Path, str, Path]


def take_part(submits: list[Submit]) -> list[int]:
    """How many people each party's report covers."""

    def matched(submit: Submit) -> int:
        home, study, file = submit
        outcome = ppdm.Client(home).submit(study, file, id="id", approve=True)
        return outcome.to_dict()["rows"]["matched"]

    with ThreadPoolExecutor(len(submits)) as threads:
        return list(threads.map(matched, submits))


def load(folder: Path, title: str, studies: Studies) -> None:
    for name, files in studies.items():
        open_study(folder, name, files)
    submits = [(folder / p, name, f) for name, files in studies.items() for p, f in files.items()]
    started, delays = time.perf_counter(), []
    with (
        get_context("spawn").Pool(PROCESSES) as pool,
        Connection(ClientHome(folder / PARTIES[0])) as watcher,
    ):
        clients = pool.map_async(take_part, [submits[i::PROCESSES] for i in range(PROCESSES)], 1)
        while not clients.ready():
            asked = time.perf_counter()
            if asked - started > LONGEST_SECONDS:
                raise RuntimeError("The studies did not end.")
            watcher.studies()
            delays.append(time.perf_counter() - asked)
            time.sleep(0.2)
        if [people for part in clients.get() for people in part] != [ROWS] * len(submits):
            raise RuntimeError("People were lost.")
    seconds = time.perf_counter() - started
    print(
        f"{title}: {seconds:.0f} s, every party with its study's report on all {ROWS:,} people\n"
        f"  status answered {len(delays)} times: median {statistics.median(delays) * 1000:.0f} ms, "
        f"slowest {max(delays) * 1000:.0f} ms",
        flush=True,
    )


def parties(folder: Path) -> None:
    files = write_party_files(folder, ROWS, PARTIES, len(PARTIES))
    load(folder, "100 parties in one joint study", {"wide": files})


def studies(folder: Path) -> None:
    many = {
        f"study{i}": write_party_files(folder, ROWS, PARTIES[i : i + 2], 16, first_id=i * ROWS)
        for i in range(0, len(PARTIES), 2)
    }
    load(folder, "50 joint studies of 2 parties at once", many)


def main(*names: str) -> None:
    parts = {"parties": parties, "studies": studies}
    for name in names or parts:
        with TemporaryDirectory() as folder, federation(Path(folder), PARTIES):
            parts[name](Path(folder))


if __name__ == "__main__":
    main(*sys.argv[1:])
