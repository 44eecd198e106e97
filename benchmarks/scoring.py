"""Scoring one person and 100,000, with two parties under `serve`, beside pooling the files."""

import json
import subprocess
import sys
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import psutil

import ppdm
from benchmarks.harness import Timing, show, timed
from benchmarks.party_files import write_party_files
from benchmarks.processes import federation, run, start

PARTIES, PEOPLE, MIN_LEAVES = ["a", "b", "c"], 100_000, 200

POOLED = """
import sys, pandas as pd, ppdm
model, out, *files = sys.argv[1:]
first, *others = (pd.read_csv(file, engine="pyarrow").set_index("id") for file in files)
pooled = first.join(others, how="inner")
pooled.assign(cart=ppdm.load_model(model).predict(pooled)).cart.to_csv(out)
"""


def train(folder: Path, files: dict[str, Path]) -> Path:
    """With little noise, so that the tree is large."""
    (folder / "study.toml").write_text(
        f'name = "study"\nlabel = "label"\nparties = {json.dumps(PARTIES)}\n'
        'classifiers = ["cart"]\nselection = "none"\nmin_leaf = 60\nmax_joint_risk = 1\n'
    )
    run("ppdm-server", "open", folder / "study.toml", "--home", folder / "server")
    options = ("--yes", "--share-units", "--max-risk=1", "--max-joint-risk=1", "--set=strength=0.1")
    submits = [
        start(
            *("ppdm-client", "submit", "study", files[party], *options),
            *("--home", folder / party, "--out", folder / "out" / party),
        )
        for party in PARTIES
    ]
    if {each.wait() for each in submits} != {0}:
        raise RuntimeError("The study failed.")
    return folder / "out" / PARTIES[0] / "model-cart.json"


def score(folder: Path, batch: str, file: Path) -> Timing:
    places = ("--home", folder / PARTIES[0], "--out", folder / batch)
    command = ("ppdm-client", "score", "study", file, "--batch", batch, "--yes", *places)
    return with_all_cpu(lambda: run(*command), in_children=True)


def with_all_cpu(work: Callable[[], object], *, in_children: bool = False) -> Timing:
    """The CPU time is that of all three parties and the aggregator."""
    others = psutil.Process().children()

    def their_cpu() -> float:
        return sum(sum(process.cpu_times()[:2]) for process in others)

    before = their_cpu()
    timing = timed(work, in_children=in_children)
    return replace(timing, cpu=timing.cpu + their_cpu() - before)


def pool(folder: Path, batch: str, model: Path, files: list[Path]) -> Timing:
    out = folder / batch / "pooled.csv"
    script = [sys.executable, "-c", POOLED, model, out, *files]
    timing = timed(lambda: subprocess.run(script, check=True), in_children=True)
    ours = pd.read_csv(folder / batch / "predictions.csv", index_col="id").cart
    pd.testing.assert_series_equal(ours, pd.read_csv(out, index_col="id").cart)
    return timing


def main() -> None:
    with (
        TemporaryDirectory() as name,
        federation(folder := Path(name), PARTIES),
        ExitStack() as end,
    ):
        files = write_party_files(folder, PEOPLE, PARTIES)
        model = train(folder, files)
        leaves = sum(node["split"] is None for node in json.loads(model.read_text())["nodes"])
        if leaves < MIN_LEAVES:
            raise RuntimeError(f"The tree has only {leaves} leaves.")
        for party in PARTIES[1:]:
            config = folder / f"{party}.toml"
            config.write_text(
                f'source = "{files[party].name}"\n[scoring.study]\nmax_people = {2 * PEOPLE}\n'
            )
            service = start("ppdm-client", "serve", "--config", config, "--home", folder / party)
            end.callback(service.wait)
            end.callback(service.terminate)
        one, (own, *others) = folder / "one.csv", files.values()
        pd.read_csv(own, nrows=1).to_csv(one, index=False)
        score(folder, "warm", one)
        client, person = ppdm.Client(folder / PARTIES[0]), pd.read_csv(one)
        calls = [
            with_all_cpu(partial(client.score, "study", person, batch=f"call {n}", approve=True))
            for n in range(8)
        ]
        median = sorted(calls[1:], key=lambda each: each.wall)[3]
        print(f"One person from a running Python client, tables of {PEOPLE:,}\n  ppdm: {median}")
        for batch, file, who in (("one", one, "One person"), ("all", own, f"{PEOPLE:,} people")):
            ours = score(folder, batch, file)
            peer = pool(folder, batch, model, [file, *others])
            show(f"{who}, tables of {PEOPLE:,}, {leaves} leaves", ours, "pooled files", peer)


if __name__ == "__main__":
    main()
