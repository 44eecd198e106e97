import numpy as np
import pandas as pd
import pytest

from ppdm.common.model.options import ReaderOptions
from ppdm.compare.run import compare

QUICK = """
folds = 3
repeats = 1
selections = ["none"]
classifiers = ["naive-bayes"]
"""


@pytest.fixture(scope="session")
def people():
    def make(rows=150, seed=0):
        rng = np.random.default_rng(seed)
        ill = rng.random(rows) < 0.4
        return pd.DataFrame(
            {
                "age": (rng.normal(50, 10, rows) + 18 * ill).round(1),
                "weight": (rng.normal(70, 8, rows) + 8 * ill).round(1),
                "pulse": rng.normal(70, 9, rows).round(1),
                "region": rng.choice(["north", "south", "east"], rows),
                "outcome": np.where(ill, "ill", "well"),
            }
        )

    return make


@pytest.fixture(scope="session")
def run_in(people):
    """Write the tables and the grid into a folder, and compare there on one core."""

    def run(folder, grid, tables=None, *, head=QUICK, out="out", **options):
        tables = {"people": people()} if tables is None else tables
        for name, frame in tables.items():
            frame.to_csv(folder / f"{name}.csv", index=False)
        (folder / "grid.toml").write_text(head + grid, encoding="utf-8")
        usual = {"label": None, "scheduler": None, "reader": ReaderOptions(), "workers": 1}
        files = [folder / f"{name}.csv" for name in tables]
        return compare(files, grid=folder / "grid.toml", out=folder / out, **usual | options)

    return run


@pytest.fixture
def run(run_in, tmp_path):
    return lambda *arguments, **options: run_in(tmp_path, *arguments, **options)


@pytest.fixture(scope="session")
def metrics():
    """The results, less what depends on the machine."""
    return lambda comparison: comparison.results.filter(regex="^(?!.*_seconds|peak_memory_mb)")
