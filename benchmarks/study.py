"""Whole studies at three parties, beside a plain script: small, on a first run, and of 1M × 30.

python -m benchmarks.study [small] [large]
"""

import json
import os
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import pandas as pd

from benchmarks.harness import SHARED, Timing, show, timed
from benchmarks.party_files import write_party_files
from benchmarks.processes import MAX_JOINT_RISK, run

PARTIES = ["a", "b", "c"]
JOINT = f"--max-joint-risk={MAX_JOINT_RISK}"


def simulate(files: dict[str, Path], *flags: str) -> str:
    parties = [f"--party={party}={file}" for party, file in files.items()]
    with TemporaryDirectory() as out:
        fixed = ("--id=id", "--label=label", "--no-baseline", "--seed=1", "--out", out)
        run("ppdm", "simulate", *parties, *fixed, *flags)
        report = json.loads(Path(out, "report.json").read_text())
    kept = sum(feature["selected"] for feature in report["features"])
    return f"{kept} columns, accuracy {report['models']['cart']['on_released']['accuracy']:.3f}"


def plain_script(files: dict[str, Path]) -> str:
    script = [sys.executable, "-m", "benchmarks.plain_script", *files.values()]
    return subprocess.check_output(script, text=True).strip()


def medians_of_three(*works: Callable[[], str]) -> list[Timing]:
    """They take turns, as a shared machine's speed drifts."""
    rounds = [[timed(work, in_children=True) for work in works] for _ in range(3)]
    return [sorted(runs, key=lambda run: run.wall)[1] for runs in zip(*rounds, strict=True)]


def dealt(table: pd.DataFrame, folder: Path) -> dict[str, Path]:
    folder.mkdir()
    files, features = {}, table.columns.drop("label")
    for place, party in enumerate(PARTIES):
        own = [*features[place :: len(PARTIES)], *["label"] * (place == 0)]
        files[party] = folder / f"{party}.csv"
        table[own].to_csv(files[party], index_label="id")
    return files


def small(folder: Path) -> None:
    if not (source := SHARED / "data/credit.csv").exists():
        print(f"A joint study of credit.csv\n  skipped: there is no {source}")
        return
    table = pd.read_csv(source, na_values="?").rename(columns={"class": "label"})
    files = dealt(table, folder / "credit")
    # The script takes only numbers.
    codes = {name: table[name].factorize()[0] for name in table.select_dtypes(exclude="number")}
    coded = dealt(table.assign(**codes), folder / "coded")
    with patch.dict(os.environ, NUMBA_CACHE_DIR=str(folder / "kernels")):
        first = timed(lambda: simulate(files, JOINT), in_children=True)
        ours, peer = medians_of_three(lambda: simulate(files, JOINT), lambda: plain_script(coded))
    show("A joint study of credit.csv", ours, "plain script", peer)
    print(f"  the first run, which compiles: {first}")


def large(folder: Path) -> None:
    kinds = {"joint": [JOINT], "plain": []}
    files = write_party_files(folder, 100_000, PARTIES)
    for flags in kinds.values():  # Compiles the kernels.
        simulate(files, *flags)
    files = write_party_files(folder, 1_000_000, PARTIES)
    studies = (partial(simulate, files, *flags) for flags in kinds.values())
    peer, *timings = medians_of_three(partial(plain_script, files), *studies)
    for kind, ours in zip(kinds, timings, strict=True):
        show(f"A {kind} study, 1M × 30", ours, "plain script", peer)
        print(f"  ppdm kept {ours.result}; the script kept {peer.result}", flush=True)


def main(*names: str) -> None:
    parts = {"small": small, "large": large}
    for name in names or parts:
        with TemporaryDirectory() as folder:
            parts[name](Path(folder))


if __name__ == "__main__":
    main(*sys.argv[1:])
