"""Reading a clean CSV file, against pandas.read_csv. `--large` adds 1M × 30 and 10M × 11."""

import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

from benchmarks.harness import Timing, show, timed
from ppdm.common.model.options import ColumnRoles
from ppdm.measures.disclosure.identifiers import refuse_identifiers
from ppdm.readers import load_dataset, read_table
from ppdm.readers.people.ids import matching_ids

BATCH = 250_000


def write(path: Path, rows: int, columns: int, *, mixed: bool) -> None:
    """An ID, a label and floats; with `mixed`, also counts, categories and dates."""
    rng = np.random.default_rng(0)
    with path.open("wb") as file:
        for start in range(0, rows, BATCH):
            batch = {"id": np.arange(start, start + BATCH), "label": rng.integers(2, size=BATCH)}
            if mixed:
                batch["age"] = rng.integers(18, 90, BATCH)
                batch["region"] = rng.choice(["north", "south", "east", "west"], BATCH)
                batch["seen"] = rng.integers(10_000, 20_000, BATCH).astype("datetime64[D]")
            for place in range(len(batch), columns):
                values = rng.normal(size=BATCH)
                batch[f"x{place}"] = values.round(4) if mixed else values
            options = csv.WriteOptions(include_header=not start, quoting_style="none")
            csv.write_csv(pa.table(batch), file, options)


def as_a_party(path: Path) -> None:
    dataset = load_dataset(path, ColumnRoles(id="id", label="label"))
    matching_ids(dataset, "exact")
    refuse_identifiers(dataset, ())


def _measure(work: Callable[[Path], object], path: Path) -> list[Timing]:
    return [timed(lambda: work(path) is None) for _ in range(2)]


def alone(work: Callable[[Path], object], path: Path) -> list[Timing]:
    """A first and a second call in a new process, so that the peak memory is this work's own."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(_measure, work, path).result()


def main() -> None:
    cases = [("read_table", read_table, 1_000_000, 10, True)]
    if "--large" in sys.argv:
        cases += [
            ("A party's reading and checks", as_a_party, 1_000_000, 30, False),
            ("A party's reading and checks", as_a_party, 10_000_000, 11, True),
        ]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table.csv"
        for title, work, rows, columns, mixed in cases:
            write(path, rows, columns, mixed=mixed)
            size = f"{rows:,} rows × {columns} columns, {path.stat().st_size / 1e6:,.0f} MB"
            runs = zip(
                ("first call", "warm"), alone(work, path), alone(pd.read_csv, path), strict=True
            )
            for call, ours, peer in runs:
                show(f"{title}: {size}, {call}", ours, "pandas.read_csv", peer)


if __name__ == "__main__":
    main()
