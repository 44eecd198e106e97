"""A whole study of 1M people and 30 columns at three parties, beside a plain script."""

import json
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness import show, timed
from benchmarks.party_files import write_party_files
from benchmarks.processes import run


def simulate(files: dict[str, Path], out: Path) -> str:
    parties = [f"--party={party}={file}" for party, file in files.items()]
    run(
        "ppdm",
        "simulate",
        *parties,
        "--id=id",
        "--label=label",
        "--no-baseline",
        "--seed=1",
        "--out",
        out,
    )
    report = json.loads((out / "report.json").read_text())
    kept = sum(feature["selected"] for feature in report["features"])
    return f"{kept} columns, accuracy {report['models']['cart']['on_released']['accuracy']:.3f}"


def main() -> None:
    with TemporaryDirectory() as name:
        folder, parties = Path(name), ["a", "b", "c"]
        simulate(write_party_files(folder, 100_000, parties), folder / "warm")
        files = write_party_files(folder, 1_000_000, parties)
        ours = timed(lambda: simulate(files, folder / "out"), in_children=True)
        script = [sys.executable, "-m", "benchmarks.plain_script", *files.values()]
        peer = timed(lambda: subprocess.check_output(script, text=True).strip(), in_children=True)
    show("The whole study, 1M × 30, three parties", ours, "plain script", peer)
    print(f"  ppdm kept {ours.result}; the script kept {peer.result}")


if __name__ == "__main__":
    main()
