import gc
import os
from pathlib import Path

import pytest

# Test processes already fill the cores.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
gc.set_threshold(50_000)  # As the commands do.

SHARED = Path(os.environ.get("PPDM_SHARED", Path(__file__).parents[2] / "shared"))


@pytest.fixture(scope="session")
def shared():
    """The folder of public datasets and reference outputs, which is kept outside the project."""
    if not (SHARED / "data").is_dir():
        pytest.skip("the public datasets are not in ../shared, and PPDM_SHARED is not set")
    return SHARED


@pytest.fixture(autouse=True)
def own_home(tmp_path_factory, monkeypatch):
    """No test reads the policy, or writes the log, of whoever runs it."""
    monkeypatch.setenv("PPDM_CLIENT_HOME", str(tmp_path_factory.getbasetemp() / "no home"))


@pytest.fixture
def federation(tmp_path):
    """A running aggregator that the hospital, the insurer and the pharmacy have joined."""
    from tests.support.federation import Federation

    with Federation(tmp_path) as made:
        yield made.start().join()


@pytest.fixture(scope="session")
def postgres():
    """One PostgreSQL server for all tests, so each makes tables under names of its own."""
    from tests.support.postgres import running

    with running() as server:
        yield server


def pytest_sessionfinish(session):
    """CI has all that the tests need, so a skip there is a test that has stopped guarding."""
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    strict = session.config.getoption("--fail-on-skip") and (SHARED / "data").is_dir()
    skipped = reporter.stats.get("skipped", ()) if reporter else ()
    # A checkout without history cannot install release 1, wherever it runs.
    unexcused = [report for report in skipped if "git history" not in str(report.longrepr)]
    if strict and unexcused and not session.exitstatus:
        reporter.write_line("\nFAILED: no test may be skipped where the datasets are present")
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


def pytest_addoption(parser):
    parser.addoption(
        "--fail-on-skip",
        action="store_true",
        help="fail if a test is skipped although the public datasets are present",
    )
