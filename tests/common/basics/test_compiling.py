import time

import numba
import psutil
import pytest

from ppdm.common.basics.compiling import compiling_beside

HELPER = """
import os, pathlib, sys, time
pathlib.Path(sys.argv[1], str(os.getpid())).touch()
time.sleep(60)
"""


@pytest.fixture
def started(tmp_path, monkeypatch):
    """A folder in which each helper leaves its process id."""
    (tmp_path / "helper.py").write_text(HELPER)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    (tmp_path / "started").mkdir()
    return tmp_path / "started"


def uncompiled():
    def double(x):
        return 2 * x

    double.__module__ = "ppdm.common.basics.compiling"
    return numba.njit(double)


def test_one_helper_runs_from_the_first_compilation_to_the_end_of_the_block(started):
    before = set(psutil.Process().children())
    with compiling_beside("helper", str(started)):
        assert set(psutil.Process().children()) <= before
        assert uncompiled()(2) == uncompiled()(2.0) == 4
        (helper,) = set(psutil.Process().children()) - before
        deadline = time.monotonic() + 30
        while not (started / str(helper.pid)).exists():
            assert time.monotonic() < deadline
            time.sleep(0.02)
    assert not helper.is_running()


def test_a_helper_that_cannot_start_stops_nothing(monkeypatch, tmp_path):
    monkeypatch.setattr("sys.executable", str(tmp_path / "absent"))
    with compiling_beside("helper"):
        assert uncompiled()(3) == 6
