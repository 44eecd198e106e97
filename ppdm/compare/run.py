"""A comparison's steps, top to bottom."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from ppdm.common.basics import progress
from ppdm.common.basics.errors import InputError
from ppdm.common.basics.files import write_atomically
from ppdm.common.basics.locations import Location, file_of
from ppdm.common.basics.text import counted
from ppdm.common.basics.threads import cores
from ppdm.common.basics.versions import library_versions
from ppdm.common.data.frames import write_csv
from ppdm.common.model.options import ReaderOptions
from ppdm.compare.cluster import run_on_cluster
from ppdm.compare.comparison import PAGE, Comparison, comparison_of
from ppdm.compare.datasets import PreparedDataset, load_datasets
from ppdm.compare.experiments import Experiment, Outcome, Plan
from ppdm.compare.grid import Grid, Variant, read_grid
from ppdm.compare.page import page_of
from ppdm.compare.store import CellStore
from ppdm.compare.workers import run_here

_TABLES = ("results", "summary", "parties", "tests")
_SMALL_TABLE = 20_000
"""In cells."""


def compare(
    files: Sequence[Location],
    *,
    label: str | None,
    grid: Path | None,
    scheduler: str | None,
    reader: ReaderOptions,
    out: Path,
    seed: int | None = None,
    workers: int | None = None,
    max_risk: float | None = None,
) -> Comparison:
    """Run the grid, or what is left of it, and write the tables and the page into `out`.

    `seed`, `workers` and `max_risk` take the place of the grid's.
    """
    settings, variants = read_grid(grid)
    given = {"seed": seed, "workers": workers, "max_risk": max_risk}
    given = {name: value for name, value in given.items() if value is not None}
    settings = Grid.checked({**settings.model_dump(), **given}, "The options")
    _check_out(files, out)
    datasets = load_datasets(files, label, settings, variants, reader)
    settings = settings.replace(repeats=settings.repeats or _repeats_for(datasets))
    cells = _cells(datasets, settings)
    try:
        store = CellStore(out)
    except OSError as error:
        raise InputError(
            f"Cannot write into {out}: {error.strerror}. Choose another --out."
        ) from None

    outcomes = _run(cells, datasets, store, scheduler, settings.workers or cores())
    finished = [(cell, outcomes[cell.key]) for cell in cells]
    comparison = comparison_of(datasets, finished, settings, reader, out)
    progress.step("Writing the tables and the page")
    for name in _TABLES:
        write_csv(getattr(comparison, name), out / f"{name}.csv")
    write_atomically(out / PAGE, page_of(comparison).encode())
    if (comparison.results["status"] == "failed").all():
        raise InputError(f"Every cell failed. The first: {comparison.results['error'].iloc[0]}")
    return comparison


def _check_out(files: Sequence[Location], out: Path) -> None:
    written = {(out / f"{name}.csv").resolve() for name in _TABLES}
    for file in filter(None, map(file_of, files)):
        if file.resolve() in written:
            raise InputError(f"The results would overwrite {file}. Choose another --out.")


def _repeats_for(datasets: Sequence[PreparedDataset]) -> int:
    tables = [dataset.sample.data.features for dataset in datasets]
    return 2 if all(table.rows * max(len(table), 10) <= _SMALL_TABLE for table in tables) else 1


def _cells(datasets: Sequence[PreparedDataset], grid: Grid) -> list[Experiment]:
    shared = grid.model_dump(include=set(Plan.model_fields))
    plan = Plan(**shared, mining=grid.mining(), versions=library_versions())
    cells = []
    for dataset in datasets:
        digest = dataset.sample.digest()
        for variant in dataset.variants:
            files = _hierarchies(variant)
            cells += [
                Experiment(dataset.name, digest, variant, n, plan, files)
                for n in range(grid.repeats or 1)
            ]
    return cells


def _hierarchies(variant: Variant) -> dict[str, bytes]:
    if (folder := variant.settings.get("hierarchies")) is None:
        return {}
    try:
        files = [file for file in Path(folder).iterdir() if file.suffix.lower() == ".csv"]
        if files:
            return {file.name: file.read_bytes() for file in files}
        problem = "it holds no file named COLUMN.csv"
    except OSError as error:
        problem = str(error.strerror)
    raise InputError(f"Cannot read the grid's hierarchies in {folder}: {problem}.")


def _run(
    cells: Sequence[Experiment],
    datasets: Sequence[PreparedDataset],
    store: CellStore,
    scheduler: str | None,
    workers: int,
) -> dict[str, Outcome]:
    """The outcome of each cell, by its key."""
    distinct = {cell.key: cell for cell in cells}
    outcomes = {key: found for key, cell in distinct.items() if (found := store.find(cell))}
    left = [cell for key, cell in distinct.items() if key not in outcomes]
    if outcomes:
        progress.note(f"Resuming: {len(outcomes):,} of {len(distinct):,} cells are already done.")
    if not left:
        return outcomes
    samples = {dataset.name: dataset.sample for dataset in datasets}
    if scheduler:
        running, place = run_on_cluster(samples, left, scheduler), f"the cluster at {scheduler}"
    else:
        running, place = run_here(samples, left, workers), counted(min(workers, len(left)), "core")
    progress.note(f"Running {counted(len(left), 'cell')} on {place}.")
    progress.step(f"{len(outcomes):,} of {len(distinct):,} cells done")
    try:
        with closing(running):
            for cell, outcome in running:
                store.keep(cell, outcome)
                outcomes[cell.key] = outcome
                done = f"{len(outcomes):,} of {len(distinct):,} cells done"
                progress.step(f"{done}, the last {cell.variant.name} on {cell.dataset}")
    except KeyboardInterrupt:
        progress.note(f"{len(outcomes):,} of {len(distinct):,} cells are kept. Run again to go on.")
        raise
    return outcomes
