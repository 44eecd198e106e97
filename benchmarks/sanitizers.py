"""MDAV and rank swapping against sdcMicro, and Mondrian against anonypy.

sdcMicro is found through `Rscript` on the PATH, or PPDM_RSCRIPT. Its times are R's own, for the
one call. Both sides start from a table in memory and end with the sanitized one. Against sdcMicro,
ppdm's time includes measuring the risk and the loss.
"""

import importlib.util
import os
import shutil
import subprocess
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import ppdm
from benchmarks.harness import SHARED, Timing, show, timed
from ppdm.common.data.dataset import Dataset
from ppdm.common.data.frames import categories_from, table_from_frame
from ppdm.sanitizers.registry import sanitizer_for

ADULT_COLUMNS = [
    "age",
    "workclass",
    "education",
    "marital-status",
    "occupation",
    "race",
    "sex",
    "native-country",
]

WARMING_ROWS = 50_000
"""Enough to load the kernels that only long columns use."""

R_SCRIPT = """
suppressMessages(library(sdcMicro))
file <- commandArgs(TRUE)[1]
x <- as.data.frame(matrix(readBin(file, "double", file.size(file) / 8), ncol = 10, byrow = TRUE))
time <- system.time(y <- {call})
loss <- mean(colMeans((x - y)^2) / colMeans(scale(x, scale = FALSE)^2))
cat("\\n", time[["elapsed"]], time[["user.self"]] + time[["sys.self"]], 100 * loss)
"""
R_MDAV = 'microaggregation(x, names(x), aggr = 5, method = "mdav")$mx'
# P is a share here, not a percentage.
R_RANK_SWAP = "rankSwap(x, names(x), TopPercent = 0, BottomPercent = 0, P = 0.05)"


def normal(rows: int) -> pd.DataFrame:
    return pd.DataFrame(np.random.default_rng(0).standard_normal((rows, 10)))


def with_measures(frame: pd.DataFrame, method: str, **settings: Any) -> Timing:
    """The result is the squared error, in per cent of the variance."""
    ppdm.sanitize(frame[:WARMING_ROWS], method, seed=1, **settings)
    timing = timed(lambda: ppdm.sanitize(frame, method, seed=1, **settings))
    errors = np.square(frame.to_numpy() - timing.result.table.to_numpy()).mean(axis=0)
    return replace(timing, result=100 * np.mean(errors / frame.var(ddof=0)))


def without_measures(dataset: Dataset, method: str, **settings: Any) -> Timing:
    sanitizer, rng = sanitizer_for(method, settings), np.random.default_rng(1)
    sanitizer.perturb(dataset.take(np.arange(1000)), rng)  # Loads the kernels.
    return timed(lambda: sanitizer.perturb(dataset, rng))


def sdcmicro(frame: pd.DataFrame, call: str) -> Timing | None:
    rscript = shutil.which(os.environ.get("PPDM_RSCRIPT", "Rscript"))
    probe = [rscript, "-e", "library(sdcMicro)"]
    if rscript is None or subprocess.run(probe, capture_output=True).returncode:
        return None
    with tempfile.TemporaryDirectory() as folder:
        script, data = Path(folder, "peer.R"), Path(folder, "table")
        script.write_text(R_SCRIPT.format(call=call))
        frame.to_numpy().tofile(data)
        run = timed(
            lambda: subprocess.check_output([rscript, script, data], text=True), in_children=True
        )
    wall, cpu, loss = map(float, run.result.split()[-3:])
    return Timing(wall, cpu, run.peak_mb, loss)


def against_sdcmicro(work: str, rows: int, call: str, method: str, **settings: Any) -> None:
    frame = normal(rows)
    own, peer = with_measures(frame, method, **settings), sdcmicro(frame, call)
    show(f"{work}, {rows:,} × 10", own, "sdcMicro", peer)
    theirs = f", sdcMicro {peer.result:.2f}%" if peer else ""
    print(f"  squared error over variance: ppdm {own.result:.2f}%{theirs}")


def mondrian_on_adult() -> None:
    work, file = "Mondrian k=5, adult's eight quasi-identifiers", SHARED / "data/adult.csv.gz"
    if not file.exists():
        print(f"{work}\n  skipped: there is no {file}")
        return
    adult = pd.read_csv(file)
    # anonypy cannot group gaps, so both sides get them as a category.
    frame = adult[[*ADULT_COLUMNS, "income"]].fillna("?")
    frame = frame.astype(dict.fromkeys(frame.columns[1:], "category"))
    dataset = Dataset(
        table_from_frame(frame[ADULT_COLUMNS]), "income", categories_from(frame["income"])
    )
    own, peer = without_measures(dataset, "mondrian", k=5), None
    groups = f"  groups: ppdm {own.result.groups.max() + 1:,}"
    if importlib.util.find_spec("anonypy"):
        from anonypy.mondrian import Mondrian

        # Its partitioning alone, which leaves out the writing of its table.
        peer = timed(lambda: Mondrian(frame, ADULT_COLUMNS, "income").partition(5))
        groups += f", anonypy {len(peer.result):,}"
    show(work, own, "anonypy", peer)
    print(groups)


def at_a_million_rows() -> None:
    frame = normal(1_000_000)
    for work, method, settings in (
        ("Rank swapping, 5%", "rank-swap", {"window_percent": 5, "variant": "uniform"}),
        ("MDAV k=5 in blocks", "microaggregation", {"k": 5, "algorithm": "mdav"}),
        ("Mondrian k=5", "mondrian", {"k": 5}),
    ):
        own = with_measures(frame, method, **settings)
        print(f"{work}, 1,000,000 × 10\n  ppdm: {own}, squared error {own.result:.2f}%", flush=True)


def main() -> None:
    against_sdcmicro("MDAV k=5", 50_000, R_MDAV, "microaggregation", k=5, algorithm="mdav")
    against_sdcmicro(
        "Rank swapping, 5%", 300_000, R_RANK_SWAP, "rank-swap", window_percent=5, variant="uniform"
    )
    mondrian_on_adult()
    at_a_million_rows()


if __name__ == "__main__":
    main()
