"""Real processes, and a real Dask cluster on loopback."""

import os
import socket
import sys

import pandas as pd
import psutil
import pytest

from ppdm.common.basics.errors import InputError, Unreachable
from ppdm.compare import cluster, workers
from ppdm.compare import run as steps

GRID = """methods = [
    "controlled-noise",
    {method = "mondrian", k = [5, 1000], hierarchies = "trees"},
]"""


@pytest.fixture
def alone(run, metrics, tmp_path):
    (tmp_path / "trees").mkdir()
    (tmp_path / "trees" / "region.csv").write_text("north;cold;*\nsouth;warm;*\neast;cold;*")
    return metrics(run(GRID, out="alone"))


def pool_processes():
    return [child for child in psutil.Process().children() if "popen_loky" in str(child.cmdline())]


def test_a_cell_that_kills_its_worker_fails_alone_and_the_figures_match_one_core(
    run, metrics, alone, monkeypatch
):
    real = workers.evaluate

    def deadly(sample, cell):
        return os._exit(1) if cell.variant.is_tuned else real(sample, cell)

    with monkeypatch.context() as patch:
        patch.setattr(workers, "evaluate", deadly)
        results = run(GRID, workers=2).results
    died = results["error"].str.contains("worker died", na=False)
    assert set(results["variant"][died]) == {"controlled-noise (tuned)"}
    assert not pool_processes()
    pd.testing.assert_frame_equal(metrics(run(GRID)), alone, check_exact=True)


def test_ctrl_c_ends_the_workers(run, monkeypatch):
    def interrupt(running):
        assert len(pool_processes()) == 2
        raise KeyboardInterrupt

    monkeypatch.setattr(workers, "as_completed", interrupt)
    with pytest.raises(KeyboardInterrupt):
        run('methods = ["ipso"]', workers=2)
    assert not pool_processes()


def test_a_cluster_gives_identical_figures_without_our_files(
    run, metrics, alone, tmp_path, monkeypatch
):
    distributed = pytest.importorskip("distributed")
    real = steps.run_on_cluster

    def without_files(*arguments):
        (tmp_path / "people.csv").unlink()
        (tmp_path / "trees").rename(tmp_path / "hidden")
        yield from real(*arguments)
        (tmp_path / "hidden").rename(tmp_path / "trees")

    with distributed.LocalCluster(
        n_workers=1,
        threads_per_worker=2,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        worker_dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
        local_directory=str(tmp_path),
    ) as local:
        family = [psutil.Process(), *psutil.Process().children(recursive=True)]
        listening = (c for own in family for c in own.net_connections() if c.status == "LISTEN")
        assert {connection.laddr.ip for connection in listening} == {"127.0.0.1"}
        with monkeypatch.context() as patch:
            patch.setattr(steps, "run_on_cluster", without_files)
            patch.setattr(workers, "evaluate", None)
            there = run(GRID, scheduler=local.scheduler_address)
        pd.testing.assert_frame_equal(metrics(there), alone, check_exact=True)

        monkeypatch.setattr(steps, "library_versions", lambda: {"numpy": "1.0"})
        with pytest.raises(InputError, match="same versions"):
            run("methods = []", scheduler=local.scheduler_address)

        # The client and the scheduler are in this process, and the worker is not.
        monkeypatch.setattr("distributed.versions._version_cached", lambda package: "9.0")
        with pytest.raises(InputError, match=r"127.0.0.1.* has .*ppdm.*this machine has 9.0"):
            run("methods = []", scheduler=local.scheduler_address)


def test_a_scheduler_that_cannot_be_used_is_named(run, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.2)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))  # Held, and not listening.
        with pytest.raises(Unreachable, match="No Dask scheduler"):
            run("methods = []", scheduler=f"127.0.0.1:{ours.getsockname()[1]}")
    with pytest.raises(InputError, match="Give an address"):
        run("methods = []", scheduler="127.0.0.1:port")
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(InputError, match='extra "dask"'):
        run("methods = []", scheduler="127.0.0.1:port")
