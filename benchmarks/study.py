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
from benchmarks.processes import run

PARTIES = ["a", "b", "c"]
KINDS = {"scorecard": ["--classifiers=scorecard"], "default": []}


def simulate(files: dict[str, Path], *flags: str) -> str:
    parties = [f"--party={party}={file}" for party, file in files.items()]
    with TemporaryDirectory() as out:
        fixed = ("--id=id", "--label=label", "--no-baseline", "--seed=1", "--out", out)
        run("ppdm", "simulate", *parties, *fixed, *flags)
        report = json.loads(Path(out, "report.json").read_text())
    scores = {name: model["on_original"]["accuracy"] for name, model in report["models"].items()}
    return ", ".join(f"{name} {accuracy:.3f}" for name, accuracy in scores.items())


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
        print(f"Studies of credit.csv\n  skipped: there is no {source}")
        return
    table = pd.read_csv(source, na_values="?").rename(columns={"class": "label"})
    files = dealt(table, folder / "credit")
    # The script takes only numbers.
    codes = {name: table[name].factorize()[0] for name in table.select_dtypes(exclude="number")}
    coded = dealt(table.assign(**codes), folder / "coded")
    for kind, flags in KINDS.items():
        study = partial(simulate, files, *flags)
        with patch.dict(os.environ, NUMBA_CACHE_DIR=str(folder / kind)):
            first = timed(study, in_children=True)
            ours, peer = medians_of_three(study, partial(plain_script, coded))
        show(f"A {kind} study of credit.csv", ours, "plain script", peer)
        print(f"  its first run, with no kernel compiled: {first}", flush=True)


def large(folder: Path) -> None:
    simulate(write_party_files(folder, 100_000, PARTIES))  # Compiles the kernels.
    files = write_party_files(folder, 1_000_000, PARTIES)
    studies = (partial(simulate, files, *flags) for flags in KINDS.values())
    peer, *timings = medians_of_three(partial(plain_script, files), *studies)
    for kind, ours in zip(KINDS, timings, strict=True):
        show(f"A {kind} study, 1M × 30", ours, "plain script", peer)
        print(f"  accuracy on true values: {ours.result}; the script: {peer.result}", flush=True)


def main(*names: str) -> None:
    parts = {"small": small, "large": large}
    for name in names or parts:
        with TemporaryDirectory() as folder:
            parts[name](Path(folder))


if __name__ == "__main__":
    main(*sys.argv[1:])
