"""python -m benchmarks.papers [PAPER ...] [--workers N] [--out DIR]

Prints our figures in Markdown, with each paper's in brackets. Run again, it resumes.
"""

import argparse
from pathlib import Path

from benchmarks.harness import SHARED
from benchmarks.papers import alishahi, chelvan, herranz, ilavarasi, rathi
from ppdm.common.model.options import ReaderOptions
from ppdm.compare.comparison import Comparison
from ppdm.compare.grid import read_grid
from ppdm.compare.run import compare

HERE = Path(__file__).parent
PAPERS = {
    "rathi": rathi,
    "herranz": herranz,
    "alishahi": alishahi,
    "chelvan": chelvan,
    "ilavarasi": ilavarasi,
}


def run_grid(grid: Path, out: Path, workers: int | None) -> Comparison:
    files = [next((SHARED / "data").glob(f"{name}.csv*")) for name in read_grid(grid)[0].datasets]
    return compare(
        files,
        label=None,
        grid=grid,
        scheduler=None,
        reader=ReaderOptions(),
        out=out / grid.stem,
        workers=workers,
    )


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("papers", nargs="*", help=f"any of {', '.join(PAPERS)}; all by default")
    parser.add_argument("--workers", type=int)
    parser.add_argument("--out", type=Path, default=HERE.parent / "results" / "papers")
    options = parser.parse_args(arguments or [])
    if strangers := set(options.papers) - set(PAPERS):
        parser.error(f"there is no paper {strangers.pop()!r}; choose from {', '.join(PAPERS)}")
    if not (SHARED / "data").is_dir():
        print("papers: skipped, as the public datasets are not in ../shared or $PPDM_SHARED")
        return
    for paper in options.papers or PAPERS:
        for name, show in PAPERS[paper].GRIDS.items():
            comparison = run_grid(HERE / f"{name}.toml", options.out, options.workers)
            print(f"## {name}\n", *show(comparison), sep="\n", flush=True)
            failed = comparison.summary.dropna(subset="error")
            for row in failed.drop_duplicates(["dataset", "variant"]).itertuples():
                print(f"Failed: {row.variant} on {row.dataset}: {row.error}\n")


if __name__ == "__main__":
    import sys

    main(sys.argv[1:])
